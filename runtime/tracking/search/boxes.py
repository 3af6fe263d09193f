"""Looking for a head in each of the user's boxes, which may be of faces, heads or whole people."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from cbof.runtime.geometry.boxes import Box, Square
from cbof.runtime.inference.coverage import Coverage, Tile

Name = TypeVar("Name")

_TALL = 1.6  # a box whose height is over this many widths is a person's
_MARGIN = 0.2  # of the shorter side, by which a head's centre may lie outside its box
# Between a head's square and a face's, so that the networks can reach either from it.
_BETWEEN = (0.0, -0.12, 0.27)
_HEADS_TALL = 7.5  # a standing person
_SMALLEST_SHARES = (0.1, 0.25)  # of the longer side: the least head that each level finds


class BoxTile(NamedTuple):
    tile: Tile
    box: Box


def holds(box: Box, head: Square) -> bool:
    x0, y0, x1, y1 = box
    margin = _MARGIN * min(x1 - x0, y1 - y0)
    return x0 - margin <= head.x <= x1 + margin and y0 - margin <= head.y <= y1 + margin


def claim(
    boxes: list[Box] | None, heads: Mapping[Name, Square]
) -> tuple[set[Name], list[Box] | None]:
    """The heads that have a box, and the boxes that have no head. People overlap, so a head
    takes only the box at whose top it best fits."""
    if not (boxes and heads):
        return set(), boxes
    x0, y0, x1, y1 = np.array(boxes).T
    margin, taken, claimants = _MARGIN * np.minimum(x1 - x0, y1 - y0), set(), set()
    for name, (x, y, side) in heads.items():
        inside = (x0 - margin <= x) & (x <= x1 + margin) & (y0 - margin <= y) & (y <= y1 + margin)
        misfit = np.hypot((x0 + x1) / 2 - x, y0 - (y - side / 2))
        # One well down a box is someone else, in front of or behind that person.
        inside &= y - y0 < 2 * side + 0.15 * (x1 - x0)
        if inside.any():
            taken.add(int(np.where(inside, misfit, np.inf).argmin()))
            claimants.add(name)
    return claimants, [box for index, box in enumerate(boxes) if index not in taken]


def places_to_look(box: Box, coverage: Coverage) -> Iterator[Square | Tile]:
    """Guesses at the head, and tiles for the detector, the likeliest first."""
    x0, y0, x1, y1 = box
    width, height = x1 - x0, y1 - y0
    if not (tall := height > _TALL * width):
        yield Square.around(box).moved(*_BETWEEN)
    scales = (max(max(width, height) * x / coverage.smallest_head, 1.0) for x in _SMALLEST_SHARES)
    for scale in dict.fromkeys(scales):
        shapes = coverage.tile_shapes
        shape = next((x for x in shapes if x[0] >= width / scale), shapes[-1])
        left, top = (x0 + x1) / 2 / scale - shape[0] / 2, y0 / scale - coverage.smallest
        yield Tile(round(left), round(top), shape, scale)
    if tall:
        side = max(height / _HEADS_TALL, width / 3.5)
        yield Square((x0 + x1) / 2, y0 + side / 2, side)
