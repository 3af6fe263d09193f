"""A pose model's error on labelled faces, through the same crop as in flight."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from random import Random

import numpy as np
from numpy.typing import NDArray

from cbof.model.data.checksum import checksum
from cbof.model.data.items import PosedFace
from cbof.model.data.layouts import read_data
from cbof.model.data.metrics import angle_errors, paired_ladder
from cbof.model.data.published.fitted_faces import ANGLE_LIMIT
from cbof.model.data.splits import to_test, train_and_val
from cbof.model.data.store import FaceStore, Place
from cbof.model.tasks.crops.review import write_worst
from cbof.model.tasks.pose.samples import posed_face
from cbof.model.tasks.testing import Calibration, Infer, Report, some
from cbof.runtime.crop import Preprocessing
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.rotation import AngleOrder, Vector
from cbof.runtime.images import read_photo
from cbof.runtime.inference import pose_row
from cbof.runtime.inference.metadata import Metadata, Rung

_YAW_BANDS = (0, 30, 60, 180)
_BATCH = 100


@dataclass(frozen=True)
class Errors:
    """Mean absolute degrees. `rotation` is the angle between the true and estimated poses."""

    resolution: int
    band: str  # of the true yaw's size
    faces: int
    yaw: float
    pitch: float
    roll: float
    mean: float
    rotation: float


def face_errors(
    infer: Infer,
    prepare: Preprocessing,
    faces: Iterable[tuple[Place, Vector]],
    resolutions: Sequence[int],
) -> NDArray[np.float64]:
    """Resolutions x faces x the errors in yaw, pitch, roll and rotation, and then the answer."""
    errors: list[list[list[float]]] = [[] for _ in resolutions]
    cut = (
        ([prepare.to_input(prepare.cut(*place, side)) for side in resolutions], true)
        for place, true in faces
    )
    while part := list(islice(cut, _BATCH)):
        for rung, found in enumerate(errors):
            rows = infer(np.stack([crops[rung] for crops, _ in part])[:, None]).tolist()
            for row, (_, true) in zip(rows, part, strict=True):
                pose = rotation.from_6d(row[pose_row.ROTATION])
                turn = rotation.degrees_between(pose, rotation.from_angles(*true))
                found.append([*angle_errors(rotation.to_angles(pose), true).tolist(), turn, *pose])
    return np.array(errors)


def measure_ladder(
    infer: Infer, prepare: Preprocessing, store: FaceStore, resolutions: Sequence[int]
) -> tuple[Rung, ...]:
    places = ((store.images[index], square) for index, square in enumerate(store.squares))
    errors = face_errors(infer, prepare, zip(places, store.angles, strict=True), resolutions)
    return paired_ladder(resolutions, errors[..., :3].mean(2))


def faces_to_test(
    data: Path, angles: AngleOrder | None = None, validation: str | None = None
) -> tuple[list[PosedFace], str]:
    """The faces, and a few words on which they are."""
    dataset = read_data(data, "pose", (), angles)
    if dataset.layout != "AFLW2000":
        return to_test(dataset.faces, validation)
    faces = [face for face in dataset.faces if max(map(abs, face.angles)) <= ANGLE_LIMIT]
    left_out = len(dataset.faces) - len(faces)
    return faces, f"leaving out {left_out} with an angle past ±{ANGLE_LIMIT:g}°"


def evaluate(
    infer: Infer, metadata: Metadata, faces: Sequence[PosedFace], resolutions: Sequence[int]
) -> list[Errors]:
    """For each resolution, a row for all faces and one for each band of yaw that has any."""
    return _by_band(faces, resolutions, _in_photos(infer, metadata, faces, resolutions))


def _in_photos(
    infer: Infer, metadata: Metadata, faces: Sequence[PosedFace], resolutions: Sequence[int]
) -> NDArray[np.float64]:
    placed = ((_place(face), face.angles) for face in faces)
    return face_errors(infer, metadata.preprocessing, placed, resolutions)


def _by_band(
    faces: Sequence[PosedFace], resolutions: Sequence[int], errors: NDArray[np.float64]
) -> list[Errors]:
    turn = angle_errors([face.angles[0] for face in faces], 0)
    bands = {"all": np.ones(len(faces), bool)}
    for low, high in pairwise(_YAW_BANDS):
        name = f"{low}-{high}°" if high < 180 else f"{low}°+"
        bands[name] = (turn >= low) & ((turn < high) | (high == 180))
    return [
        _summary(resolution, band, errors[row, members, :4])
        for row, resolution in enumerate(resolutions)
        for band, members in bands.items()
        if members.any()
    ]


def report(
    infer: Infer, metadata: Metadata, data: Path, sizes: Sequence[int], angles: AngleOrder | None
) -> Report:
    faces, which = faces_to_test(data, angles, metadata.validation)
    errors = _in_photos(infer, metadata, faces, sizes)
    rows = _by_band(faces, sizes, errors)
    review = partial(write_worst, faces, errors[-1, :, 4:].tolist(), errors[-1, :, 3])
    return Report(f"{len(faces)} faces of {data}, {which}", list(map(asdict, rows)), review)


def calibration(metadata: Metadata, data: Path, random: Random) -> Calibration:
    train, val = train_and_val(read_data(data, "pose").faces, data)
    store, held_out, sides = FaceStore(some(train, random)), FaceStore(val), metadata.resolutions
    inputs = [
        posed_face(store, index, side, random).crop[None, None]
        for index in range(len(store))
        for side in sides
    ]
    prepare = metadata.preprocessing
    return Calibration(inputs, lambda x: measure_ladder(x, prepare, held_out, sides), checksum(val))


def _place(face: PosedFace) -> Place:
    image = read_photo(face.photo)
    return image, face.square_in(*image.shape[:2])


def _summary(resolution: int, band: str, errors: NDArray[np.float64]) -> Errors:
    yaw, pitch, roll, turn = errors.mean(0).tolist()
    return Errors(resolution, band, len(errors), yaw, pitch, roll, (yaw + pitch + roll) / 3, turn)
