"""How far the picture moved between two frames, as a whole and at each head."""

import math
from collections.abc import Callable
from functools import cache, partial

import cv2
import numpy as np

from cbof.runtime.crop import resample
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.camera import Lens, Point
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.images import Floats, Image, to_grey

Motion = Callable[[Point], Point]  # from where something was, to how far it has moved

_THUMBNAIL = 96, 54
_UNCHANGED = 0.12  # the difference between two thumbnails, over their contrast
_LEAST_RESPONSE = 0.15  # of phase correlation; below it, the peak is chance
_FAINTEST_SHIFT = 0.1  # thumbnail pixels
# Under a turn of the camera, a wide lens's edges move up to this much further than its middle.
EDGE_GAIN = 0.85
_TEMPLATE, _LONGEST_REACH = 16, 48  # a crop's pixels when it is looked for, and how many away
_LEAST_MATCH, _NEARNESS = 0.45, 0.2  # a correlation, and what the furthest place loses of it


class CameraMotion:
    """The attitude says how each part of the picture moved, roll and all. But it may come seldom,
    and knows nothing of the drone's travel, so the picture overrules it where they disagree."""

    def __init__(self) -> None:
        self._thumbnail: Floats | None = None
        self._attitude: Quaternion | None = None

    def look(self, image: Image) -> tuple[Floats, Floats] | None:
        """The last frame's thumbnail and this one's, if they differ."""
        before, self._thumbnail = self._thumbnail, thumbnail(image)
        if before is None:
            return None
        changed = cv2.norm(before, self._thumbnail) > _UNCHANGED * cv2.norm(before)
        return (before, self._thumbnail) if changed else None

    def combined(
        self, seen: Point | None, attitude: Quaternion | None, lens: Lens | None, image: Image
    ) -> Motion | None:
        """`seen` is the picture's own shift, where that is known. None is no motion."""
        before, self._attitude = self._attitude, attitude
        if before and attitude and lens and before != attitude:
            turned = partial(lens.shift, turn=rotation.multiply(rotation.inverse(attitude), before))
            height, width = image.shape[:2]
            middle, doubt = turned((width / 2, height / 2)), width / _THUMBNAIL[0] / 2
            if seen is None or math.dist(seen, middle) < EDGE_GAIN * math.hypot(*middle) + doubt:
                return turned
        return (lambda point: seen) if seen and any(seen) else None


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


def search_side(place: Square, reach: float) -> int:
    """The side, in a template's pixels, of the window in which `found_again` looks."""
    return _TEMPLATE + 2 * min(math.ceil(reach * _TEMPLATE / place.side), _LONGEST_REACH)


def found_again(image: Image, crop: Image, place: Square, reach: float) -> Point | None:
    """Where an earlier crop now lies, as an offset from `place`, if it is within reach."""
    side, step = search_side(place, reach), place.side / _TEMPLATE
    template = cv2.resize(crop, (_TEMPLATE, _TEMPLATE), interpolation=cv2.INTER_AREA)
    window = resample(image, (place.x, place.y), step, (side, side))
    scores = cv2.matchTemplate(window, template, cv2.TM_CCOEFF_NORMED)
    _, best, _, (column, row) = cv2.minMaxLoc(scores - _farness(len(scores)))
    middle = len(scores) // 2
    return ((column - middle) * step, (row - middle) * step) if best > _LEAST_MATCH else None


@cache
def _window() -> Floats:
    """Flatter than Hann's, so that a lone figure near an edge still counts."""
    return np.asarray(np.sqrt(cv2.createHanningWindow(_THUMBNAIL, cv2.CV_32F).clip(0)), np.float32)


@cache
def _farness(side: int) -> Floats:
    offsets = np.linspace(-1, 1, side, dtype=np.float32) ** 2
    return np.asarray(_NEARNESS * (offsets + offsets[:, None]), np.float32)
