"""Who is who from frame to frame."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from cbof.runtime.geometry.boxes import Square, near_pairs
from cbof.runtime.images import Floats, Image
from cbof.runtime.inference.estimator import Sighting
from cbof.runtime.tracking.filters import RotationFilter

TO_START, TO_RESUME, TO_KEEP = 0.99, 0.8, 0.4  # the confidence that a sighting needs
_REMEMBERED_SECONDS = 2.0
_COASTING_SECONDS = 1.0
_SAME_FACE_OVERLAP = 0.35
_REACH = 1.5  # sides between where a face was expected and where it may turn up
_MAIN_SUBJECT_EDGE = 1.3  # another face must be this much larger to take over
_LIKENESS_EVERY = 5  # frames


class Track:
    def __init__(self, number: int, seen: Sighting, time: float) -> None:
        self.id = number
        self.square, self.rotation = seen.square, seen.rotation
        self.confidence, self.resolution = seen.confidence, seen.resolution
        self.seen_at = self.sought_at = time
        self.lost = False
        self._velocity = (0.0, 0.0)  # pixels a second
        self._filter = RotationFilter(seen.rotation, seen.resolution)
        self._likeness = _thumbnail(seen.crop)
        self._sightings = 1

    def expected(self, time: float) -> Square:
        seconds = min(time - self.seen_at, _COASTING_SECONDS)
        (x, y, side), (vx, vy) = self.square, self._velocity
        return Square(x + vx * seconds, y + vy * seconds, side)

    def mismatch(self, seen: Sighting, time: float) -> float:
        x, y, side = self.expected(time)
        distance = math.hypot(seen.square.x - x, seen.square.y - y) / side
        unlike = 1 - float(self._likeness @ _thumbnail(seen.crop))
        return distance + abs(math.log(seen.square.side / side)) + 1.5 * unlike

    def follow(
        self, seen: Sighting, time: float, period: float, crowded: bool, smooth: bool
    ) -> None:
        x, y, side = self.expected(time)
        seconds = max(time - self.seen_at, period / 2)
        dx, dy, growth = seen.square.x - x, seen.square.y - y, seen.square.side - side
        # Small corrections are mostly noise, and a steady crop makes for steady angles.
        gain = min(0.35 + 8 * math.hypot(dx, dy, growth) / side, 1.0)
        self.square = Square(x + gain * dx, y + gain * dy, side + gain * growth)
        # Beside another face the box is pulled off course, so memory counts for more.
        push = max(0.05 if crowded else 0.4 * gain, 1 / self._sightings**1.5) / seconds
        self._velocity = (self._velocity[0] + push * dx, self._velocity[1] + push * dy)
        if self.lost:
            self._filter = RotationFilter(seen.rotation, seen.resolution)
        frames = min(seconds / period, 4.0)
        self.rotation = (
            self._filter.update(seen.rotation, seen.resolution, frames) if smooth else seen.rotation
        )
        if not crowded and self._sightings % _LIKENESS_EVERY == 0:
            blend = 0.6 * self._likeness + 0.4 * _thumbnail(seen.crop)
            self._likeness = blend / (np.linalg.norm(blend) + 1e-6)
        self.confidence, self.resolution = seen.confidence, seen.resolution
        self.seen_at, self.lost = time, False
        self._sightings += 1


class Tracks:
    def __init__(self, max_faces: int, smooth: bool) -> None:
        self._max_faces, self._smooth = max_faces, smooth
        self._tracks: list[Track] = []  # oldest first
        self._main: Track | None = None
        self._last_id = 0

    def present(self) -> list[Track]:
        """The main subject first, then by id."""
        tracks = [track for track in self._tracks if not track.lost]
        return sorted(tracks, key=lambda track: track is not self._main)

    def just_lost(self, time: float) -> list[Track]:
        return [t for t in self._tracks if t.lost and time - t.seen_at < _COASTING_SECONDS]

    def update(
        self, followed: dict[Track, Sighting], found: list[Sighting], time: float, period: float
    ) -> None:
        """Take in what was seen where tracks were expected, and what the search found.

        A look that began at one face may end on another, so the sightings are dealt out afresh.
        """
        kept = [seen for seen in followed.values() if seen.confidence >= TO_KEEP]
        sightings = _distinct(kept + [seen for seen in found if seen.confidence >= TO_RESUME])
        self._tracks = [
            t for t in self._tracks if not t.lost or time - t.seen_at < _REMEMBERED_SECONDS
        ]
        pairs = [
            (self._tracks[track], seen)
            for track, seen in near_pairs(
                [track.expected(time) for track in self._tracks],
                [s.square for s in sightings],
                _REACH,
            )
            if 0.5 < sightings[seen].square.side / self._tracks[track].square.side < 2
        ]
        if len({track for track, _ in pairs}) < len(pairs) or len(
            {seen for _, seen in pairs}
        ) < len(pairs):
            pairs.sort(key=lambda pair: pair[0].mismatch(sightings[pair[1]], time))
        claims = [0] * len(sightings)
        for track, seen in pairs:
            claims[seen] += track.expected(time).shared_area(sightings[seen].square) > 0
        unclaimed, matched = dict(enumerate(sightings)), set()
        for track, seen in pairs:
            if seen in unclaimed and track not in matched:
                track.follow(unclaimed.pop(seen), time, period, claims[seen] > 1, self._smooth)
                matched.add(track)
        for track in followed:
            track.sought_at, track.lost = time, track not in matched
        self._start([seen for seen in unclaimed.values() if seen.confidence >= TO_START], time)
        self._choose_main()

    def _start(self, sightings: list[Sighting], time: float) -> None:
        if not sightings:
            return
        # A face that was just hidden keeps its place.
        room = self._max_faces - len(self.present()) - len(self.just_lost(time))
        for seen in sorted(sightings, key=lambda seen: -seen.square.side)[: max(room, 0)]:
            self._last_id += 1
            self._tracks.append(Track(self._last_id, seen, time))

    def _choose_main(self) -> None:
        def weight(track: Track) -> float:
            return track.square.side * (_MAIN_SUBJECT_EDGE if track is self._main else 1)

        present = self.present()
        for track in present[self._max_faces :]:  # one that came back may be one too many
            track.lost = True
        self._main = max(present[: self._max_faces], key=weight, default=self._main)


def same_face(a: Square, b: Square) -> bool:
    return a.overlap(b) > _SAME_FACE_OVERLAP or a.shared_area(b) > 0.75 * min(a.side, b.side) ** 2


def _distinct(sightings: Sequence[Sighting]) -> list[Sighting]:
    """Of several sightings of one face, the surest."""
    if len(sightings) < 2:
        return list(sightings)
    ranked = sorted(sightings, key=lambda seen: -seen.confidence)
    squares, repeats = [seen.square for seen in ranked], set()
    for better, worse in near_pairs(squares, squares, 1.0):
        if better < worse and better not in repeats and same_face(squares[better], squares[worse]):
            repeats.add(worse)
    return [seen for index, seen in enumerate(ranked) if index not in repeats]


def _thumbnail(crop: Image) -> Floats:
    """A unit vector whose dot product with another is the correlation of their crops."""
    small = cv2.resize(crop, (8, 8), interpolation=cv2.INTER_AREA).astype(np.float32).ravel()
    small -= small.sum() / small.size
    small /= math.sqrt(small @ small) + 1e-6
    return small
