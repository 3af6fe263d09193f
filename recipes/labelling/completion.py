"""Heads that a set leaves unmarked, which must not be taught as false alarms."""

from pathlib import Path

import numpy as np

from cbof.model.data.store import is_marked
from cbof.runtime.images import read_photo, to_grey
from cbof.runtime.inference.cells import non_maximum_suppression
from cbof.runtime.inference.detector import Detector
from cbof.runtime.inference.estimator import PoseEstimator
from cbof.runtime.tracking.search.pyramid import whole_sweep
from recipes.labelling.marks import Mark, Marks

_LEAST_SCORE, _LEAST_LOGIT, _RESOLUTION = 0.5, 2.0, 32


def unmarked(detector: Detector, student: PoseEstimator, marks: Marks) -> list[tuple[Path, Mark]]:
    """What both networks find beside the marks. None is clear until the teacher says so."""
    found = []
    variant = student.variants[min(student.resolutions, key=lambda x: abs(x - _RESOLUTION))]
    for photo, heads in marks.items():
        image, known = to_grey(read_photo(photo)), np.reshape([x.head for x in heads], (-1, 3))
        tiles = whole_sweep(image.shape[1], image.shape[0], detector.coverage)
        seen = [x for tile in tiles for x in detector.detect(image, tile, _LEAST_SCORE)]
        new = non_maximum_suppression([x for x in seen if not is_marked(x[0], known)])
        for square, _ in new:
            answer = student.reader.read(image, square, variant)
            x, y, side = answer.square
            inside = 0 < x < image.shape[1] and 0 < y < len(image) and side < min(image.shape) / 2
            if inside and answer.logit > _LEAST_LOGIT and not is_marked(answer.square, known):
                found.append((photo, Mark(answer.square, clear=False)))
    return found
