"""The ways to answer for one subject, from the cheapest to the most accurate."""

import math
from collections.abc import Iterable
from typing import NamedTuple

# A resolution over a face's side. On validation faces made small, error rises past it.
MOST_UPSCALING = 3.0
_SIZE_SLACK = 1.1  # a subject that hovers at that limit keeps its resolution


class Variant(NamedTuple):
    """A model at a resolution."""

    model: str
    resolution: int
    error: float  # on validation data
    work: float  # orders variants by cost, the same on every run
    noise: float = 0.0  # by how much two such errors differ through chance alone


class Ladder:
    """A dearer variant is a rung only if its error is lower by more than the noise."""

    def __init__(self, variants: Iterable[Variant]) -> None:
        self.variants = tuple(sorted(variants, key=lambda x: (x.work, x.error)))
        self._up_to = {
            limit: _worthwhile(x for x in self.variants if x.resolution <= limit)
            for limit in sorted({x.resolution for x in self.variants}, reverse=True)
        }
        self._smallest = self._up_to[min(self._up_to)]
        self.cheapest = self._smallest[0]

    def suited_to(self, side: float, current: Variant | None = None) -> tuple[Variant, ...]:
        """The rungs worth spending on a subject of this size, cheapest first."""
        limit, held = side * MOST_UPSCALING, current.resolution if current else 0
        for resolution, rungs in self._up_to.items():
            if resolution <= limit or resolution <= min(held, limit * _SIZE_SLACK):
                return rungs
        return self._smallest

    def best(self, side: float = math.inf) -> Variant:
        """What a subject of this size gets when time is no object."""
        return self.suited_to(side)[-1]


def _worthwhile(variants: Iterable[Variant]) -> tuple[Variant, ...]:
    rungs: list[Variant] = []
    for variant in variants:
        if not rungs or variant.error < rungs[-1].error - rungs[-1].noise:
            rungs.append(variant)
    return tuple(rungs)
