"""Error on faces as a drone sees them: small, blurred, dark, compressed and loosely boxed."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random
from typing import Annotated

import cv2
import numpy as np
import typer

from cbof.benchmarks.papers.report import table
from cbof.benchmarks.support.contestants import Entry, open_contestants
from cbof.model.data.augment import streaked
from cbof.model.data.metrics import angle_errors
from cbof.model.tasks.pose.evaluation import faces_to_test
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Image, read_photo

View = tuple[Image, Square]
Condition = Callable[[Image, Square, Random], View]

_SIDES = (16, 20, 24, 32, 48, 64)
_TROUBLED_SIDE = 32


def at_size(side: int, image: Image, face: Square, random: Random) -> View:
    """The photo as taken from so far that the face is `side` pixels."""
    scale = side / face.side
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return small, Square(face.x * scale, face.y * scale, side)


def blurred(image: Image, face: Square, random: Random) -> View:
    return streaked(image, face.side / 8, random.uniform(0, 180)), face


def dark(image: Image, face: Square, random: Random) -> View:
    noise = np.random.default_rng(random.getrandbits(32)).normal(0, 3, image.shape)
    return np.clip(image / 6 + noise, 0, 255).round().astype(np.uint8), face


def compressed(image: Image, face: Square, random: Random) -> View:
    _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 30])
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)), face


def loosely_boxed(image: Image, face: Square, random: Random) -> View:
    right, down, growth = (random.uniform(-0.15, 0.15) for _ in range(3))
    return image, face.moved(right, down, math.log1p(growth))


def _small_and(trouble: Condition, image: Image, face: Square, random: Random) -> View:
    return trouble(*at_size(_TROUBLED_SIDE, image, face, random), random)


CONDITIONS: dict[str, Condition] = {f"{side} px": partial(at_size, side) for side in _SIDES} | {
    name: partial(_small_and, trouble)
    for name, trouble in (
        ("Blur", blurred),
        ("Dark", dark),
        ("JPEG", compressed),
        ("Loose box", loosely_boxed),
    )
}


def main(
    data: Annotated[Path, typer.Argument(help="Faces with angles, as `cbof eval` reads them.")],
    models: Annotated[list[str], typer.Argument(help="Ours, and the peers' files.")],
    every: Annotated[int, typer.Option(min=1, help="Take one face in this many.")] = 1,
) -> None:
    cv2.setNumThreads(1)
    posers = {
        f"{Path(model).stem}, {x.resolution}": x.angles
        for model in models
        for x in open_contestants(Entry(model, "onnxruntime", 1), ())
        if x.angles
    }
    faces, errors = faces_to_test(data)[0][::every], np.zeros((len(CONDITIONS), len(posers)))
    for index, face in enumerate(faces):
        photo = read_photo(face.photo)
        for row, condition in zip(errors, CONDITIONS.values(), strict=True):
            image, square = condition(photo, face.square_in(*photo.shape[:2]), Random(index))
            answers = [angles(image, square.box) for angles in posers.values()]
            row += angle_errors(answers, face.angles).mean(1) / len(faces)
    rows = [[name, *(f"{x:.2f}" for x in row)] for name, row in zip(posers, errors.T, strict=True)]
    title = f"Mean error on {len(faces)} faces, in degrees; the last four at {_TROUBLED_SIDE} px"
    print(table(title, ["Model, input", *CONDITIONS], rows))


if __name__ == "__main__":
    typer.run(main)
