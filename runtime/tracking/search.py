"""Looking for faces a tile at a time, so that the work spreads evenly over frames."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

Shape = tuple[int, int]  # width, height

# Few and fixed, so that every one is timed and warm before the first frame. These waste
# the fewest pixels on the common frame sizes from 480 x 270 to 1080p, without making a
# frame spike.
TILE_SHAPES: tuple[Shape, ...] = (
    *((64, 64), (152, 80), (256, 112)),
    *((216, 192), (256, 192), (344, 176)),
)
OVERLAP = 24  # tile pixels: a face on a seam is nearly whole on one side of it
SMALLEST_FACE = 16  # tile pixels
LEVEL_RATIO = 2.5  # between the pyramid's levels: each serves faces of 16 to 40 of its pixels
SWEEP_SECONDS = 0.29  # a frame's wait on top of this is still under a third of a second

_COARSEST_FIRST_STEP = 24 / SMALLEST_FACE
_FIRST_LEVEL_PIXELS = 410_000  # 720p at that step
_WASTEFUL = 0.7


class Tile(NamedTuple):
    left: int  # in the level's pixels
    top: int
    shape: Shape
    step: float  # frame pixels to one of the level's

    @property
    def centre(self) -> tuple[float, float]:
        """In the frame's pixels."""
        width, height = self.shape
        return (self.left + width / 2) * self.step, (self.top + height / 2) * self.step


class _Area(NamedTuple):
    """Part of a level that is still to be searched, less the overlap at its right and bottom."""

    left: int
    top: int
    width: int
    height: int
    step: float

    def covered_by(self, shape: Shape) -> int:
        return min(self.width, shape[0] - OVERLAP) * min(self.height, shape[1] - OVERLAP)

    def efficiency(self, shape: Shape) -> float:
        """The share of useful pixels, were the whole area cut into this shape."""
        across = math.ceil(self.width / (shape[0] - OVERLAP))
        down = math.ceil(self.height / (shape[1] - OVERLAP))
        return self.width * self.height / (across * down * shape[0] * shape[1])


class Sweep:
    """The image pyramid of one frame size, from large faces to small, over and over."""

    def __init__(self, width: int, height: int, finest_step: float | None = None) -> None:
        # Small frames are cheap enough to search for faces under 24 px too.
        step = finest_step or min(
            max(math.sqrt(width * height / _FIRST_LEVEL_PIXELS), 1.0), _COARSEST_FIRST_STEP
        )
        self._levels: list[_Area] = []
        while not self._levels or min(width, height) / step >= SMALLEST_FACE:
            across, down = (max(math.ceil(side / step) - OVERLAP, 1) for side in (width, height))
            self._levels.insert(0, _Area(0, 0, across, down, step))
            step *= LEVEL_RATIO
        self._total = sum(level.width * level.height for level in self._levels)
        self._waiting = deque(self._levels)
        self._owed = float(self._total)  # the first sweep goes as fast as the budget lets it
        self._first = True

    def advance(self, seconds: float) -> None:
        """Owe the share of a sweep that this much time calls for. Old debts do not pile up."""
        if not self._first:
            share = self._total * min(seconds / SWEEP_SECONDS, 1.0)
            self._owed = min(self._owed + share, 1.5 * share, self._total)

    def take(
        self, affordable: Callable[[Shape, float], bool], thrifty: bool = False
    ) -> Tile | None:
        """The next tile, if one is owed and affordable; when `thrifty`, only an efficient one."""
        if self._owed <= 0:
            return None
        area = self._waiting[0]
        shapes = sorted(TILE_SHAPES, key=area.efficiency, reverse=True)
        shape = next((shape for shape in shapes if affordable(shape, area.step)), None)
        if shape is None or (
            thrifty and area.efficiency(shape) < _WASTEFUL * area.efficiency(shapes[0])
        ):
            return None
        self._waiting.popleft()
        left, top, width, height, step = area
        across, down = shape[0] - OVERLAP, shape[1] - OVERLAP
        if height > down:
            self._waiting.appendleft(_Area(left, top + down, width, height - down, step))
        if width > across:
            self._waiting.appendleft(
                _Area(left + across, top, width - across, min(height, down), step)
            )
        self._owed -= area.covered_by(shape)
        if not self._waiting:
            self._waiting.extend(self._levels)
            self._first = False
        return Tile(left, top, shape, step)


def whole_sweep(width: int, height: int, finest_step: float | None = None) -> list[Tile]:
    sweep = Sweep(width, height, finest_step)
    return list(iter(lambda: sweep.take(lambda shape, step: True), None))
