"""Looking for heads a tile at a time, so that the work spreads evenly over frames."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cbof.runtime.inference.coverage import Coverage, Shape, Tile

SWEEP_SECONDS = 0.29  # a frame's wait on top of this is still under a third of a second
# Smaller heads are far off, so they stay longer, and they are most of the search's cost. Their
# levels are swept at this many pixels a second, but at least once a second.
_DISTANT_HEAD, _DISTANT_RATE, _LONGEST_SWEEP = 20, 1e6, 1.0
_WASTEFUL = 0.7  # a tile's efficiency, beside that of the best shape
_GRAIN, _PIXELS_PER_CALL = (
    8,
    5000,
)  # of a trimmed tile's sides; and what any tile costs beside its own
_RECENT_SECONDS = 3.0  # a level that takes longer to come round is hardly being searched

Affordable = Callable[[Shape, float], bool]  # of a tile's shape and scale


class _Area(NamedTuple):
    """Part of a level that is still to be searched, less the overlap at its right and bottom."""

    left: int
    top: int
    width: int
    height: int
    scale: float


class Sweep:
    """Some levels of an image pyramid, from large heads to small, over and over."""

    def __init__(
        self, levels: Sequence[_Area], coverage: Coverage, distant: bool, trims: bool
    ) -> None:
        """If it `trims`, a tile at a level's edge is cut down to what it has to cover."""
        self._levels, self._coverage, self._trims = levels, coverage, trims
        self._total = sum(level.width * level.height for level in levels)
        slow = min(max(self._total / _DISTANT_RATE, SWEEP_SECONDS), _LONGEST_SWEEP)
        self.seconds = slow if distant else SWEEP_SECONDS
        self._waiting = deque(levels)
        self.owed = float(self._total)  # the first sweep goes as fast as the budget lets it
        self.has_swept, self._time = not levels, 0.0
        self._level_began: float | None = None
        self._last_began: dict[float, float] = {}  # by scale: when its last whole pass did

    def advance(self, seconds: float) -> None:
        """Owe the share of a sweep that this much time calls for. Old debts do not pile up."""
        self._time += seconds
        if self.has_swept:
            share = self._total * min(seconds / self.seconds, 1.0)
            self.owed = min(self.owed + share, 1.5 * share, self._total)

    def take(self, affordable: Affordable, thrifty: bool = False) -> Tile | None:
        """The next tile, if one is owed and affordable; when `thrifty`, only an efficient one."""
        if self.owed <= 0:
            return None
        shapes = sorted(self._coverage.tile_shapes, key=self._efficiency, reverse=True)
        scale = self._waiting[0].scale
        shape = next((shape for shape in shapes if affordable(self._trimmed(shape), scale)), None)
        if shape is None or (
            thrifty and self._efficiency(shape) < _WASTEFUL * self._efficiency(shapes[0])
        ):
            return None
        shape, (left, top, width, height, _) = self._trimmed(shape), self._waiting.popleft()
        across, down = (side - self._coverage.overlap for side in shape)
        if height > down:
            self._waiting.appendleft(_Area(left, top + down, width, height - down, scale))
        if width > across:
            self._waiting.appendleft(
                _Area(left + across, top, width - across, min(height, down), scale)
            )
        self.owed -= min(width, across) * min(height, down)
        began = self._level_began = self._time if self._level_began is None else self._level_began
        if not self._waiting or self._waiting[0].scale != scale:
            self._last_began[scale], self._level_began = began, None
        if not self._waiting:
            self._waiting.extend(self._levels)
            self.has_swept = True
        return Tile(left, top, shape, scale)

    def finest(self) -> float:
        """The least scale that was searched from end to end in the last few seconds."""
        since = self._time - _RECENT_SECONDS
        return min((x for x, began in self._last_began.items() if began > since), default=math.inf)

    def whole(self) -> list[Tile]:
        """The tiles of one sweep, where any can be afforded."""
        fresh = Sweep(self._levels, self._coverage, False, self._trims)
        return list(iter(lambda: fresh.take(lambda shape, scale: True), None))

    def _efficiency(self, shape: Shape) -> float:
        """The share of useful pixels, were all of the next area cut into this shape."""
        _, _, width, height, _ = self._waiting[0]
        across = math.ceil(width / (shape[0] - self._coverage.overlap))
        down = math.ceil(height / (shape[1] - self._coverage.overlap))
        overlap, tiles = self._coverage.overlap, across * down
        if not self._trims:
            return width * height / (tiles * shape[0] * shape[1])
        pixels = (width + across * overlap) * (height + down * overlap)
        return width * height / (pixels + tiles * _PIXELS_PER_CALL)

    def _trimmed(self, shape: Shape) -> Shape:
        if not self._trims:
            return shape
        _, _, width, height, _ = self._waiting[0]
        overlap = self._coverage.overlap
        across, down = (math.ceil((x + overlap) / _GRAIN) * _GRAIN for x in (width, height))
        return min(shape[0], across), min(shape[1], down)


class Search:
    """The pyramid of one frame size. Distant heads wait for near ones, so are given up first."""

    def __init__(
        self,
        width: int,
        height: int,
        coverage: Coverage,
        min_size: float | None = None,
        trims: bool = False,
    ) -> None:
        scale = max((min_size or 0) / coverage.smallest_head, 1.0)
        levels: list[_Area] = []
        while not levels or min(width, height) / scale >= 0.8 * coverage.smallest:
            across, down = (
                max(math.ceil(x / scale) - coverage.overlap, 1) for x in (width, height)
            )
            levels.insert(0, _Area(0, 0, across, down, scale))
            scale *= coverage.level_ratio
        near = [x for x in levels if x.scale * coverage.smallest_head >= _DISTANT_HEAD]
        self._smallest_head = coverage.smallest_head
        self.near = Sweep(near, coverage, False, trims)
        self.distant = Sweep(levels[len(near) :], coverage, True, trims)

    def advance(self, seconds: float) -> None:
        self.near.advance(seconds)
        self.distant.advance(seconds)

    def take(
        self, affordable: Affordable, thrifty: bool = False, smallest: float = 0.0
    ) -> Tile | None:
        """`smallest` is the least head that is of any use."""
        near = self.near.owed > 0 or smallest > _DISTANT_HEAD
        return (self.near if near else self.distant).take(affordable, thrifty)

    @property
    def has_swept(self) -> bool:
        return self.near.has_swept and self.distant.has_swept

    @property
    def smallest_head(self) -> float | None:
        """In pixels, of those that are being searched for."""
        finest = min(self.near.finest(), self.distant.finest())
        return finest * self._smallest_head if finest < math.inf else None


def whole_sweep(width: int, height: int, coverage: Coverage) -> list[Tile]:
    search = Search(width, height, coverage)
    return search.near.whole() + search.distant.whole()
