"""Dealing out what a frame showed to the tracks, and starting and ending them."""

import math
from collections.abc import Callable, Sequence

from cbof.runtime.geometry.boxes import Square, near_pairs, same_head
from cbof.runtime.inference.observation import Observation
from cbof.runtime.limits import MAX_FACES
from cbof.runtime.tracking import evidence
from cbof.runtime.tracking.evidence import Found
from cbof.runtime.tracking.frame_work import FrameWork
from cbof.runtime.tracking.tracks.pairing import pair_up
from cbof.runtime.tracking.tracks.recognition import learn_appearances, recognise_the_subject
from cbof.runtime.tracking.tracks.subject import CLEARLY_LARGER, Subject
from cbof.runtime.tracking.tracks.track import State, Track

_HIDDEN_SECONDS = 2.4  # two that are promised, and the search's time to find the head again
_PLACE_KEPT_SECONDS = 1.0  # for a hidden head, under `max_faces`

Company = Callable[[Square, Track | None], bool]


class Tracks:
    def __init__(self, subject: Subject, max_faces: int, smooth: bool, alone: bool) -> None:
        self._subject, self._max_faces = subject, max_faces
        self._smooth, self._alone = smooth, alone
        self._tracks: list[Track] = []  # oldest first
        self._last_id = 0

    def everyone(self) -> list[Track]:
        """The subject first, then by age."""
        tracks = [track for track in self._tracks if track.state is not State.GONE]
        return sorted(tracks, key=lambda track: track is not self._subject.track)

    def followed(self) -> list[Track]:
        return [track for track in self.everyone() if track.state is State.FOLLOWED]

    def age(self, time: float, elapsed: float, period: float) -> None:
        """Across a long gap in the stream, nobody was followed."""
        gap = elapsed > max(_HIDDEN_SECONDS, 3 * period)
        for track in self._tracks:
            unseen, is_subject = time - track.seen_at, track is self._subject.track
            if track.state is State.GONE or (track.state is State.FOLLOWED and not gap):
                continue
            if unseen > _HIDDEN_SECONDS:
                kept = is_subject and unseen < self._subject.remembered_for
                track.state = State.AWAY if kept else State.GONE
        for track in self._tracks:
            if track.state is State.GONE:  # or a chain of them would stay in memory
                track.met.clear()
        self._tracks = [track for track in self._tracks if track.state is not State.GONE]

    def to_look_for(self) -> Track | None:
        """The hidden head whose turn it is."""
        hidden = (track for track in self._tracks if track.state is State.HIDDEN)
        return min(hidden, key=lambda track: track.sought_at, default=None)

    def smallest_welcome(self, time: float) -> float:
        """With no room left, only a larger head is worth checking."""
        if self._room(time) > 0 or self._subject.is_missing:
            return 0.0
        return min((track.head.side for track in self.followed()), default=0.0)

    def update(
        self, work: FrameWork, followed: dict[Track, Observation], found: list[Found], period: float
    ) -> None:
        """Take in what was seen where tracks were expected, and what the search found.

        A crop that began at one head may end on another, so they are dealt out afresh.
        """
        time, company = work.time, self._company(found)
        heads = [Found(x, t.score) for t, x in followed.items() if x.logit >= evidence.TO_BE_SEEN]
        heads += [x for x in found if x.evidence >= evidence.TO_RESUME or self._starts(x, company)]
        heads = _distinct(heads)
        pairs, claims = pair_up(work, self._tracks, [head.seen for head in heads])
        unclaimed, matched = dict(enumerate(heads)), set[Track]()
        for track, index in pairs:
            crowded = len(claims.get(index, ())) > 1
            if crowded and track in claims[index]:
                track.met |= claims[index] - {track}
            if index in unclaimed and track not in matched:
                seen, score, _ = unclaimed.pop(index)
                track.score = track.score if track.state is State.FOLLOWED else score
                track.update(seen, time, period, crowded, self._smooth)
                matched.add(track)
        for track in followed:
            track.sought_at = time
            lacks = evidence.TO_STAY - track.evidence
            backed = lacks <= 0 or (lacks <= evidence.COMPANY and company(track.head, track))
            if not (backed and track in matched):
                track.state = State.HIDDEN
        learn_appearances(work, self._tracks, self._subject)
        self._start(work, [x for x in unclaimed.values() if self._starts(x, company)])
        subject = self._subject
        if subject.is_missing and (back := recognise_the_subject(self._tracks, subject, time)):
            self._last_id -= back.born_at == time and back.id == self._last_id  # never reported
            subject.returns_as(back)

    def to_report(self, time: float) -> list[Track]:
        """Those measured in this frame. Past `max_faces`, the smallest are given up."""
        followed, subject = self.followed(), self._subject
        if len(followed) > self._max_faces and not subject.is_choosing:
            ranked = sorted(followed, key=lambda x: (x is not subject.track, -x.head.side))
            for track in ranked[self._max_faces :]:
                if track is not subject.challenger:  # which is followed unseen, until it wins
                    track.state = State.GONE
            followed = self.followed()
        return [track for track in followed if track.seen_at == time][: self._max_faces]

    def _company(self, found: list[Found]) -> Company:
        """Whether a sure head of about the same size is near, other than this track's own."""
        sure = [(x.head, x) for x in self.followed() if x.was_sure]
        heads = [*sure, *((x.seen.head, None) for x in found if x.sure)]

        def has_company(head: Square, own: Track | None) -> bool:
            reach = evidence.COMPANY_REACH * head.side
            return any(
                head.side / 2 < other.side <= 2 * head.side
                and math.dist(head[:2], other[:2]) < reach
                and (own is None or track is not own)
                for other, track in heads
            )

        return has_company

    def _starts(self, head: Found, company: Company) -> bool:
        if self._alone:
            enough = head.evidence >= evidence.IN_A_PHOTO
            with_company = evidence.IN_A_PHOTO_IN_COMPANY
        else:
            enough = head.sure
            with_company = evidence.TO_START - evidence.COMPANY
        return enough or (head.evidence >= with_company and company(head.seen.head, None))

    def _room(self, time: float) -> int:
        if self._subject.is_choosing:  # among all, and not just the first few
            return MAX_FACES - len(self._tracks)
        return self._max_faces - sum(
            x.state is State.FOLLOWED or time - x.seen_at < _PLACE_KEPT_SECONDS
            for x in self._tracks
        )

    def _start(self, work: FrameWork, heads: list[Found]) -> None:
        if not heads:
            return
        time, room = work.time, self._room(work.time)
        held = [x.head.side for x in self._tracks if time - x.seen_at < _PLACE_KEPT_SECONDS]
        larger = CLEARLY_LARGER * min(held, default=math.inf)
        for rank, head in enumerate(sorted(heads, key=lambda x: -x.seen.head.side)):
            seen, track = head.seen, Track(self._last_id + 1, head, time)
            welcome = rank < room or (rank == max(room, 0) and seen.head.side >= larger)
            if not self._alone and (welcome or self._subject.is_missing):
                colours = work.colours(seen.head)
                track.colours, track.colours_at = colours, time
                track.appearance.learn(seen, colours)
                welcome = welcome or self._subject.resemblance(track, colours, time) > 0
            if welcome:
                self._last_id += 1
                self._tracks.append(track)


def _distinct(heads: Sequence[Found]) -> list[Found]:
    """Of several observations of one head, the surest."""
    if len(heads) < 2:
        return list(heads)
    ranked = sorted(heads, key=lambda head: -head.evidence)
    squares, repeats = [head.seen.head for head in ranked], set()
    for better, worse in near_pairs(squares, squares, [0.6] * len(squares)):
        if better < worse and better not in repeats and same_head(squares[better], squares[worse]):
            repeats.add(worse)
    return [head for index, head in enumerate(ranked) if index not in repeats]
