"""What a detector finds that is not there: what the network after it must learn to refuse."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cbof.model.data.store import SceneSets
from cbof.model.tasks.pose.samples import is_on_a_face
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.head_shape import face_of
from cbof.runtime.geometry.rotation import IDENTITY
from cbof.runtime.images import Image
from cbof.runtime.inference.detector import Detector
from cbof.runtime.tracking.search import whole_sweep


def false_alarms(detector: Detector, sets: SceneSets, of_heads: bool) -> list[tuple[Image, Square]]:
    """Each with its photo, as a head's square if the scenes mark heads, and else as a face's."""
    alarms = []
    for image, marked in _photos(sets):
        for tile in whole_sweep(image.shape[1], image.shape[0], detector.coverage):
            found = (
                x if of_heads else face_of(x, IDENTITY) for x, _ in detector.detect(image, tile)
            )
            alarms += [(image, x) for x in found if not is_on_a_face(x, marked)]
    return alarms


def _photos(sets: SceneSets) -> Iterator[tuple[Image, NDArray[np.float64]]]:
    """A photo of nobody is a new one each time that it is turned."""
    for scenes in sets.stores:
        for index, marked in enumerate(scenes.squares):
            for turns in range(1 if len(marked) else 4):
                yield np.ascontiguousarray(np.rot90(scenes.images[index], turns)), marked
