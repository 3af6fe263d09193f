"""One comparison for every backend."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from cbof.runtime.images import Floats
from cbof.runtime.inference.backends import InputShape

TOLERANCE = 1e-3  # about 0.06° of pose
HALF_TOLERANCE = 5e-2
INT8_TOLERANCE = 0.5  # another CPU rounds a few features to another step, and that spreads


def disagreement(answer: Floats, reference: Floats) -> float:
    """The largest difference, absolute below 1 and relative above."""
    ours, theirs = answer.ravel(), reference.ravel()
    if ours.size != theirs.size or not np.isfinite([ours, theirs]).all():
        return math.inf
    return float((np.abs(ours - theirs) / np.maximum(np.abs(theirs), 1)).max())


def sample_input(shape: InputShape, count: int = 2) -> Floats:
    return np.random.default_rng(shape).standard_normal((count, *shape), np.float32)


def worst_disagreement(
    runner: Callable[[Floats], Floats],
    reference: Callable[[Floats], Floats],
    shapes: Iterable[InputShape],
) -> tuple[float, str]:
    """The largest difference over the shapes, and the size at which it came."""
    batches = map(sample_input, shapes)
    return max(
        (disagreement(runner(x), reference(x)), f"{x.shape[2]} x {x.shape[3]}") for x in batches
    )
