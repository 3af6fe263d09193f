"""What a face or head model must learn to refuse: places in scenes, and a detector's mistakes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cbof.model.data.items import Scene
from cbof.model.data.layouts import read_data
from cbof.model.data.splits import train_and_val
from cbof.model.data.store import Place, SceneSets, is_marked
from cbof.model.tasks.crops.config import CropConfig
from cbof.runtime.errors import CbofError
from cbof.runtime.geometry.head_shape import face_of
from cbof.runtime.geometry.rotation import IDENTITY
from cbof.runtime.images import Image
from cbof.runtime.inference.detector import Detector, open_detector
from cbof.runtime.tracking.search.pyramid import whole_sweep


class Negatives:
    """`--scenes`, and `--detector`'s false alarms in them."""

    def __init__(self, config: CropConfig, of_heads: bool) -> None:
        self._finder = open_detector(config.detector, 1, "onnxruntime") if config.detector else None
        self._sets = {path: training_scenes(path) for path in config.scenes or ()}
        self._of_heads = of_heads
        self.scenes = [scene for scenes in self._sets.values() for scene in scenes]
        for path, scenes in self._sets.items():
            if any(scene.squares and scene.of_heads != of_heads for scene in scenes):
                wanted = "heads, in head_x0 to head_y1" if of_heads else "faces, in x0 to y1"
                raise CbofError(f"--scenes {path} must mark {wanted}")

    def decoded(self, smallest: float) -> tuple[SceneSets | None, list[Place]]:
        if not self._sets:
            return None, []
        sets = SceneSets(list(self._sets.values()), smallest)
        return sets, _false_alarms(self._finder, sets, self._of_heads) if self._finder else []


def training_scenes(data: Path) -> list[Scene]:
    """Those that a detector would train on, which leaves the rest to validate both networks."""
    return train_and_val(read_data(data, "detector").scenes, data)[0]


def _false_alarms(detector: Detector, sets: SceneSets, of_heads: bool) -> list[Place]:
    """Each with its photo, as a head's square if the scenes mark heads, and else as a face's."""
    alarms = []
    for image, marked in _photos(sets):
        for tile in whole_sweep(image.shape[1], image.shape[0], detector.coverage):
            found = (
                x if of_heads else face_of(x, IDENTITY) for x, _ in detector.detect(image, tile)
            )
            alarms += [(image, x) for x in found if not is_marked(x, marked)]
    return alarms


def _photos(sets: SceneSets) -> Iterator[tuple[Image, NDArray[np.float64]]]:
    """A photo of nobody is a new one each time that it is turned."""
    for scenes in sets.stores:
        for index, marked in enumerate(scenes.squares):
            for turns in range(1 if len(marked) else 4):
                yield np.ascontiguousarray(np.rot90(scenes.images[index], turns)), marked
