"""Heads side by side, each with the way that it faces, for people to look over."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from cbof.runtime.crop import resample
from cbof.runtime.files import write_atomically
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.images import Image, to_colour

Colour = tuple[int, int, int]  # BGR
GREEN, RED, GREY = (70, 220, 70), (60, 60, 255), (170, 170, 170)

_SIDE, _VIEW, _ACROSS = 128, 2.2, 12


def head_tile(
    image: Image,
    square: Square,
    poses: Sequence[tuple[Quaternion, Colour]],
    caption: str,
    outline: Colour = GREEN,
) -> Image:
    """A long line along each pose's nose, and a short one toward its chin."""
    step, middle, side = square.side * _VIEW / _SIDE, np.full(2, _SIDE / 2), _SIDE / _VIEW
    tile = resample(image, (square.x, square.y), step, (_SIDE, _SIDE), convert=to_colour)
    cv2.rectangle(tile, _point(middle - side / 2), _point(middle + side / 2), outline)
    for pose, colour in poses:
        _, chin, back = np.array(rotation.to_matrix(pose))[:2].T
        for tip, thickness in ((-0.95 * back, 2), (0.45 * chin, 1)):
            cv2.line(
                tile, _point(middle), _point(middle + side * tip), colour, thickness, cv2.LINE_AA
            )
    tile[-14:] //= 4
    text = caption.encode("ascii", "replace").decode()[-21:]
    cv2.putText(
        tile, text, (2, _SIDE - 3), cv2.FONT_HERSHEY_SIMPLEX, 0.33, (255, 255, 255), 1, cv2.LINE_AA
    )
    return tile


def write_sheet(path: Path, tiles: Sequence[Image], keep_earlier: bool = False) -> None:
    across = min(len(tiles), _ACROSS)
    padded = [*tiles, *[np.zeros_like(tiles[0])] * (-len(tiles) % across)]
    sheet = np.vstack([np.hstack(padded[at : at + across]) for at in range(0, len(padded), across)])
    write_atomically(path, cv2.imencode(".jpg", sheet)[1].tobytes(), keep_earlier)


def _point(place: np.ndarray) -> tuple[int, int]:
    return round(place[0]), round(place[1])
