"""What each step of a frame costs on this device."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from cbof.runtime.crop import samples_per_side
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.rotation import IDENTITY
from cbof.runtime.inference.coverage import Shape, Tile
from cbof.runtime.inference.detector import Detector
from cbof.runtime.scheduling.costs import Clock, quickest_times, rising
from cbof.runtime.scheduling.ladder import Variant
from cbof.runtime.tracking.camera_motion import found_again, picture_shift, search_side, thumbnail
from cbof.runtime.tracking.networks import Networks

DETECTOR, PICTURE = "the detector", "the picture"  # as networks, beside the models' names

BATCH = 4
_MOST_SAVED = 0.3  # of a batch's time; more is noise in the timing
_ROUNDS = 4
_HEAD = Square(320.0, 180.0, 160.0)
_COARSE_SCALE = 6.0
_REACH = 100.0  # pixels, for timing the search for a crop


@dataclass(frozen=True)
class Costs:
    """Seconds, at the speed that the device had when they were timed."""

    variants: dict[Variant, float]  # crop, network and decoding
    tiles: dict[Shape, float]  # at one sample a pixel; the smallest first
    extra_sample: float
    thumbnail: float
    correlation: float  # of two thumbnails
    match: float  # for each pixel of the window in which a crop is looked for
    cold: dict[str, float]  # by network: the extra for its first step in a frame
    batch_saving: float | None  # of running `BATCH` heads at once; None where that is not done

    def tile(self, shape: Shape, scale: float) -> float:
        extra_samples = (samples_per_side(scale) ** 2 - 1) * shape[0] * shape[1]
        return (self.tiles.get(shape) or self._between(shape)) + extra_samples * self.extra_sample

    def _between(self, shape: Shape) -> float:
        """For a trimmed tile: on the line from the smallest to the largest."""
        (few, least), *_, (many, most) = (
            sorted((math.prod(x), y) for x, y in self.tiles.items()) * 2
        )
        return least + (most - least) * max(math.prod(shape) - few, 0) / (many - few or 1)

    @property
    def smallest_tile(self) -> float:
        return self.tile(next(iter(self.tiles)), _COARSE_SCALE)


def measure_costs(networks: Networks, detector: Detector, clock: Clock) -> Costs:
    image, shapes = np.full((720, 1280, 3), 110, np.uint8), detector.coverage.tile_shapes
    middling, small = shapes[len(shapes) // 2], thumbnail(image)
    by_network: dict[str, dict[object, Callable[[], object]]] = defaultdict(dict)
    for x in (x for ladder in networks.ladders for x in ladder.variants):
        by_network[x.model][x] = partial(networks.observe, image, [(_HEAD, IDENTITY)], x)
    cheapest = networks.ladders[-1].cheapest
    if networks.on_the_cpu:  # elsewhere, a batch is one more shape that could stall
        batch = partial(networks.observe, image, [(_HEAD, IDENTITY)] * BATCH, cheapest)
        by_network[cheapest.model]["batch"] = batch
    for shape in shapes:
        by_network[DETECTOR][shape] = partial(detector.detect, image, Tile(0, 0, shape, 1.5))
    coarse = Tile(0, 0, middling, _COARSE_SCALE)
    by_network[DETECTOR]["coarse"] = partial(detector.detect, image, coarse)
    by_network[PICTURE] = {
        "thumbnail": partial(thumbnail, image),
        "correlation": partial(picture_shift, small, small, image),
        "match": partial(found_again, image, image[:48, :48, 0], _HEAD, _REACH),
    }
    steps: dict[object, Callable[[], object]] = {}
    for network, own in by_network.items():  # its first step runs twice: cold, and then warm
        steps["cold", network] = next(iter(own.values()))
        steps |= own
    seconds = quickest_times(steps, clock, _ROUNDS)
    cold = {x: seconds["cold", x] - seconds[next(iter(own))] for x, own in by_network.items()}
    alone = BATCH * seconds[cheapest]
    saving = alone - seconds.get("batch", alone)
    extra_samples = (samples_per_side(_COARSE_SCALE) ** 2 - 1) * middling[0] * middling[1]
    return Costs(
        {x: cost for ladder in networks.ladders for x, cost in rising(ladder, seconds).items()},
        {shape: seconds[shape] for shape in shapes},
        max(seconds["coarse"] - seconds[middling], 0.0) / extra_samples,
        seconds["thumbnail"],
        seconds["correlation"],
        seconds["match"] / search_side(_HEAD, _REACH) ** 2,
        {network: max(extra, 0.0) for network, extra in cold.items()},
        min(max(saving, 0.0), _MOST_SAVED * alone) if "batch" in seconds else None,
    )
