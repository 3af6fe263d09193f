"""Have opentrack's network label more faces, as a CSV that `cbof train` reads."""

import csv
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer

from cbof.benchmarks.labelling.agreement import agreed_mean
from cbof.benchmarks.support.peers import OpenTrack
from cbof.model.data.published.wider import is_wider
from cbof.model.tasks.crops.negatives import training_scenes
from cbof.runtime.files import atomic_path
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.images import Image, read_photo, to_grey

_SMALLEST_FACE = 32
_MOST_DISAGREEMENT = 6.0  # degrees, between any one view and the mean
_VIEWS = ((False, 0.05), (True, 0.05), (False, -0.05), (True, -0.05))  # mirrored, log scale


def label(teacher: OpenTrack, image: Image, face: Square) -> tuple[Quaternion, Square] | None:
    """The mean over several views; None where they disagree."""
    found = teacher.infer(image, face)[1]
    if found.iou(face) < 0.4:
        return None
    views = [teacher.infer(image, found.moved(0, 0, scale), mirror) for mirror, scale in _VIEWS]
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
    opentrack: Path,
    data: Annotated[Path, typer.Argument(help="WIDER FACE, or a folder of close-up portraits.")],
    out: Path,
    every: Annotated[int, typer.Option(min=1, help="Take one portrait in this many.")] = 1,
) -> None:
    cv2.setNumThreads(1)
    teacher, seen, kept = OpenTrack(opentrack), 0, 0
    with atomic_path(out) as draft, draft.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["file", "yaw", "pitch", "roll", "x0", "y0", "x1", "y1"])
        for photo, image, face in _faces(data, every):
            seen += 1
            answer = label(teacher, image, face)
            if answer and 0 < answer[1].x < image.shape[1] and 0 < answer[1].y < len(image):
                kept += 1
                numbers = (*rotation.to_angles(answer[0]), *answer[1].box)
                table.writerow([os.path.relpath(photo, out.parent), *np.round(numbers, 2)])
    print(f"Labelled {kept} of {seen} faces in {out}")


if __name__ == "__main__":
    typer.run(main)
