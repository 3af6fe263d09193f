"""Everyone who is being followed: tracks are born, confirmed, lost and deleted here."""

import heapq
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from cbof.runtime.geometry.boxes import nesting
from cbof.runtime.limits import MAX_FACES
from cbof.runtime.tracking.camera_motion import Warp
from cbof.runtime.tracking.observation import SURE, VOUCHED, Observation
from cbof.runtime.tracking.parameters import Parameters
from cbof.runtime.tracking.tracks.association import associate, unlikeness
from cbof.runtime.tracking.tracks.subject import CLEARLY_LARGER, Subject
from cbof.runtime.tracking.tracks.track import State, Track

_COMPANY_REACH = 10.0  # heads
_DOUBLE = 0.6  # the nesting in a known body, past which one with no head of its own is the same
_SWITCH_REACH = 2.5  # sides; someone further off was not confused with the subject
_SWITCH_SECONDS = 2.5  # nor was one who has neither come nor touched them for this long
_RARER = 2.0  # log-odds by which a newcomer who lasts is rarer than one stray observation


class Population:
    def __init__(self, max_faces: int, p: Parameters) -> None:
        self.tracks, self.subject = list[Track](), Subject()
        self.shown: list[Track] = []  # those with a place among `max_faces`, the subject first
        self._max_faces, self._p, self._last_id = max_faces, p, 0
        self._for_recall = replace(p, newcomers=p.newcomers / math.exp(_RARER))

    def predict(self, seconds: float, warp: Warp, time: float, size: tuple[int, int]) -> None:
        for track in self.tracks:
            track.predict(
                seconds, warp, self.subject.locked and track is self.subject.track, self._p
            )
        self._forget(time)
        self.subject.begin(self.tracks, time, warp, size)

    def _forget(self, time: float) -> None:
        """While the subject is lost, those who stood beside them are kept, as not being them."""
        p, subject = self._p, self.subject.track
        self.tracks = [track for track in self.tracks if track.state is not State.DELETED]
        lost = subject if subject and subject.state is State.LOST else None
        for track in self.tracks:
            memory = p.lost_seconds
            if track.state is State.TENTATIVE:
                memory = p.tentative_seconds - (track.seen_at - track.born_at)
            elif track is subject or (
                lost
                and track in self.subject.seen_beside
                and lost.seen_at <= track.seen_at + memory
            ):
                memory = p.locked_seconds if self.subject.locked else p.subject_seconds
            if time - track.seen_at > memory:
                track.state = State.DELETED
            elif time - track.seen_at > p.lost_seconds:
                track.state = State.LOST
        self.tracks = [track for track in self.tracks if track.state is not State.DELETED]

    def update(
        self,
        observations: Sequence[Observation],
        sought: Mapping[Track, bool],
        time: float,
        size: tuple[int, int],
        searched: bool,
    ) -> None:
        """`sought` are the tracks that were looked for, and whether by the detector too."""
        p, (matches, doubles, merged) = self._p, associate(self.tracks, observations, self._p)
        self._recall_the_subject(matches, observations)
        latest: dict[Track, Observation] = {}
        order = sorted(enumerate(observations), key=lambda x: (x[0] not in matches, -x[1].logit))
        for index, seen in order:
            if track := matches.get(index):
                track.update(seen, time, p, index in merged)
            elif index not in doubles and self._may_start(seen, latest):
                self.tracks.append(track := Track(seen, time, p))
            else:
                continue
            latest[track] = seen
        for track, checked in sought.items():
            if track not in latest:
                track.miss(time, checked)
        pointed_at = self.subject.pointed_at(latest, searched)
        for track in sorted(self.tracks, key=lambda x: (x is pointed_at, _size(x)), reverse=True):
            if track in latest or track in sought:
                self._set_state(track, track in latest, track is pointed_at)
        self._undo_a_switch(latest, time)
        self.subject.update(self.tracks, pointed_at, time, size, searched, p)
        self._share_places(time)

    def _may_start(self, seen: Observation, present: Collection[Track]) -> bool:
        if seen.score is None or not seen.is_read or len(self.tracks) >= 2 * MAX_FACES:
            return False
        if (
            (body := seen.body)
            and seen.score != VOUCHED
            and not (seen.head and seen.head.logit > SURE / 2)
        ):
            known = (x for x in (*self.shown, *present) if x.state is not State.LOST)
            if any(x.body and nesting(body.box, x.body.latest.box) > _DOUBLE for x in known):
                return False
        return seen.score == VOUCHED or seen.evidence(seen.score, self._p) > 0

    def _set_state(self, track: Track, seen: bool, pointed_at: bool) -> None:
        vouched = pointed_at or (self.subject.locked and track is self.subject.track)
        # Whatever looks like the pilot's choice is them, whether or not it passes for a person.
        believed = pointed_at or track.existence > self._p.delete * (1 + 2 * vouched)
        if vouched and track.body and not pointed_at:
            believed = not track.body.is_astray
        if track.state is not State.TENTATIVE:
            track.state = State.CONFIRMED if seen and believed else State.LOST
        elif (
            vouched
            or track.existence + self._p.company * self._has_company(track) >= self._p.confirm
        ):
            self._last_id += 1
            track.id, track.state = self._last_id, State.CONFIRMED
        elif not (seen and believed):
            track.state = State.DELETED

    def _has_company(self, track: Track) -> bool:
        """People come in groups, so a head beside a believed one of its size is likelier."""
        x, y, side = track.head_motion.square
        return bool(track.head and track.head.logit > SURE / 2) and any(
            other.has_a_plain_head
            and 0.5 < _size(other) / side < 2
            and math.dist(other.head_motion.square[:2], (x, y)) < _COMPANY_REACH * side
            for other in self.shown
            if other.existence > self._p.confirm
        )

    def _recall_the_subject(
        self, matches: dict[int, Track], observations: Sequence[Observation]
    ) -> None:
        """A track that was never seen beside the subject may be theirs, begun on a poor view."""
        subject, p = self.subject.track, self._p
        if not subject or subject.state is State.DELETED or subject in matches.values():
            return
        strangers = self.subject.seen_beside
        rivals = [subject, *(x for x in self.tracks if x.state is State.LOST and x in strangers)]
        unknown = [index for index, track in matches.items() if track.id and track not in strangers]
        if not unknown:
            return
        candidates = [observations[x] for x in unknown]
        for which, track in associate(rivals, candidates, self._for_recall)[0].items():
            double = matches[unknown[which]]
            if track is subject and unlikeness(subject, double, p) < -_RARER:
                double.state, matches[unknown[which]] = State.DELETED, subject
                self.tracks.remove(double)

    def _undo_a_switch(self, seen: Collection[Track], time: float) -> None:
        """In a group, the subject's track may leave with another, and theirs with the subject."""
        subject, p = self.subject.track, self._p
        if not (self.subject.locked and subject and subject in seen and subject.body):
            return
        here, side = subject.motion.square[:2], subject.motion.side
        near = [x for x in seen if math.dist(x.motion.square[:2], here) < _SWITCH_REACH * side]
        for track in near:
            track.met_at = track.met_at if track.is_clear_of(subject) else time
        met = (x for x in near if x.id and x.body and time - x.met_at < _SWITCH_SECONDS)
        # While two overlap, each looks like both.
        costs = {x: unlikeness(subject, x, p) for x in met if x is subject or x.met_at < time}
        best = min(costs, key=costs.__getitem__, default=subject)
        gain = costs.get(subject, 0.0) - costs.get(best, 0.0)
        if time - best.born_at > _SWITCH_SECONDS:  # it is someone too, so both must fit better
            gain += unlikeness(best, best, p) - unlikeness(best, subject, p) - p.switch_margin
        if gain > p.switch_margin and costs[best] < -p.switch_margin / 2:
            subject.trade_places(best)

    def _share_places(self, time: float) -> None:
        """Someone who has a place keeps it, even while hidden, unless another is clearly larger."""
        subject, placed = self.subject.track, set(self.shown)
        wanting = [
            track
            for track in self.tracks
            if track.state is State.CONFIRMED
            or (track.state is State.LOST and time - track.seen_at <= self._p.lost_seconds)
        ]
        self.shown = heapq.nlargest(
            self._max_faces,
            wanting,
            key=lambda x: (x is subject, _size(x) * (CLEARLY_LARGER if x in placed else 1)),
        )


def _size(track: Track) -> float:
    return track.head_motion.side
