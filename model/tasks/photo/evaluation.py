"""A classifier's or a regression's error on labelled photos, prepared as in flight."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbof.model.data.checksum import checksum
from cbof.model.data.faults import read_each
from cbof.model.data.items import Labelled
from cbof.model.data.layouts import read_data
from cbof.model.data.metrics import balanced, photo_errors, photo_rung
from cbof.model.data.splits import to_test, train_and_val
from cbof.model.tasks.photo.review import by_class, write_review
from cbof.model.tasks.photo.task import truths
from cbof.model.tasks.testing import Calibration, Infer, Report, some
from cbof.runtime.errors import CbofError, first_line
from cbof.runtime.geometry.rotation import AngleOrder
from cbof.runtime.inference.metadata import Metadata, Rung


def photos_to_test(data: Path, metadata: Metadata) -> tuple[list[Labelled], str]:
    """The photos, and a few words on which they are."""
    return to_test(known_photos(data, metadata), metadata.validation)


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
    infer: Infer, metadata: Metadata, photos: Sequence[Labelled], resolutions: Sequence[int]
) -> list[dict[str, Any]]:
    """For each resolution: the percentage wrong, or each target's mean absolute error."""
    return _rows(metadata, photos, _answers(infer, metadata, photos, resolutions))


def _rows(
    metadata: Metadata, photos: Sequence[Labelled], answers: dict[int, NDArray[np.float32]]
) -> list[dict[str, Any]]:
    names, rows = metadata.class_names, []
    true = truths(photos, names).numpy()
    for side, given in answers.items():
        errors = photo_errors(given, true)
        row: dict[str, Any] = {
            "resolution": side,
            "photos": len(photos),
            "error": float(errors.mean()),
        }
        if metadata.task == "regression":
            each = np.abs(given - true).mean(0).tolist()
            row |= {f"{name} error": x for name, x in zip(names, each, strict=True)}
        else:
            row["mean class error"] = float(balanced(errors, true).mean())
            row["classes"] = by_class(names, true, given.argmax(1))
        rows.append(row)
    return rows


def report(
    infer: Infer, metadata: Metadata, data: Path, sizes: Sequence[int], angles: AngleOrder | None
) -> Report:
    photos, which = photos_to_test(data, metadata)
    unit = "percent" if metadata.task == "classification" else "the targets' units"
    about = f"{len(photos)} photos of {data}, {which}; errors are in {unit}"
    answers, names = _answers(infer, metadata, photos, sizes), metadata.class_names
    review = partial(
        write_review, names, photos, truths(photos, names).numpy(), answers[max(sizes)]
    )
    return Report(
        about,
        _rows(metadata, photos, answers),
        review if metadata.task == "classification" else None,
    )


def calibration(metadata: Metadata, data: Path, random: Random) -> Calibration:
    train, val = train_and_val(known_photos(data, metadata), data)
    prepare, sides = metadata.preprocessing, metadata.resolutions
    pictures = enumerate(read_each(Labelled.picture, some(train, random)))
    inputs = [prepare.batch_of_one(x, sides[index % len(sides)]) for index, x in pictures]

    def ladder(infer: Infer) -> list[Rung]:
        true, answers = truths(val, metadata.class_names), _answers(infer, metadata, val, sides)
        return [photo_rung(side, x, true) for side, x in answers.items()]

    return Calibration(inputs, ladder, checksum(val))


def _answers(
    infer: Infer, metadata: Metadata, photos: Sequence[Labelled], resolutions: Sequence[int]
) -> dict[int, NDArray[np.float32]]:
    shape = len(photos), len(metadata.class_names)
    answers = {side: np.empty(shape, np.float32) for side in resolutions}
    for index, image in enumerate(read_each(Labelled.picture, photos)):
        for side, rows in answers.items():
            try:
                rows[index] = infer(metadata.preprocessing.batch_of_one(image, side))[0]
            except Exception as error:  # onnxruntime's exceptions share no narrower base
                raise CbofError(f"the model cannot take {side} px: {first_line(error)}") from error
    return answers
