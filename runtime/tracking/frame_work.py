"""Running the networks on one frame, on the scheduler's clock."""

from collections.abc import Sequence

from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.camera import Point
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.images import Floats, Image
from cbof.runtime.inference.cells import Detection
from cbof.runtime.inference.coverage import Tile
from cbof.runtime.inference.detector import Detector
from cbof.runtime.inference.observation import IMPOSSIBLE, Observation
from cbof.runtime.platform.contention import seconds_free
from cbof.runtime.scheduling.costs import Clock
from cbof.runtime.scheduling.ladder import Variant
from cbof.runtime.scheduling.scheduler import Scheduler
from cbof.runtime.tracking.camera_motion import (
    CameraMotion,
    found_again,
    picture_shift,
    search_side,
)
from cbof.runtime.tracking.evidence import FAINTEST_SCORE
from cbof.runtime.tracking.networks import Networks
from cbof.runtime.tracking.tracks.appearance import colours
from cbof.runtime.tracking.workload import BATCH, DETECTOR, PICTURE, measure_costs

_SMALLEST_HEAD, _LARGEST_HEAD = 6.0, 3.5  # pixels, and times the frame's shorter side
_FILLING = 0.7  # of the frame's shorter side
_EASIEST_SIZE = 1.7  # times the smallest that the detector finds


class Rig:
    """The networks, what they cost here, and the scheduler that knows the device's speed."""

    def __init__(
        self,
        networks: Networks,
        detector: Detector,
        clock: Clock,
        free: Clock = seconds_free,
    ) -> None:
        self.networks, self.detector = networks, detector
        self.costs = measure_costs(networks, detector, clock)
        self.scheduler = Scheduler(self.costs.variants, clock, self.costs.cold, free)
        cheapest = (ladder.cheapest for ladder in networks.ladders)
        self._dearer = max(cheapest, key=self.costs.variants.__getitem__)
        self._least = self.costs.variants[self._dearer]

    @property
    def least(self) -> float:
        """What the cheapest inference costs, whichever kind of model it needs."""
        return self._least + self.scheduler.overhead

    @property
    def least_search(self) -> float:
        """One tile or one candidate."""
        return max(self.least, self.costs.smallest_tile) + self.scheduler.cold[DETECTOR]

    def saving(self, heads: int) -> float:
        """Of running this many in batches."""
        return heads // BATCH * (self.costs.batch_saving or 0.0)

    def cheapest_plan(self, heads: int) -> float:
        """The cost of the camera's motion, this many heads and a little searching."""
        cold = self.scheduler.cold
        fixed = self.costs.thumbnail + self.costs.correlation + cold[PICTURE]
        inference = heads * self.least - self.saving(max(heads - 1, 0))
        return fixed + cold[self._dearer.model] + inference + self.least_search


class FrameWork:
    def __init__(self, rig: Rig, image: Image, time: float) -> None:
        self.time, self._colours = time, dict[Square, Floats]()
        self.rig, self.networks, self.scheduler = rig, rig.networks, rig.scheduler
        self.image, (self._height, self._width) = image, image.shape[:2]

    def in_view(self, head: Square) -> bool:
        (x, y, side), width, height = head, self._width, self._height
        inside = 0 <= x <= width and -0.1 * side <= y <= height
        return inside and _SMALLEST_HEAD <= side <= _LARGEST_HEAD * min(width, height)

    def fills_the_frame(self, head: Square) -> bool:
        return bool(head.side > _FILLING * min(self._width, self._height))

    def observe(self, head: Square, pose: Quaternion, variant: Variant) -> Observation:
        return self.observe_all([(head, pose)], variant)[0]

    def observe_all(
        self, places: Sequence[tuple[Square, Quaternion]], variant: Variant
    ) -> list[Observation]:
        start, cost = self.scheduler.clock(), len(places) * self.scheduler.costs[variant]
        seen = self.networks.observe(self.image, places, variant)
        self.scheduler.count(start, cost - self.rig.saving(len(places)), variant.model)
        return [x if self.in_view(x.head) else x._replace(logit=IMPOSSIBLE) for x in seen]

    def observe_again(self, seen: Observation, variant: Variant) -> Observation:
        start = self.scheduler.clock()
        twin = self.networks.observe_again(seen, variant)
        self.scheduler.count(start, self.scheduler.costs[variant], variant.model)
        return twin

    def picture_shift(self, motion: CameraMotion) -> Point | None:
        """Since the last frame, if that can be told."""
        start, costs = self.scheduler.clock(), self.rig.costs
        thumbnails = motion.look(self.image)
        shift = picture_shift(*thumbnails, self.image) if thumbnails else (0.0, 0.0)
        self.scheduler.count(start, costs.thumbnail + bool(thumbnails) * costs.correlation, PICTURE)
        return shift

    def found_again(
        self, seen: Observation, head: Square, reach: float, others: float
    ) -> Point | None:
        """How far from `head` an earlier crop's head is, if that leaves time for `others`."""
        place = self.networks.crop_place(seen).shifted(head.x - seen.head.x, head.y - seen.head.y)
        cost = self.rig.costs.match * search_side(place, reach) ** 2
        if not self.scheduler.fits(cost + others):
            return None
        start = self.scheduler.clock()
        offset = found_again(self.image, seen.crop, place, reach)
        self.scheduler.count(start, cost, PICTURE)
        return offset

    def colours(self, head: Square) -> Floats:
        if head not in self._colours:
            self._colours[head] = colours(self.image, head)
        return self._colours[head]

    def detect(self, tile: Tile, threshold: float | None = None) -> list[Detection]:
        start = self.scheduler.clock()
        found = self.rig.detector.detect(self.image, tile, threshold)
        self.scheduler.count(start, self.rig.costs.tile(tile.shape, tile.scale), DETECTOR)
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
