"""A pose model's error on labelled faces, through the same crop as in flight."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from cbof.model.data.items import PosedFace
from cbof.model.data.layouts import read_data
from cbof.model.data.metrics import angle_errors
from cbof.model.data.published.fitted_faces import ANGLE_LIMIT
from cbof.model.data.splits import to_test
from cbof.model.training.checkpoint import BEST, Checkpoint
from cbof.runtime.geometry import rotation
from cbof.runtime.images import Floats, read_photo
from cbof.runtime.inference.metadata import Metadata
from cbof.runtime.inference.model_file import Model, is_bundled

Infer = Callable[[Floats], Floats]
_YAW_BANDS = (0, 30, 60, 180)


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


def open_network(model: str) -> tuple[Infer, Metadata]:
    """A bundled name, an ONNX file, a checkpoint or a run's folder."""
    path = Path(model)
    if is_bundled(model) or (path.suffix.lower() != ".safetensors" and not (path / BEST).exists()):
        opened = Model(model, backend="onnxruntime")
        return opened.run, opened.metadata
    checkpoint = Checkpoint.load(path)
    network = checkpoint.network.requires_grad_(False)
    return lambda batch: network(torch.from_numpy(batch)).numpy(), checkpoint.metadata


def faces_to_test(
    data: Path, angles: rotation.AngleOrder | None = None
) -> tuple[list[PosedFace], str]:
    """The faces, and a few words on which they are."""
    dataset = read_data(data, "pose", (), angles)
    if dataset.layout != "AFLW2000":
        return to_test(dataset.faces)
    faces = [face for face in dataset.faces if max(map(abs, face.angles)) <= ANGLE_LIMIT]
    left_out = len(dataset.faces) - len(faces)
    return faces, f"leaving out {left_out} with an angle past ±{ANGLE_LIMIT:g}°"


def evaluate(
    network: Infer,
    metadata: Metadata,
    faces: Sequence[PosedFace],
    resolutions: Sequence[int],
) -> list[Errors]:
    """For each resolution, a row for all faces and one for each band of yaw that has any."""
    preprocessing = metadata.preprocessing
    errors = np.empty((len(resolutions), len(faces), 4))
    for column, face in enumerate(faces):
        image = read_photo(face.photo)
        square, true = face.square_in(*image.shape[:2]), rotation.from_angles(*face.angles)
        for row, resolution in enumerate(resolutions):
            crop = preprocessing.to_input(preprocessing.cut(image, square, resolution))
            pose = rotation.from_6d(network(crop[None, None])[0, :6].tolist())
            errors[row, column, :3] = angle_errors(rotation.to_angles(pose), face.angles)
            errors[row, column, 3] = rotation.degrees_between(pose, true)
    turn = angle_errors([face.angles[0] for face in faces], 0)
    bands = {"all": np.ones(len(faces), bool)}
    for low, high in pairwise(_YAW_BANDS):
        bands[f"{low}-{high}°" if high < 180 else f"{low}°+"] = (turn >= low) & (
            (turn < high) | (high == 180)
        )
    return [
        _summary(resolution, band, errors[row, members])
        for row, resolution in enumerate(resolutions)
        for band, members in bands.items()
        if members.any()
    ]


def _summary(resolution: int, band: str, errors: NDArray[np.float64]) -> Errors:
    yaw, pitch, roll, turn = errors.mean(0).tolist()
    return Errors(resolution, band, len(errors), yaw, pitch, roll, (yaw + pitch + roll) / 3, turn)
