"""Looking for people a tile at a time, so that the work spreads evenly over frames."""

import math
from collections import deque
from collections.abc import Mapping

from cbof.runtime.inference.coverage import Coverage, Shape, Tile
from cbof.runtime.tracking.networks import Part

# Seconds to a sweep. The levels past this many pixels are most of the cost, and their people are
# far off, so they stay longer.
_QUICK_SWEEP, _SLOW_SWEEP, _MANY_PIXELS = 0.29, 1.5, 5.5e5
_HEADS_BESIDE_BODIES = 5.0  # times less worth, since most heads are found by their bodies
# The least frame of a level, in the smallest that it finds. A tiny picture on black is like a body.
_TOP = {"head": 0.8, "body": 1.6}
_GRAIN = 8  # of a trimmed tile's sides
_RECENT_SECONDS = 10.0  # a level that takes longer to come round is hardly being searched


class Level:
    """One scale of a detector's image pyramid, swept over and over."""

    def __init__(
        self, part: Part, coverage: Coverage, size: Shape, scale: float, worth: float
    ) -> None:
        self.part, self.scale, self._coverage = part, scale, coverage
        width, height = (max(math.ceil(x / scale) - coverage.overlap, 1) for x in size)
        # In bands, so that each place comes at the same point of every sweep, whatever the tiles.
        tallest = coverage.tile_shapes[-1][1] - coverage.overlap
        band = math.ceil(height / math.ceil(height / tallest))
        self._bands = [(0, y, width, min(band, height - y)) for y in range(0, height, band)]
        self.area = width * height
        self._waiting = deque(self._bands)  # less the overlap at each one's right and bottom
        self.seconds = _SLOW_SWEEP if self.area > _MANY_PIXELS * worth else _QUICK_SWEEP
        # Short of time, the seconds between its sweeps are in proportion to this.
        self.patience = self.seconds**2 * math.sqrt(self.area) / worth
        self.owed = float(self.area)  # the first sweep goes as fast as the budget lets it
        self.service, self.swept_at = 0.0, -math.inf

    def shapes(self, trims: bool) -> list[Shape]:
        """For the next tile, smallest first. One that `trims` covers no more than is left."""
        overlap, (_, _, width, height) = self._coverage.overlap, self._waiting[0]
        across, down = (math.ceil((x + overlap) / _GRAIN) * _GRAIN for x in (width, height))
        useful: dict[int, Shape] = {}
        for shape in self._coverage.tile_shapes:
            cut = min(shape[0], across), min(shape[1], down)
            if (covered := (cut[0] - overlap) * (cut[1] - overlap)) > max(useful, default=0):
                useful[covered] = cut if trims else shape
        return sorted(useful.values(), key=math.prod)

    def take(self, shape: Shape, time: float = 0.0) -> Tile:
        left, top, width, height = self._waiting.popleft()
        across, down = (side - self._coverage.overlap for side in shape)
        across, down = min(width, across), min(height, down)
        # A small tile leaves a thin strip, which wastes its overlap, so that runs the shorter way.
        column, covered = width - across > height - down, across * down
        below = left, top + down, across if column else width, height - down
        beside = left + across, top, width - across, height if column else down
        rest = (beside, below) if column else (below, beside)
        self._waiting.extendleft(x for x in rest if x[2] and x[3])
        self.owed -= covered
        self.service += self.patience * covered / self.area
        if not self._waiting:
            self._waiting.extend(self._bands)
            self.swept_at = time
        return Tile(left, top, shape, self.scale)

    def sweep(self, trims: bool) -> list[Tile]:
        """All that is owed, in the largest tiles."""
        tiles = []
        while self.owed > 0:
            tiles.append(self.take(self.shapes(trims)[-1]))
        return tiles

    @property
    def smallest_head(self) -> float:
        return self.scale * self._coverage.smallest_head


class Search:
    """Every level of one frame size. Short of time, the finest give way most, but none stops."""

    def __init__(
        self, size: Shape, coverages: Mapping[Part, Coverage], min_size: float | None
    ) -> None:
        self.size, self.levels = size, list[Level]()
        for part, coverage in coverages.items():
            worth = 1 / _HEADS_BESIDE_BODIES if part == "head" and "body" in coverages else 1.0
            scale = finest = max((min_size or 0) / coverage.smallest_head, 1.0)
            while scale == finest or min(size) / scale >= _TOP[part] * coverage.smallest:
                self.levels.append(Level(part, coverage, size, scale, worth))
                scale *= coverage.level_ratio
        self.levels.sort(key=lambda level: level.patience)
        self._time = self._service = 0.0

    def advance(self, seconds: float, effort: float = 1.0) -> None:
        """Owe the share of a sweep that this much time calls for. Debts stop at one sweep."""
        self._time += seconds
        for level in self.levels:
            level.owed = min(level.owed + level.area * effort * seconds / level.seconds, level.area)
            level.service = max(level.service, self._service)

    def due(self) -> Level | None:
        """Of the levels that are owed a tile, the one that has had least of its share."""
        if sum(x.owed for x in self.levels) <= 0 and self.has_swept:  # so that frames cost alike
            return None
        level = min((x for x in self.levels if x.owed > 0), key=lambda x: x.service, default=None)
        self._service = level.service if level else self._service
        return level

    def take(self, level: Level, shape: Shape) -> Tile:
        return level.take(shape, self._time)

    @property
    def has_swept(self) -> bool:
        return all(level.swept_at > -math.inf for level in self.levels)

    @property
    def smallest_head(self) -> float | None:
        """In pixels, of those that are being searched for. A body counts as seven heads."""
        since = self._time - _RECENT_SECONDS
        return min((x.smallest_head for x in self.levels if x.swept_at > since), default=None)


def whole_sweep(
    width: int, height: int, coverage: Coverage, min_size: float | None = None, trims: bool = False
) -> list[Tile]:
    """From large people to small."""
    levels = Search(
        (width, height), {"body" if coverage.finds == "body" else "head": coverage}, min_size
    ).levels
    return [tile for level in levels for tile in level.sweep(trims)]
