"""What a detector finds that is not there: what the network after it must learn to refuse."""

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
    for scenes in sets.stores:
        for index, marked in enumerate(scenes.squares):
            image = scenes.images[index]
            for tile in whole_sweep(image.shape[1], image.shape[0], detector.coverage):
                found = (
                    x if of_heads else face_of(x, IDENTITY) for x, _ in detector.detect(image, tile)
                )
                alarms += [(image, x) for x in found if not is_on_a_face(x, marked)]
    return alarms
