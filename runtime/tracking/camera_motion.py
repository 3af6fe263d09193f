"""How the picture moved between two frames."""

import math
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.camera import Lens, Point
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.images import Floats, Image, to_grey

_THUMBNAIL = 96, 54
_UNCHANGED = 0.12  # the difference between two thumbnails, over their contrast
_LEAST_RESPONSE = 0.15  # of phase correlation; below it, the peak is chance
_FAINTEST_SHIFT = 0.1  # thumbnail pixels
_EDGE_GAIN = 0.85  # in a turn, a wide lens's edges move this much further than its middle


class Warp(NamedTuple):
    """From the last frame's pixels to this one's."""

    shift: Point = (0.0, 0.0)
    zoom: float = 1.0  # about the origin, before the shift
    change: float = 0.0  # pixels, from the last frame's shift: a steady error passes for velocity
    turn: tuple[Lens, Quaternion] | None = (
        None  # in place of the shift, where the attitude is known
    )

    def __call__(self, x: float, y: float) -> Point:
        x, y = self.zoom * x + self.shift[0], self.zoom * y + self.shift[1]
        right, down = self.turn[0].shift((x, y), self.turn[1]) if self.turn else (0.0, 0.0)
        return x + right, y + down


STILL = Warp()


class CameraMotion:
    """The attitude says how each part of the picture moved, roll and all. But it may come seldom,
    and knows nothing of the drone's travel, so the picture overrules it where they disagree."""

    def __init__(self) -> None:
        self._thumbnail: Floats | None = None
        self._attitude: Quaternion | None = None
        self._shift, self._size, self._focal = (0.0, 0.0), (0, 0), 0.0
        self.effort = 0.0  # the share of its full cost that the last frame took

    def update(
        self, image: Image, attitude: Quaternion | None, lens: Lens | None, look: bool = True
    ) -> Warp:
        (height, width), focal = image.shape[:2], lens.focal[0] if lens else 0.0
        before, turned_from, size = self._thumbnail, self._attitude, self._size
        zoom = focal / self._focal if focal and self._focal else width / (size[0] or width)
        now = self._thumbnail = thumbnail(image) if look else None
        self._attitude, self._size, self._focal = attitude, (width, height), focal
        self.effort = 0.5 * look
        if not size[0]:
            return STILL
        seen: Point | None = (0.0, 0.0) if look else None
        if not (before is None or now is None) and cv2.norm(before, now) > _UNCHANGED * cv2.norm(
            before
        ):
            seen, self.effort = picture_shift(before, now, image), 1.0
        centring = (width - zoom * size[0]) / 2, (height - zoom * size[1]) / 2
        if turned_from and attitude and lens and turned_from != attitude:
            turn = rotation.multiply(rotation.inverse(attitude), turned_from)
            middle, doubt = lens.shift((width / 2, height / 2), turn), width / _THUMBNAIL[0] / 2
            if seen is None or math.dist(seen, middle) < _EDGE_GAIN * math.hypot(*middle) + doubt:
                self._shift = middle
                return Warp(centring, zoom, turn=(lens, turn))
        # Where the picture does not tell, the camera most likely goes on as it was going.
        last = self._shift
        self._shift = right, down = seen or (0.8 * last[0], 0.8 * last[1])
        change = math.dist(seen, last) if seen else math.hypot(*last) + width / _THUMBNAIL[0]
        return Warp((centring[0] + right, centring[1] + down), zoom, change)


def thumbnail(image: Image) -> Floats:
    """Without its mean, and faded to its edges. It reads too few pixels to care for the size."""
    width, height = _THUMBNAIL
    sparse = to_grey(cv2.resize(image, (2 * width, 2 * height), interpolation=cv2.INTER_NEAREST))
    small = cv2.resize(sparse, _THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32)
    small -= cv2.mean(small)[0]
    small *= _window()
    return small


def picture_shift(before: Floats, now: Floats, image: Image) -> Point | None:
    """In the frame's pixels, from two thumbnails. None where they show too little to tell."""
    (right, down), response = cv2.phaseCorrelate(before, now)
    if not response > _LEAST_RESPONSE:
        return None
    if math.hypot(right, down) < _FAINTEST_SHIFT:
        return 0.0, 0.0
    return right * image.shape[1] / _THUMBNAIL[0], down * image.shape[0] / _THUMBNAIL[1]


@cache
def _window() -> Floats:
    """Flatter than Hann's, so that a lone figure near an edge still counts."""
    return np.asarray(np.sqrt(cv2.createHanningWindow(_THUMBNAIL, cv2.CV_32F).clip(0)), np.float32)
