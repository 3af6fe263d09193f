"""Have opentrack's network, or a face model of ours, label faces for `cbof train`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer

from cbof.benchmarks.support.peers import OpenTrack
from cbof.model.data.published.wider import is_wider
from cbof.model.tasks.crops.negatives import training_scenes
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.images import Image, read_photo, to_grey
from cbof.runtime.inference.estimator import PoseEstimator
from recipes.labelling.agreement import agreed_mean
from recipes.labelling.marks import LABELS, write_faces

_SMALLEST_FACE = 32
_MOST_DISAGREEMENT = 6.0  # degrees, between any one view and the mean
_VIEWS = ((False, 0.05), (True, 0.05), (False, -0.05), (True, -0.05))  # mirrored, log scale

# From a picture, a face in it and whether to mirror the view, to its rotation and a better square.
Teacher = Callable[[Image, Square, bool], tuple[Quaternion, Square]]


def _ours(model: Path) -> Teacher:
    """A large model runs on the mirror image by itself."""
    estimator = PoseEstimator(model)
    variant = min(estimator.variants.values(), key=lambda x: x.error)

    def infer(image: Image, face: Square, _: bool) -> tuple[Quaternion, Square]:
        seen = estimator.reader.read(image, face, variant)
        return seen.rotation, seen.face

    return infer


def label(teacher: Teacher, image: Image, face: Square) -> tuple[Quaternion, Square] | None:
    """The mean over several views; None where they disagree."""
    found = teacher(image, face, False)[1]
    if found.iou(face) < 0.4:
        return None
    views = [teacher(image, found.moved(0, 0, scale), mirror) for mirror, scale in _VIEWS]
    if not (mean := agreed_mean([pose for pose, _ in views], _MOST_DISAGREEMENT)):
        return None
    return mean, Square(*np.mean([square for _, square in views], 0).tolist())


def _faces(data: Path, every: int) -> Iterator[tuple[Path, Image, Square]]:
    if is_wider(data):
        for scene in training_scenes(data):
            image = to_grey(read_photo(scene.photo))
            for square, clear in zip(scene.squares, scene.clear, strict=True):
                if clear and square.side >= _SMALLEST_FACE:
                    yield scene.photo, image, square
        return
    for photo in sorted(data.rglob("*.jpg"))[::every]:
        image = to_grey(read_photo(photo))
        height, width = image.shape
        yield photo, image, Square(width / 2, height * 0.56, (height * width) ** 0.5 * 0.72)


def main(
    model: Annotated[Path, typer.Argument(help="opentrack's file, or with --ours a face model.")],
    data: Annotated[Path, typer.Argument(help="WIDER FACE, or a folder of close-up portraits.")],
    out: Annotated[Path, typer.Argument(help="The folder that gets labels.csv.")],
    every: Annotated[int, typer.Option(min=1, help="Take one portrait in this many.")] = 1,
    ours: bool = False,
) -> None:
    cv2.setNumThreads(1)
    teacher, seen, faces = _ours(model) if ours else OpenTrack(model).infer, 0, []
    for photo, image, face in _faces(data, every):
        seen += 1
        answer = label(teacher, image, face)
        if answer and 0 < answer[1].x < image.shape[1] and 0 < answer[1].y < len(image):
            faces.append((photo, "train", *answer))
    write_faces(out / LABELS, faces)
    print(f"Labelled {len(faces)} of {seen} faces in {out}")


if __name__ == "__main__":
    typer.run(main)
