"""One head, from frame to frame."""

import math

import cv2
import numpy as np

from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.head_shape import face_of
from cbof.runtime.images import Floats, Image
from cbof.runtime.inference.observation import Observation
from cbof.runtime.tracking.evidence import TO_START, together
from cbof.runtime.tracking.tracks.filters import RotationFilter, TwistFilter

COASTING_SECONDS = 1.0
_EVIDENCE_SECONDS = 0.7
_APPEARANCE_EVERY = 5  # frames
_APPEARANCE_WEIGHT = 1.0  # beside a distance in heads


class Track:
    def __init__(self, number: int, seen: Observation, score: float, time: float) -> None:
        self.id, self.latest, self.head = number, seen, seen.head
        self.rotation, self.uncertainty = seen.rotation, seen.uncertainty
        self.score = score  # the detector's
        self.evidence = together(seen.logit, score)
        self.was_sure = self.evidence >= TO_START
        self.seen_at = self.sought_at = self.checked_at = time
        self.lost = False
        self.twists = TwistFilter(seen, time)
        self._velocity = (0.0, 0.0)  # pixels a second
        self._filter = RotationFilter(seen.rotation, seen.variant, seen.uncertainty)
        self._appearances = {seen.by_face: _thumbnail(seen.crop)}  # the models' crops differ
        self._observations = 1

    @property
    def face(self) -> Square:
        return face_of(self.head, self.latest.rotation if self.latest.by_face else self.rotation)

    def expected(self, time: float) -> Square:
        seconds = min(time - self.seen_at, COASTING_SECONDS)
        (x, y, side), (vx, vy) = self.head, self._velocity
        return Square(x + vx * seconds, y + vy * seconds, side)

    def mismatch(self, seen: Observation, time: float) -> float:
        x, y, side = self.expected(time)
        distance = math.hypot(seen.head.x - x, seen.head.y - y) / side
        appearance = self._appearances.get(seen.by_face)
        unlike = 0.5 if appearance is None else 1 - float(appearance @ _thumbnail(seen.crop))
        return distance + abs(math.log(seen.head.side / side)) + _APPEARANCE_WEIGHT * unlike

    def checked(self, score: float, time: float) -> None:
        self.score, self.checked_at = (self.score + score) / 2, time

    def follow(
        self, seen: Observation, time: float, period: float, crowded: bool, smooth: bool
    ) -> None:
        seconds = max(time - self.seen_at, period / 2)
        self._move(seen.head, time, seconds, crowded)
        if self.lost:
            self._filter = RotationFilter(seen.rotation, seen.variant, seen.uncertainty)
        if smooth:
            frames = min(seconds / period, 4.0)
            self.rotation = self._filter.update(
                seen.rotation, seen.variant, frames, seen.uncertainty
            )
        else:
            self.rotation = seen.rotation
        self.uncertainty = self._filter.uncertainty if smooth else seen.uncertainty
        share = 1.0 if self.lost else 1 - math.exp(-seconds / _EVIDENCE_SECONDS)
        self.evidence += share * (together(seen.logit, self.score) - self.evidence)
        self.was_sure |= self.evidence >= TO_START
        if not crowded and self._observations % _APPEARANCE_EVERY == 0:
            blend = 0.6 * self._appearances.get(seen.by_face, 0.0) + 0.4 * _thumbnail(seen.crop)
            self._appearances[seen.by_face] = blend / (np.linalg.norm(blend) + 1e-6)
        self.latest, self.seen_at, self.lost = seen, time, False
        self._observations += 1

    def _move(self, to: Square, time: float, seconds: float, crowded: bool) -> None:
        x, y, side = self.expected(time)
        dx, dy, growth = to.x - x, to.y - y, to.side - side
        # Small corrections are mostly noise, and a steady crop makes for steady angles.
        gain = min(0.35 + 10 * math.hypot(dx, dy, growth / 2) / side, 1.0)
        self.head = Square(x + gain * dx, y + gain * dy, side + gain * growth)
        # Beside another head the box is pulled off course, so memory counts for more.
        push = max(0.05 if crowded else 0.4 * gain, 1 / self._observations**1.5) / seconds
        self._velocity = (self._velocity[0] + push * dx, self._velocity[1] + push * dy)


def _thumbnail(crop: Image) -> Floats:
    """A unit vector whose dot product with another is the correlation of their crops."""
    small = cv2.resize(crop, (8, 8), interpolation=cv2.INTER_AREA).astype(np.float32).ravel()
    small -= small.sum() / small.size
    small /= math.sqrt(small @ small) + 1e-6
    return small
