"""Running the networks on one frame, on the scheduler's clock."""

from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.images import Image
from cbof.runtime.inference.cells import Detection
from cbof.runtime.inference.coverage import Tile
from cbof.runtime.inference.detector import Detector
from cbof.runtime.inference.observation import IMPOSSIBLE, Observation
from cbof.runtime.scheduling.costs import Clock
from cbof.runtime.scheduling.ladder import Variant
from cbof.runtime.scheduling.scheduler import Scheduler
from cbof.runtime.tracking.evidence import FAINTEST_SCORE
from cbof.runtime.tracking.networks import Networks
from cbof.runtime.tracking.workload import measure_costs

_SMALLEST_HEAD, _LARGEST_HEAD = 6.0, 3.5  # pixels, and times the frame's shorter side
_FILLING = 0.7  # of the frame's shorter side
_EASIEST_SIZE = 1.7  # times the smallest that the detector finds


class Rig:
    """The networks, what they cost here, and the scheduler that knows the device's speed."""

    def __init__(self, networks: Networks, detector: Detector, clock: Clock) -> None:
        self.networks, self.detector = networks, detector
        self.costs = measure_costs(networks, detector, clock)
        self.scheduler = Scheduler(self.costs.variants, clock)

    @property
    def least(self) -> float:
        """What the cheapest look at a head costs, whichever kind of model it needs."""
        return max(self.scheduler.cost(ladder.cheapest) for ladder in self.networks.ladders)

    def cheapest_plan(self, heads: int) -> float:
        """The cost of this many heads and a little searching."""
        least = self.least
        return heads * least + max(least, self.costs.smallest_tile)


class FrameWork:
    def __init__(self, rig: Rig, image: Image) -> None:
        self.rig, self.networks, self.scheduler = rig, rig.networks, rig.scheduler
        self.image, (self._height, self._width) = image, image.shape[:2]

    def in_view(self, head: Square) -> bool:
        (x, y, side), width, height = head, self._width, self._height
        inside = 0 <= x <= width and -0.1 * side <= y <= height
        return inside and _SMALLEST_HEAD <= side <= _LARGEST_HEAD * min(width, height)

    def fills_the_frame(self, head: Square) -> bool:
        return bool(head.side > _FILLING * min(self._width, self._height))

    def observe(self, head: Square, pose: Quaternion, variant: Variant) -> Observation:
        start = self.scheduler.clock()
        seen = self.networks.observe(self.image, head, pose, variant)
        self.scheduler.count(start, self.scheduler.costs[variant])
        return seen if self.in_view(seen.head) else seen._replace(logit=IMPOSSIBLE)

    def detect(self, tile: Tile, threshold: float | None = None) -> list[Detection]:
        start = self.scheduler.clock()
        found = self.rig.detector.detect(self.image, tile, threshold)
        self.scheduler.count(start, self.rig.costs.tile(tile.shape, tile.scale))
        return found

    def detector_score(self, head: Square) -> float:
        """From one small tile, in which this head has the size that the detector finds best."""
        coverage = self.rig.detector.coverage
        scale = max(head.side / (_EASIEST_SIZE * coverage.smallest_head), 1.0)
        width, height = shape = coverage.tile_shapes[0]
        tile = Tile(
            round(head.x / scale - width / 2), round(head.y / scale - 0.4 * height), shape, scale
        )
        scores = (x for found, x in self.detect(tile, FAINTEST_SCORE) if found.iou(head) > 0.3)
        return max(scores, default=0.0)
