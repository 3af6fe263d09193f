"""The errors that training and `cbof eval` report."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbof.runtime.geometry.boxes import Square


def angle_errors(predicted: ArrayLike, true: ArrayLike) -> NDArray[np.float64]:
    """Absolute differences in degrees, the short way round."""
    difference = np.asarray(predicted, np.float64) - np.asarray(true, np.float64)
    return np.abs((difference + 180) % 360 - 180)


def match_detections(
    found: Sequence[tuple[Square, float]], wanted: Sequence[Square], ignored: Sequence[Square]
) -> list[tuple[float, bool]]:
    """Each detection's score and whether it hit; those on an `ignored` face do not count."""
    remaining, matches = list(wanted), []
    for square, score in sorted(found, key=lambda detection: -detection[1]):
        best = max(remaining, key=square.iou, default=None)
        if best is not None and square.iou(best) >= 0.4:
            remaining.remove(best)
            matches.append((score, True))
        elif all(square.iou(other) < 0.2 for other in ignored):
            matches.append((score, False))
    return matches


def average_precision(matches: Sequence[tuple[float, bool]], wanted: int) -> float:
    hits = np.array([hit for _, hit in sorted(matches, reverse=True)], bool)
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    return float(precision[hits].sum() / max(wanted, 1))
