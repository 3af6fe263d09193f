"""Someone's colours, as vectors of length 1 that are compared by their cosine."""

import math

import cv2
import numpy as np

from cbof.runtime.crop import Preprocessing
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Floats, Image
from cbof.runtime.inference.readings import BodyReading

_LOG = Preprocessing("log", colour="rgb")
_COUNT = 48  # of waves
_SAMPLES = 3  # to a patch's side
# Colours this far apart are unlike: in log brightness, which shade changes, and in two hues.
_BRIGHTNESS, _HUE = 0.7, 0.2
_TO_COLOUR = np.array([[0.3, 0, 1], [0.59, -1, -1], [0.11, 1, 0]]) / (_BRIGHTNESS, _HUE, _HUE)
# The mean of these waves over some pixels stands for their histogram, with no edges between bins.
_WAVES = (_TO_COLOUR @ np.random.default_rng(0).standard_normal((3, _COUNT))).astype(np.float32)
_PHASES = np.random.default_rng(1).uniform(0, math.tau, _COUNT).astype(np.float32)
_SUMS = np.array([[1.0] * _SAMPLES**2, [0.7] * _SAMPLES**2], np.float32)[
    :, None
]  # the top tells more
_HALF = 0.5**0.5


def brightness_of(image: Image) -> float:
    sparse = cv2.mean(cv2.resize(image, (12, 8), interpolation=cv2.INTER_NEAREST))
    return sum(sparse) / math.prod(image.shape[2:])


def of_head(image: Image, head: Square, brightness: float) -> Floats:
    """The chest's, which are zero where it is below the frame, and then the head's."""
    seen = _colours(image, (head.moved(0, 1.35, 0), head.moved(0, -0.15, -0.35)), brightness)
    if head.y + 1.85 * head.side > len(image):
        seen[: len(seen) // 2] = 0
        seen /= math.sqrt(seen @ seen) + 1e-9
    return seen


def of_body(image: Image, body: BodyReading, brightness: float) -> Floats:
    """The top's and the legs', joined to the network's embedding: each mends the other's errors."""
    (x, y, side), head = body.square, body.head
    top, legs = (
        Square(x + k * (head.x - x), y + k * (head.y - y), side / 4.2) for k in (0.4, -0.35)
    )
    return np.concatenate((body.embedding, _colours(image, (top, legs), brightness))) * _HALF


def _colours(image: Image, places: tuple[Square, Square], brightness: float) -> Floats:
    """Taken against the frame's `brightness`, they outlast a change of exposure."""
    patches = np.empty((2, 3, _SAMPLES, _SAMPLES), np.float32)
    for index, (x, y, side) in enumerate(places):
        _LOG.window_into(patches[index], image, (x, y), side / _SAMPLES)
    patches -= math.log(brightness + 16)
    waves = np.cos(patches.reshape(2, 3, -1).transpose(0, 2, 1) @ _WAVES + _PHASES)
    sums: Floats = (_SUMS @ waves).ravel()
    sums /= math.sqrt(sums @ sums) + 1e-9
    return sums
