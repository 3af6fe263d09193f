"""Labelled heads in whole photos, as they are and as if from further off."""

import math
from collections.abc import Sequence
from itertools import compress, groupby
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cbof.benchmarks.papers.report import table
from cbof.model.data.items import PosedHead
from cbof.model.tasks.head.evaluation import Errors, bands
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import read_photo
from cbof.runtime.tracking.tracker import HeadTracker

_SIZES = (32, 24, 16, 12, 10, 8)
_HIT = 0.3  # the overlap of a reported head with a labelled one
_FOCAL_LENGTH = 960 / math.tan(math.radians(40))  # pixels: 1080p, 80° across
_HEAD_METRES = 0.235


class Outcome(NamedTuple):
    found: NDArray[np.bool_]  # for each head
    errors: Errors  # for each that was found

    def cells(self, members: NDArray[np.bool_], with_rotation: bool) -> list[str]:
        yaw, turn, uncertainty = (column[members[self.found]] for column in self.errors)
        if not len(yaw):
            return [str(members.sum()), "0%"]
        cells = [str(members.sum()), f"{self.found[members].mean():.0%}", f"{yaw.mean():.1f}°"]
        cells += [f"{np.median(yaw):.1f}°", f"{np.mean(yaw <= 45):.0%}"]
        return (
            cells + [f"{np.mean(yaw <= uncertainty):.0%}"] + [f"{turn.mean():.1f}°"] * with_rotation
        )


def measure(tracker: HeadTracker, heads: Sequence[PosedHead], size: float | None = None) -> Outcome:
    """With a `size`, each photo is shrunk until its median head is that many pixels tall."""
    found, answers = [], []
    for photo, group in groupby(heads, lambda head: head.photo):
        squares, image = [head.square for head in group], read_photo(photo)
        scale = size / median(square.side for square in squares) if size else 1.0
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        left = {Square.around(face.head_box): face for face in tracker.photo(image).faces}
        for square in (Square(*(scale * x for x in square)) for square in squares):
            best = max(left, key=square.iou, default=None)
            found.append(best is not None and square.iou(best) >= _HIT)
            if best and found[-1]:
                face = left.pop(best)
                answers.append((face.quaternion, face.uncertainty))
    return Outcome(np.array(found), Errors.of(list(compress(heads, found)), answers))


def report(tracker: HeadTracker, heads: Sequence[PosedHead], title: str, shrink: bool) -> str:
    outcome, exact = measure(tracker, heads), not heads[0].yaw_only
    rows = [
        [name.replace("|yaw| ", "yaw ±"), *outcome.cells(members, exact)]
        for name, members in bands(heads)
    ]
    for size in _SIZES if shrink else ():
        name = f"shrunk to {size} px, or {_FOCAL_LENGTH * _HEAD_METRES / size:.0f} m"
        rows.append([name, *measure(tracker, heads, size).cells(np.ones(len(heads), bool), exact)])
    header = ["", "Heads", "Found", "Yaw error", "Median", "Within 45°", "Within `uncertainty`"]
    surer, rest = np.array_split(outcome.errors.yaw[np.argsort(outcome.errors.uncertainty)], 2)
    halves = f"The surer half errs by {surer.mean():.1f}°, and the rest by {rest.mean():.1f}°.\n"
    return f"{table(title, header + ['Rotation error'] * exact, rows)}\n{halves}"
