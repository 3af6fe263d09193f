"""How someone looks, in two ways that cost microseconds. Neither could tell who they are."""

import math

import cv2
import numpy as np

from cbof.runtime.crop import resample
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.head_shape import facing
from cbof.runtime.images import Floats, Image, to_colour
from cbof.runtime.inference.observation import Observation

_PER_SIDE, _ROWS = 5, 14  # the patch's pixels to a head's side, and from the crown down
# The head, the chest and the waist, by their rows and columns; and how much each one tells.
_PARTS = ((slice(0, 4), slice(1, 4)), (slice(6, 10), slice(0, 5)), (slice(10, 14), slice(0, 5)))
_TELLING = np.array([0.25, 0.45, 0.3], np.float32)
# Colours this far apart are unlike: in log brightness, which shade changes, and in two hues.
_BRIGHTNESS, _HUE, _BLACK = 0.55, 0.13, 20.0
_TO_COLOUR = np.array([[0.11, 1, 0], [0.59, -1, -1], [0.3, 0, 1]]) / (_BRIGHTNESS, _HUE, _HUE)
# The mean of these waves over some pixels stands for their histogram, with no edges between bins.
_WAVES = (_TO_COLOUR @ np.random.default_rng(0).standard_normal((3, 48))).astype(np.float32)
_MEANS = np.zeros((len(_PARTS), _ROWS, _PER_SIDE), np.float32)
for _mean, _part in zip(_MEANS, _PARTS, strict=True):
    _mean[_part] = 1
_MEMORY = 0.75  # what a view keeps of itself at each update


def colours(image: Image, head: Square) -> Floats:
    """A unit vector for each part, or zeros for one that is outside the frame."""
    step = head.side / _PER_SIDE
    top = head.y - head.side / 2
    centre, size = (head.x, top + _ROWS * step / 2), (_PER_SIDE, _ROWS)
    patch = resample(image, centre, step, size, border=cv2.BORDER_REPLICATE, convert=to_colour)
    phases = np.log(patch.reshape(-1, 3) + np.float32(_BLACK)) @ _WAVES
    parts = _MEANS.reshape(len(_PARTS), -1) @ np.hstack([np.cos(phases), np.sin(phases)])
    for part, (rows, _) in zip(parts, _PARTS, strict=True):
        part *= top + (rows.start + 2) * step < len(image)
    return _unit(parts)


class Appearance:
    """Colours from the front, the side and behind last through a turn. A thumbnail of the
    network's crop tells more, but only from one moment to the next."""

    def __init__(self) -> None:
        self._views: dict[int, Floats] = {}
        self._thumbnails: dict[bool, Floats] = {}  # the face and head models' crops differ

    def learn(self, seen: Observation, seen_colours: Floats) -> None:
        view = round(1.2 * facing(seen.rotation))
        earlier = self._views.get(view, seen_colours)
        self._views[view] = _unit(_MEMORY * earlier + (1 - _MEMORY) * seen_colours)
        blend = 0.6 * self._thumbnails.get(seen.by_face, 0.0) + 0.4 * _thumbnail(seen.crop)
        self._thumbnails[seen.by_face] = blend / (np.linalg.norm(blend) + 1e-6)

    def similarity(self, other: Floats) -> float:
        """To these `colours`, from about 0 to 1, over the parts that both show."""
        best = 0.0
        for view in self._views.values():
            shown = _TELLING * (view.any(1) & other.any(1))
            best = max(best, float(shown @ (view * other).sum(1) / (shown.sum() + 1e-6)))
        return best

    def unlike(self, seen: Observation) -> float:
        """One less the correlation of the crops."""
        thumbnail = self._thumbnails.get(seen.by_face)
        return 0.5 if thumbnail is None else 1 - float(thumbnail @ _thumbnail(seen.crop))


def _unit(parts: Floats) -> Floats:
    return np.asarray(parts / (np.sqrt((parts * parts).sum(1, keepdims=True)) + 1e-9), np.float32)


def _thumbnail(crop: Image) -> Floats:
    small = cv2.resize(crop, (8, 8), interpolation=cv2.INTER_AREA).astype(np.float32).ravel()
    small -= small.sum() / small.size
    small /= math.sqrt(small @ small) + 1e-6
    return small
