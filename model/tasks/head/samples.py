"""Augmented crops for the head network, with what it should answer."""

from random import Random

import cv2
import numpy as np

from cbof.model.data.augment import degraded, log_uniform, misplaced
from cbof.model.data.store import SceneSets
from cbof.model.tasks.crops.sample import Sample
from cbof.model.tasks.head.store import HeadStore
from cbof.runtime.crop import Preprocessing, resample
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.images import Floats, Image

PREPROCESSING = Preprocessing("standardise", view=2.1, drop=0.3)
_SMALLEST_HEAD = 9  # pixels
_DISTANT_SHARE = 0.35
_MOTTLE = cv2.GaussianBlur(
    np.random.default_rng(0).integers(0, 256, (512, 512), np.uint8), (0, 0), 1.2
)


class Sampler:
    """Cut-outs are laid on parts of `scenes` or, without any, on mottled grey."""

    def __init__(self, scenes: SceneSets | None) -> None:
        self._scenes = scenes

    def posed(self, heads: HeadStore, index: int, resolution: int, random: Random) -> Sample:
        label = heads.heads[index]
        sample = self.head(
            heads.images[index], heads.squares[index], label.rotation, resolution, random
        )
        return sample._replace(uncertainty=label.uncertainty)

    def head(
        self, image: Image, square: Square, pose: Quaternion | None, resolution: int, random: Random
    ) -> Sample:
        turn = random.choices((0.0, random.gauss(0, 11), random.uniform(-60, 60)), (9, 10, 1))[0]
        right, down, log_scale = _box_error(random)
        seen = misplaced(square, (right, down, log_scale), turn)
        grey = self.cut(image, seen, resolution, random, turn)
        if pose is not None:
            pose = rotation.multiply(rotation.from_angles(0, 0, turn), pose)
        if random.random() < 0.5:
            grey, right, pose = cv2.flip(grey, 1), -right, pose and rotation.mirrored(pose)
        return Sample(self._as_filmed(grey, random), True, (right, down, log_scale), pose)

    def non_head(
        self, image: Image, square: Square, resolution: int, random: Random, turn: float = 0.0
    ) -> Sample:
        grey = self.cut(image, square, resolution, random, turn)
        grey = cv2.flip(grey, 1) if random.random() < 0.5 else grey
        return Sample(self._as_filmed(grey, random), False)

    def cut(
        self, image: Image, square: Square, resolution: int, random: Random, turn: float = 0.0
    ) -> Image:
        if image.ndim == 2:
            return PREPROCESSING.cut(image, square, resolution, turn)
        step, size = square.side * PREPROCESSING.view / resolution, (resolution, resolution)
        centre = PREPROCESSING.centre(square, turn)
        grey, opacity = cv2.split(
            resample(image, centre, step, size, turn, cv2.BORDER_REPLICATE, np.asarray)
        )
        behind = cv2.multiply(
            self._backdrop(resolution, random), cv2.bitwise_not(opacity), scale=1 / 255
        )
        return cv2.add(grey, behind)

    def _backdrop(self, side: int, random: Random) -> Image:
        image = _MOTTLE
        if self._scenes:
            store, index = self._scenes.some_photo(random)
            image = store.images[index]
        height, width = image.shape
        span = min(side * log_uniform(random, 0.5, 3), height, width)
        centre = (
            random.uniform(span / 2, width - span / 2),
            random.uniform(span / 2, height - span / 2),
        )
        part = resample(image, centre, span / side, (side, side))
        if self._scenes and random.random() < 0.7:
            return part
        return cv2.convertScaleAbs(part, alpha=random.uniform(0, 0.7), beta=random.uniform(0, 150))

    def _as_filmed(self, grey: Image, random: Random) -> Floats:
        """A distant head takes its blur and noise at its own few pixels, and is then enlarged."""
        side = len(grey)
        if random.random() < 0.12:  # something in front, most often of the shoulders
            height, width = (round(side * random.uniform(0.15, 0.45)) for _ in range(2))
            top = max(random.randint(0, side - height) for _ in range(2))
            left, cover = random.randint(0, side - width), self._backdrop(side, random)
            grey[top : top + height, left : left + width] = cover[:height, :width]
        if random.random() < _DISTANT_SHARE:
            pixels = round(log_uniform(random, _SMALLEST_HEAD * PREPROCESSING.view, side))
            grey = cv2.resize(grey, (pixels, pixels), interpolation=cv2.INTER_AREA)
        if random.random() < 0.1:  # sunlit skin and white clothes burn out
            grey = cv2.convertScaleAbs(grey, alpha=random.uniform(1.2, 2.2))
        grey = cv2.resize(degraded(grey, random, len(grey) / 56), (side, side))
        if random.random() < 0.12:  # the black beyond the frame's edges, up to the head itself
            for quarter, reach in enumerate((0.24, 0.3, 0.42, 0.3)):
                if random.random() < 0.35:
                    np.rot90(grey, quarter)[: round(side * random.uniform(0, reach))] = 0
        return PREPROCESSING.to_input(grey)


def _box_error(random: Random) -> tuple[float, float, float]:
    """Where the head lies from the square that was cut: right, down and log scale."""
    if random.random() < 0.2:  # one that moved since the last frame, or another detector's box
        return random.uniform(-0.33, 0.33), random.uniform(-0.3, 0.3), random.uniform(-0.35, 0.35)
    return random.gauss(0, 0.055), random.gauss(0, 0.055), random.gauss(0, 0.08)
