"""Checking the boxes that users give."""

import math

import numpy as np
from numpy.typing import ArrayLike

from cbof.runtime.errors import CbofError
from cbof.runtime.geometry.boxes import Box
from cbof.runtime.images import Image
from cbof.runtime.limits import MAX_FACES

_DOUBLES = np.dtype(np.float64)


def as_boxes(boxes: ArrayLike, image: Image) -> list[Box]:
    try:
        corners = np.asarray(boxes, _DOUBLES)
    except (TypeError, ValueError) as error:
        raise CbofError("boxes must be rows of four numbers: x0, y0, x1, y1") from error
    shape = corners.shape
    if 0 in shape:
        return []
    if len(shape) not in (1, 2) or shape[-1] != 4:
        raise CbofError(f"boxes must be N x 4 (x0, y0, x1, y1), not {shape}")
    if shape[0] > MAX_FACES:
        raise CbofError(f"{shape[0]} boxes is past the limit of {MAX_FACES} a frame")
    height, width = image.shape[:2]
    checked = []
    for row, box in enumerate(corners.tolist() if len(shape) == 2 else [corners.tolist()]):
        x0, y0, x1, y1 = box
        if not (x0 < x1 and y0 < y1 and math.isfinite(x1 - x0 + y1 - y0)):
            raise CbofError(
                f"box {box}, in row {row}, is empty or not finite: boxes are x0, y0, x1, y1"
            )
        if x1 <= 0 or y1 <= 0 or x0 >= width or y0 >= height:
            raise CbofError(
                f"box {box}, in row {row}, is wholly outside the {width} x {height} frame"
            )
        checked.append((x0, y0, x1, y1))
        if x1 - x0 <= 1 and y1 - y0 <= 1:
            raise CbofError(
                f"box {box}, in row {row}, is at most a pixel wide: boxes are in pixels, not 0 to 1"
            )
    return checked
