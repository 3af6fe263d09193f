"""A classifier's or a regression's error on labelled photos, prepared as in flight."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cbof.model.data.faults import read_each
from cbof.model.data.items import Labelled
from cbof.model.data.layouts import read_data
from cbof.model.data.splits import to_test
from cbof.model.tasks.photo.task import truths
from cbof.model.tasks.pose.evaluation import Infer
from cbof.runtime.errors import CbofError, first_line
from cbof.runtime.inference.metadata import Metadata


def photos_to_test(data: Path, metadata: Metadata) -> tuple[list[Labelled], str]:
    """The photos, and a few words on which they are."""
    return to_test(known_photos(data, metadata))


def known_photos(data: Path, metadata: Metadata) -> Sequence[Labelled]:
    """All the photos, whose classes or targets must be the model's."""
    names = metadata.class_names
    if metadata.task == "regression":
        return read_data(data, targets=names).photos
    photos = read_data(data, "classification").photos
    if unknown := sorted({photo.label for photo in photos}.difference(names)):
        raise CbofError(f"{data} has a class that the model does not: {unknown[0]!r}")
    return photos


def evaluate_photos(
    network: Infer,
    metadata: Metadata,
    photos: Sequence[Labelled],
    resolutions: Sequence[int],
) -> list[dict[str, float]]:
    """For each resolution: the percentage wrong, or each target's mean absolute error."""
    prepare, names = metadata.preprocessing, metadata.class_names
    regression, answers = metadata.task == "regression", []
    for image in read_each(Labelled.picture, photos):
        for side in resolutions:
            try:
                answer = network(prepare.batch_of_one(image, side))[0]
            except Exception as error:  # onnxruntime's exceptions share no narrower base
                raise CbofError(f"the model cannot take {side} px: {first_line(error)}") from error
            answers.append(answer if regression else answer.argmax())
    true, rows = truths(photos, names).numpy(), []
    for index, side in enumerate(resolutions):
        given = np.array(answers[index :: len(resolutions)])
        if regression:
            errors = np.abs(given - true).mean(0)
            row = {"error": float(errors.mean())}
            row |= {f"{name} error": x for name, x in zip(names, errors.tolist(), strict=True)}
        else:
            wrong = 100.0 * (given != true)
            by_class = np.mean([wrong[true == number].mean() for number in np.unique(true)])
            row = {"error": float(wrong.mean()), "mean class error": float(by_class)}
        rows.append({"resolution": side, "photos": len(photos), **row})
    return rows
