"""Made-up scenes with known faces, cut from the portrait that matplotlib ships."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
import matplotlib
import numpy as np

from cbof.runtime.crop import resample
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Image, read_photo, to_colour

_SPAN = 1.7  # face sides: the head with a little around it
_PORTRAIT = "sample_data/grace_hopper.jpg"  # a US Navy photograph, in the public domain
PORTRAIT_FACE = Square(266.0, 247.0, 186.0)


@cache
def portrait() -> Image:
    return read_photo(Path(matplotlib.get_data_path(), _PORTRAIT))


@cache
def _backdrop(width: int, height: int) -> Image:
    blotches = np.random.default_rng(0).integers(70, 130, (9, 16, 3), np.uint8)
    return cv2.resize(blotches, (width, height), interpolation=cv2.INTER_CUBIC)


def scene(faces: Sequence[Square], size: tuple[int, int] = (1280, 720), roll: float = 0.0) -> Image:
    """A frame with a head at each square, later ones in front."""
    frame = _backdrop(*size).copy()
    for face in faces:
        paste(frame, portrait(), PORTRAIT_FACE, face, roll)
    return frame


def paste(frame: Image, photo: Image, source: Square, target: Square, roll: float = 0.0) -> None:
    """Copy an oval around the photo's `source` square onto the frame's `target` square."""
    x0, y0, x1, y1 = Square(target.x, target.y, target.side * _SPAN).box
    left, top = max(int(x0), 0), max(int(y0), 0)
    right, bottom = min(math.ceil(x1), frame.shape[1]), min(math.ceil(y1), frame.shape[0])
    if right <= left or bottom <= top:
        return
    step = source.side / target.side
    dx, dy = ((left + right) / 2 - target.x) * step, ((top + bottom) / 2 - target.y) * step
    cos, sin = math.cos(math.radians(roll)), math.sin(math.radians(roll))
    centre = (source.x + cos * dx + sin * dy, source.y - sin * dx + cos * dy)
    head = resample(
        photo, centre, step, (right - left, bottom - top), roll, cv2.BORDER_REPLICATE, to_colour
    )
    rows, columns = np.ogrid[top:bottom, left:right]
    radius = np.hypot((columns + 0.5 - target.x) / 0.88, rows + 0.5 - target.y) / (
        target.side * _SPAN / 2
    )
    alpha = np.clip((1 - radius) * 8, 0, 1).astype(np.float32)
    behind = frame[top:bottom, left:right]
    behind[:] = cv2.blendLinear(head, behind, alpha, 1 - alpha)


def crowd(count: int, frame: int, size: tuple[int, int] = (1280, 720)) -> list[Square]:
    """Up to 28 faces on a grid, each swaying about its place."""
    width, height = size
    side = height / 10
    places = [
        ((index * 11) % 28) for index in range(count)
    ]  # scattered, and the same for any count
    return [
        Square(
            (place % 7 + 0.5) * width / 7 + 0.25 * side * math.sin(frame / 9 + place),
            (place // 7 + 0.5) * height / 4 + 0.15 * side * math.cos(frame / 13 + place),
            side,
        )
        for place in places
    ]
