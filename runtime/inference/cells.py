"""The meaning of a head detector's output cells."""

import math

import numpy as np

from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Floats

STRIDE = 8
FIRST_CENTRE = 0.5  # padded strided convolutions centre cell i on pixel 8i

Detection = tuple[Square, float]


def decode(cells: Floats, threshold: float) -> list[Detection]:
    """Faces in the network's own pixels, best first, from its 4 x H x W answer."""
    rows, columns = np.nonzero(cells[0] > math.log(threshold / (1 - threshold)))
    found = []
    for row, column, (logit, right, down, log_side) in zip(
        rows.tolist(), columns.tolist(), cells[:, rows, columns].T.tolist(), strict=True
    ):
        x, y = (column + right) * STRIDE + FIRST_CENTRE, (row + down) * STRIDE + FIRST_CENTRE
        found.append((Square(x, y, STRIDE * math.exp(log_side)), 1 / (1 + math.exp(-logit))))
    return non_maximum_suppression(found)


def non_maximum_suppression(found: list[Detection]) -> list[Detection]:
    kept: list[Detection] = []
    for square, score in sorted(found, key=lambda detection: -detection[1]):
        x, y, side = square
        # The first two tests spare most of the IoUs in a crowd.
        for other, _ in kept:
            if abs(other.x - x) < side and abs(other.y - y) < side and square.iou(other) >= 0.3:
                break
        else:
            kept.append((square, score))
    return kept
