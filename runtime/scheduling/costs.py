"""What each step of a frame costs on this device."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from cbof.runtime.crop import samples_per_side
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Image
from cbof.runtime.inference.detector import Detector
from cbof.runtime.inference.estimator import Sighting
from cbof.runtime.inference.metadata import Rung
from cbof.runtime.tracking.search import TILE_SHAPES, Shape, Tile

Clock = Callable[[], float]  # seconds
Name = TypeVar("Name")

_ROUNDS = 5
_FACE = Square(320.0, 180.0, 120.0)
_COARSE_STEP = 6.0


class Estimator(Protocol):
    ladder: tuple[Rung, ...]

    def look(self, image: Image, squares: Sequence[Square], resolution: int) -> list[Sighting]: ...


@dataclass(frozen=True)
class Costs:
    """Seconds, at the speed that the device had when they were timed."""

    looks: dict[int, float]  # by resolution: crop, network and decoding
    tiles: dict[Shape, float]  # at one sample a pixel
    extra_sample: float

    def tile(self, shape: Shape, step: float) -> float:
        extra_samples = (samples_per_side(step) ** 2 - 1) * shape[0] * shape[1]
        return self.tiles[shape] + extra_samples * self.extra_sample

    @property
    def smallest_tile(self) -> float:
        return self.tile(TILE_SHAPES[0], _COARSE_STEP)


def quickest_times(
    steps: Mapping[Name, Callable[[], object]], clock: Clock, rounds: int = _ROUNDS
) -> dict[Name, float]:
    """Warm and time every step. They take turns, so that caches are as cold as in flight."""
    seconds = dict.fromkeys(steps, math.inf)
    for _ in range(1 + rounds):
        for name, step in steps.items():
            start = clock()
            step()
            seconds[name] = min(seconds[name], clock() - start)  # interruptions only ever add
    return seconds


def measure_costs(estimator: Estimator, detector: Detector, clock: Clock) -> Costs:
    image = np.full((720, 1280, 3), 110, np.uint8)
    middling = TILE_SHAPES[2]
    steps: dict[object, Callable[[], object]] = {
        rung.resolution: partial(estimator.look, image, [_FACE], rung.resolution)
        for rung in estimator.ladder
    }
    steps |= {
        shape: partial(detector.detect, image, Tile(0, 0, shape, 1.5)) for shape in TILE_SHAPES
    }
    steps["coarse"] = partial(detector.detect, image, Tile(0, 0, middling, _COARSE_STEP))
    seconds = quickest_times(steps, clock)
    looks = {rung.resolution: seconds[rung.resolution] for rung in estimator.ladder}
    extra_samples = (samples_per_side(_COARSE_STEP) ** 2 - 1) * middling[0] * middling[1]
    return Costs(
        # Noise must not make a small resolution look dearer than a large one.
        {side: min(looks[r] * (side / r) ** 0.2 for r in looks if r >= side) for side in looks},
        {shape: seconds[shape] for shape in TILE_SHAPES},
        max(seconds["coarse"] - seconds[middling], 0.0) / extra_samples,
    )
