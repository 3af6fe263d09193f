"""From a user's folders to a training task."""

import hashlib
import zlib
from collections.abc import Sequence
from pathlib import Path

from cbof.model.data.faces import PosedFace, Scene
from cbof.model.data.labels_csv import find_labels, read_labels
from cbof.model.data.store import FaceStore, SceneStore
from cbof.model.data.wider import read_wider
from cbof.model.detector_task import DetectorTask
from cbof.model.false_alarms import false_alarms
from cbof.model.pose_task import PoseTask
from cbof.runtime.detector import open_detector
from cbof.runtime.errors import CbofError

_HELD_OUT = 20  # one photo in this many validates, where the data names no split


def pose_task(
    data: Path,
    scenes: Path | None,
    resolutions: Sequence[int],
    batch: int,
    seed: int,
    detector: str | None = None,
    also: Sequence[Path] = (),
) -> tuple[PoseTask, str]:
    """The task, and a checksum of its labels."""
    if detector and not scenes:
        raise CbofError("--detector needs --scenes, in which to find its false alarms")
    finder = open_detector(detector, 1, "onnxruntime") if detector else None
    train, val = split_faces(data)
    train += [face for more in also for face in read_labels(more)]
    photos = split_scenes(scenes)[0] if scenes else []
    store = SceneStore(photos) if photos else None
    alarms = false_alarms(finder, store) if finder and store else []
    task = PoseTask(FaceStore(train), FaceStore(val), store, resolutions, batch, seed, alarms)
    return task, _checksum(train + val, photos)


def detector_task(data: Path, portraits: Path | None, batch: int) -> tuple[DetectorTask, str]:
    train, val = split_scenes(data)
    faces = split_faces(portraits)[0] if portraits else []
    task = DetectorTask(
        SceneStore(train), SceneStore(val), FaceStore(faces) if faces else None, batch
    )
    return task, _checksum(faces, train + val)


def split_faces(data: Path) -> tuple[list[PosedFace], list[PosedFace]]:
    """Training and validation faces. Rows marked `test` are in neither."""
    labels = find_labels(data)
    if labels is None:
        raise CbofError(f"{data} holds no CSV of labels (columns: file, yaw, pitch, roll)")
    faces = read_labels(labels)
    train = [face for face in faces if face.split in ("train", "")]
    val = [face for face in faces if face.split == "val"]
    if not val:
        held_out = _held_out([face.photo for face in train])
        val = [face for face in train if face.photo in held_out]
        train = [face for face in train if face.photo not in held_out]
    if not train:
        raise CbofError(f"{labels} needs a photo to train on and another to validate on")
    return train, val


def split_scenes(data: Path) -> tuple[list[Scene], list[Scene]]:
    """Both parts come from WIDER FACE's training photos, which leaves its own `val` for testing."""
    scenes = read_wider(data)
    if len(scenes) < 2:
        raise CbofError(f"{data} needs a photo to train on and another to validate on")
    held_out = _held_out([scene.photo for scene in scenes])
    return (
        [scene for scene in scenes if scene.photo not in held_out],
        [scene for scene in scenes if scene.photo in held_out],
    )


def _held_out(photos: list[Path]) -> set[Path]:
    """Chosen by name, so that neither the seed nor the order of the rows changes the split."""
    shuffled = sorted(set(photos), key=lambda photo: (zlib.crc32(photo.name.encode()), photo))
    return set(shuffled[::_HELD_OUT])


def _checksum(faces: list[PosedFace], scenes: list[Scene]) -> str:
    labels = [(face.photo.name, face.angles, face.square) for face in faces]
    names = [scene.photo.name for scene in scenes]
    return hashlib.sha256(repr((labels, names)).encode()).hexdigest()[:12]
