"""Contestants' errors on the user's data."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cbof.benchmarks.support.contestants import Contestant
from cbof.model.data.metrics import angle_errors
from cbof.model.tasks.photo.evaluation import evaluate_photos, photos_to_test
from cbof.model.tasks.pose.evaluation import faces_to_test
from cbof.runtime.images import read_photo
from cbof.runtime.inference.metadata import PHOTO_TASKS


def errors(contestants: Sequence[Contestant], data: Path) -> list[float | None]:
    """In the units of `cbof eval`. None for a network whose answers we cannot read."""
    found: list[float | None] = [None] * len(contestants)
    for index, x in enumerate(contestants):
        if x.metadata and x.metadata.task in PHOTO_TASKS:
            photos, _ = photos_to_test(data, x.metadata)
            found[index] = evaluate_photos(x.network, x.metadata, photos, [x.resolution])[0][
                "error"
            ]
    if posers := {index: x.angles for index, x in enumerate(contestants) if x.angles}:
        misses = []
        for face in faces_to_test(data)[0]:
            image = read_photo(face.photo)
            box = face.square_in(*image.shape[:2]).box
            answers = [angles(image, box) for angles in posers.values()]
            misses.append(angle_errors(answers, face.angles).mean(1))
        for index, error in zip(posers, np.mean(misses, 0).tolist(), strict=True):
            found[index] = error
    return found
