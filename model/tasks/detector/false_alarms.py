"""What a detector takes for faces: the non-faces that the pose network must learn to refuse."""

from cbof.model.data.store import SceneStore
from cbof.model.tasks.pose.samples import is_on_a_face
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.inference.detector import Detector
from cbof.runtime.tracking.search import whole_sweep

_FINEST_STEP = 1.25


def false_alarms(detector: Detector, scenes: SceneStore) -> list[tuple[int, Square]]:
    """Each with its photo's index."""
    alarms = []
    for index in range(len(scenes)):
        image, faces = scenes.images[index], scenes.squares[index]
        for tile in whole_sweep(image.shape[1], image.shape[0], _FINEST_STEP):
            found = detector.detect(image, tile)
            alarms += [(index, square) for square, _ in found if not is_on_a_face(square, faces)]
    return alarms
