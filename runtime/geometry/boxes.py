"""Face boxes, and the squares that the networks work with."""

import math
from bisect import bisect
from collections.abc import Sequence
from typing import NamedTuple

Box = tuple[float, float, float, float]  # x0, y0, x1, y1; pixel i spans i to i + 1

# WIDER FACE and YuNet boxes take in the forehead. Ours run from brow to chin.
# These are the medians over 1,471 AFLW faces, as shares of the taller box's longer side.
_SIDE_WITHOUT_FOREHEAD = 0.83
_DROP_WITHOUT_FOREHEAD = 0.10


class Square(NamedTuple):
    """A square by its centre, in pixels."""

    x: float
    y: float
    side: float

    @classmethod
    def around(cls, box: Box) -> "Square":
        x0, y0, x1, y1 = box
        return cls((x0 + x1) / 2, (y0 + y1) / 2, max(x1 - x0, y1 - y0))

    @classmethod
    def below_forehead(cls, box: Box) -> "Square":
        x, y, side = cls.around(box)
        return cls(x, y + _DROP_WITHOUT_FOREHEAD * side, _SIDE_WITHOUT_FOREHEAD * side)

    @property
    def box(self) -> Box:
        half = self.side / 2
        return (self.x - half, self.y - half, self.x + half, self.y + half)

    def moved(self, right: float, down: float, log_scale: float) -> "Square":
        """Apply a correction whose shifts are in sides."""
        x, y, side = self
        return Square(x + right * side, y + down * side, side * math.exp(log_scale))

    def shifted(self, right: float, down: float) -> "Square":
        """By so many pixels."""
        return Square(self.x + right, self.y + down, self.side)

    def shared_area(self, other: "Square") -> float:
        reach, smaller = (self.side + other.side) / 2, min(self.side, other.side)
        width, height = reach - abs(self.x - other.x), reach - abs(self.y - other.y)
        return min(width, smaller) * min(height, smaller) if width > 0 and height > 0 else 0.0

    def iou(self, other: "Square") -> float:
        """Intersection over union."""
        shared = self.shared_area(other)
        return shared / (self.side**2 + other.side**2 - shared)


def iou(a: Box, b: Box) -> float:
    """Intersection over union."""
    shared = _shared_area(a, b)
    return shared and shared / (_area(a) + _area(b) - shared)


def nesting(a: Box, b: Box) -> float:
    """The share of the smaller that lies in the other."""
    return _shared_area(a, b) / min(_area(a), _area(b))


def _shared_area(a: Box, b: Box) -> float:
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    return 0.0 if width <= 0 or height <= 0 else width * height


def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def same_head(a: Square, b: Square) -> bool:
    """They mostly coincide, or one lies within the other."""
    return a.iou(b) > 0.45 or a.shared_area(b) > 0.85 * min(a.side, b.side) ** 2


def near_pairs(
    these: Sequence[Square], those: Sequence[Square], reaches: Sequence[float]
) -> list[tuple[int, int]]:
    """Index pairs whose centres are within the first's reach, in its sides, and in its order."""
    order = sorted(range(len(those)), key=lambda index: those[index].x)
    columns = [those[index].x for index in order]
    return [
        (this, that)
        for this, ((x, y, side), reach) in enumerate(zip(these, reaches, strict=True))
        for that in order[bisect(columns, x - reach * side) : bisect(columns, x + reach * side)]
        if abs(those[that].y - y) < reach * side
    ]
