"""Three ways to validate a face model, and how well each foretells the order on a test set.

The training labels come from teachers, so a network can near them without nearing the truth.
AFLW's own landmarks and exactly labelled renders owe nothing to any teacher.
"""

import csv
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from random import Random
from typing import Annotated

import cv2
import numpy as np
import typer
from numpy.typing import NDArray

from cbof.benchmarks.papers.report import table
from cbof.benchmarks.support.contestants import Entry, open_contestants
from cbof.model.data.items import PosedFace
from cbof.model.data.layouts import read_data
from cbof.model.data.metrics import angle_errors
from cbof.model.data.splits import train_and_val
from cbof.model.synthetic.backdrops import in_front_of, random_ground
from cbof.model.tasks.pose.evaluation import faces_to_test
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Box
from cbof.runtime.geometry.head_shape import face_of, facing
from cbof.runtime.geometry.rotation import Vector
from cbof.runtime.images import Image, read_photo
from cbof.runtime.photo_files import read_layers

Array = NDArray[np.float64]
Case = tuple[Image, Box, Vector]
Poser = Callable[[Image, Box], Vector]

_FEWEST_POINTS, _MOST_TILT = 8, 45
_LEAST_FACING = 0.1  # the cosine of 84°


def projection(angles: Sequence[float]) -> Array:
    """From the head's axes to the picture's two."""
    yaw, pitch, roll = angles
    return np.array(rotation.to_matrix(rotation.from_angles(yaw, pitch, roll)), float)[:2]


def placed(shape: Array, angles: Sequence[float], points: Array) -> tuple[float, Array]:
    """The scale and shift that best lay the turned shape on the points that are not NaN."""
    seen = ~np.isnan(points[:, 0])
    turned, marked = shape[seen] @ projection(angles).T, points[seen]
    centred = turned - turned.mean(0)
    scale = float((centred * marked).sum() / np.square(centred).sum())
    return scale, marked.mean(0) - scale * turned.mean(0)


def misfit(shape: Array, angles: Sequence[float], points: Array) -> float:
    """The mean pixels from the points to the shape, once it is turned by `angles`."""
    scale, shift = placed(shape, angles, points)
    misses = scale * shape @ projection(angles).T + shift - points
    return float(np.nanmean(np.linalg.norm(misses, axis=1)))


def mean_shape(angles: Sequence[Vector], points: Array) -> Array:
    """The rigid points in space that best explain every face's. The labels only set its axes."""
    views, seen = np.array([projection(x) for x in angles]), ~np.isnan(points[..., 0])
    level = points - np.nanmean(points, 1, keepdims=True)
    for _ in range(8):
        rays = np.einsum("nij,nki->kj", views, np.nan_to_num(level))
        shape = np.linalg.solve(np.einsum("nk,nij,nil->kjl", seen, views, views), rays[..., None])
        fits = [placed(shape[..., 0], *face) for face in zip(angles, points, strict=True)]
        level = np.array(
            [(x - shift) / scale for x, (scale, shift) in zip(points, fits, strict=True)]
        )
    return np.asarray(shape[..., 0], float)


def _landmarks(aflw: Path) -> dict[Path, Array]:
    with (aflw / "landmarks.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))[1:]
    points = {
        aflw / name: np.array([x or "nan" for x in cells], float).reshape(-1, 2)
        for name, *cells in rows
    }
    return {photo: x for photo, x in points.items() if np.isfinite(x[:, 0]).sum() >= _FEWEST_POINTS}


def _photos(faces: Sequence[PosedFace]) -> Iterator[Case]:
    for face in faces:
        image = read_photo(face.photo)
        yield image, face.square_in(*image.shape[:2]).box, face.angles


def _rendered(renders: Path) -> Iterator[Case]:
    ground = random_ground(Random(0))
    for head in read_data(renders, "head").heads:
        _, pitch, roll = rotation.to_angles(head.rotation, "yaw-first")
        if facing(head.rotation) > _LEAST_FACING and max(abs(pitch), abs(roll)) < _MOST_TILT:
            person = cv2.cvtColor(read_layers(head.photo), cv2.COLOR_RGBA2mRGBA)
            image = in_front_of(person, cv2.resize(ground, person.shape[1::-1]))
            yield image, face_of(head.square, head.rotation).box, rotation.to_angles(head.rotation)


def _answers(posers: Sequence[Poser], cases: Iterator[Case]) -> tuple[Array, Array]:
    """Faces x posers x angles, and each poser's mean error."""
    rows = np.array([[true, *(x(image, box) for x in posers)] for image, box, true in cases])
    return rows[:, 1:], angle_errors(rows[:, 1:], rows[:, :1]).mean((0, 2))


def main(
    aflw: Annotated[Path, typer.Argument(help="With labels.csv and landmarks.csv.")],
    renders: Annotated[Path, typer.Argument(help="The heads of `cbof synth --size 320`.")],
    models: Annotated[list[str], typer.Argument(help="Ours, and the peers' files.")],
    test: Annotated[Path | None, typer.Option(help="Leave it out while choosing.")] = None,
) -> None:
    cv2.setNumThreads(1)
    contestants = [x for name in models for x in open_contestants(Entry(name, "auto", 1), ())]
    posers, marks = [x.angles for x in contestants if x.angles], _landmarks(aflw)
    train, val = (
        [face for face in part if face.photo in marks]
        for part in train_and_val(read_data(aflw, "pose").faces, aflw)
    )
    train = train[::8]
    shape = mean_shape([x.angles for x in train], np.array([marks[x.photo] for x in train]))
    answers, errors = _answers(posers, _photos(val))
    misfits = [
        [misfit(shape, angles, marks[face.photo]) for angles in row]
        for face, row in zip(val, answers.tolist(), strict=True)
    ]
    columns = {"Teachers' labels, °": errors, "Landmarks, px": np.mean(misfits, 0)}
    columns["Renders, °"] = _answers(posers, _rendered(renders))[1]
    if test:
        columns["Test, °"] = truth = _answers(posers, _photos(faces_to_test(test)[0]))[1]
    names = [f"{x.path.stem}, {x.resolution}" for x in contestants if x.angles]
    rows = [[x, *(f"{y[at]:.3f}" for y in columns.values())] for at, x in enumerate(names)]
    if test:
        pairs = list(combinations(range(len(posers)), 2))
        right = (
            sum((x[a] < x[b]) == (truth[a] < truth[b]) for a, b in pairs) for x in columns.values()
        )
        rows.append([f"Of {len(pairs)} pairs, in the test's order", *map(str, right)])
    print(table("Mean errors", ["Model, input", *columns], rows))


if __name__ == "__main__":
    typer.run(main)
