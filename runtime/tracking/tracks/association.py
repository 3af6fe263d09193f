"""Who is who from frame to frame."""

from bisect import bisect
from collections.abc import Sequence
from typing import NamedTuple

from cbof.runtime.geometry.boxes import Square, near_pairs
from cbof.runtime.inference.observation import Observation
from cbof.runtime.tracking.evidence import (
    COMPANY,
    IN_A_PHOTO,
    IN_A_PHOTO_IN_COMPANY,
    TO_BE_SEEN,
    TO_RESUME,
    TO_START,
    TO_STAY,
    together,
)
from cbof.runtime.tracking.tracks.track import COASTING_SECONDS, Track

_REMEMBERED_SECONDS = 2.0
_SAME_HEAD_IOU = 0.45
_CROWDED_IOU = 0.15
_REACH = 1.5  # sides between where a head was expected and where it may turn up
_MAIN_SUBJECT_EDGE = 1.3  # another head must be this much larger to take over


class Found(NamedTuple):
    seen: Observation
    score: float  # the detector's
    sure: bool = False  # enough to start a track with no company

    @property
    def evidence(self) -> float:
        return together(self.seen.logit, self.score)


class Tracks:
    def __init__(self, max_faces: int, smooth: bool, alone: bool) -> None:
        self._max_faces, self._smooth, self._alone = max_faces, smooth, alone
        self._tracks: list[Track] = []  # oldest first
        self._main: Track | None = None
        self._last_id = 0

    def present(self) -> list[Track]:
        """The main subject first, then by id."""
        tracks = [track for track in self._tracks if not track.lost]
        return sorted(tracks, key=lambda track: track is not self._main)

    def just_lost(self, time: float) -> list[Track]:
        return [t for t in self._tracks if t.lost and time - t.seen_at < COASTING_SECONDS]

    def update(
        self, followed: dict[Track, Observation], found: list[Found], time: float, period: float
    ) -> None:
        """Take in what was seen where tracks were expected, and what the search found.

        A look that began at one head may end on another, so they are dealt out afresh.
        """
        kept = [Found(x, track.score) for track, x in followed.items() if x.logit >= TO_BE_SEEN]
        sure = [track.head.side for track in self.present() if track.was_sure]
        sure = sorted(sure + [x.seen.head.side for x in found if x.sure])

        def company(head: Square, is_sure: bool = False) -> float:
            alike = bisect(sure, 2 * head.side) - bisect(sure, head.side / 2)
            return COMPANY * (alike > is_sure)

        def can_start(head: Found) -> bool:
            bonus = company(head.seen.head)
            if self._alone:
                return head.evidence >= (IN_A_PHOTO_IN_COMPANY if bonus else IN_A_PHOTO)
            return head.sure or (bonus > 0 and head.evidence + bonus >= TO_START)

        heads = _distinct(kept + [x for x in found if x.evidence >= TO_RESUME or can_start(x)])
        self._tracks = [
            t for t in self._tracks if not t.lost or time - t.seen_at < _REMEMBERED_SECONDS
        ]
        pairs = self._pairs([head.seen for head in heads], time)
        claims = [0] * len(heads)
        for track, index in pairs:
            claims[index] += track.expected(time).iou(heads[index].seen.head) > _CROWDED_IOU
        unclaimed, matched = dict(enumerate(heads)), set()
        for track, index in pairs:
            if index in unclaimed and track not in matched:
                seen, score, _ = unclaimed.pop(index)
                track.score = score if track.lost else track.score
                track.follow(seen, time, period, claims[index] > 1, self._smooth)
                matched.add(track)
        for track in followed:
            track.sought_at, track.lost = time, track not in matched
            track.lost |= track.evidence + company(track.head, track.was_sure) < TO_STAY
        self._start(
            [x for x in unclaimed.values() if can_start(x)],
            time,
        )
        self._choose_main()

    def _pairs(self, seen: list[Observation], time: float) -> list[tuple[Track, int]]:
        """Each track with each observation that it could be, the best fits first."""
        expected = [track.expected(time) for track in self._tracks]
        pairs = [
            (self._tracks[track], index)
            for track, index in near_pairs(expected, [x.head for x in seen], _REACH)
            if 0.5 < seen[index].head.side / expected[track].side < 2
        ]
        if any(len(set(column)) < len(pairs) for column in zip(*pairs, strict=True)):
            pairs.sort(key=lambda pair: pair[0].mismatch(seen[pair[1]], time))
        return pairs

    def _start(self, heads: list[Found], time: float) -> None:
        if not heads:
            return
        # A head that was just hidden keeps its place.
        room = self._max_faces - len(self.present()) - len(self.just_lost(time))
        for seen, score, _ in sorted(heads, key=lambda x: -x.seen.head.side)[: max(room, 0)]:
            self._last_id += 1
            self._tracks.append(Track(self._last_id, seen, score, time))

    def _choose_main(self) -> None:
        def weight(track: Track) -> float:
            return track.head.side * (_MAIN_SUBJECT_EDGE if track is self._main else 1)

        present = self.present()
        for track in present[self._max_faces :]:  # one that came back may be one too many
            track.lost = True
        self._main = max(present[: self._max_faces], key=weight, default=self._main)


def same_head(a: Square, b: Square) -> bool:
    return a.iou(b) > _SAME_HEAD_IOU or a.shared_area(b) > 0.85 * min(a.side, b.side) ** 2


def _distinct(heads: Sequence[Found]) -> list[Found]:
    """Of several observations of one head, the surest."""
    if len(heads) < 2:
        return list(heads)
    ranked = sorted(heads, key=lambda head: -head.evidence)
    squares, repeats = [head.seen.head for head in ranked], set()
    for better, worse in near_pairs(squares, squares, 1.0):
        if better < worse and better not in repeats and same_head(squares[better], squares[worse]):
            repeats.add(worse)
    return [head for index, head in enumerate(ranked) if index not in repeats]
