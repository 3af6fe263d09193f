"""mTDP: several tasks, such as one backbone at several scales, coupled by a trace norm."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from cbof.model.tdp.factors import FactorStore, Maps
from cbof.model.tdp.pooling import Fit, Labels, TaskDrivenPooling, plus_identity
from cbof.runtime.errors import CbofError

# W W' has rank T·C at most, so algorithm 1's (W W')^(-1/2) needs this on its diagonal.
SMOOTHING = 1e-6


class MultiTaskPooling:
    """The paper's algorithm 1. Each of `tasks` keeps its own parameters, and is fitted in place.

    >>> mtdp = MultiTaskPooling([TaskDrivenPooling(), TaskDrivenPooling(gamma=20)], beta=1.0)
    >>> small, large = mtdp.fit_transform([maps_at_224, maps_at_384], labels)

    After fitting, `objectives` holds equation 12's value after each iteration.
    """

    def __init__(
        self, tasks: Sequence[TaskDrivenPooling], beta: float = 1.0, iterations: int = 10
    ) -> None:
        if not tasks or len(set(map(id, tasks))) < len(tasks):
            raise CbofError("each task needs a TaskDrivenPooling of its own")
        if not 0 <= beta < math.inf:
            raise CbofError(f"beta must be zero or more, not {beta}")
        self.tasks, self.beta, self.iterations = tasks, beta, iterations
        self.objectives: list[float] = []

    def fit_transform(self, maps: Sequence[Maps | FactorStore], labels: Labels) -> list[Tensor]:
        fits = [Fit(task, part, labels) for task, part in self._paired(maps)]
        if len(channels := {fit.pooled.shape[1] for fit in fits}) > 1:
            raise CbofError(f"every task needs the same number of channels, not {sorted(channels)}")
        dtypes, self.objectives = [fit.run().dtype for fit in fits], []
        for _ in range(self.iterations):
            squares, directions = self._spectrum()
            penalty = self.beta / 2 * (directions * squares.rsqrt()) @ directions.T
            for fit in fits:
                fit.fit_pooled()
                fit.fit_classifier(penalty)
            trace_norm = float(self._spectrum()[0].sqrt().sum())
            self.objectives.append(sum(fit.objective() for fit in fits) + self.beta * trace_norm)
        return [fit.pooled.to(dtype) for fit, dtype in zip(fits, dtypes, strict=True)]

    def transform(self, maps: Sequence[Maps | FactorStore]) -> list[Tensor]:
        return [task.transform(part) for task, part in self._paired(maps)]

    def _paired(
        self, maps: Sequence[Maps | FactorStore]
    ) -> list[tuple[TaskDrivenPooling, Maps | FactorStore]]:
        if len(maps) != len(self.tasks):
            raise CbofError(f"{len(self.tasks)} tasks need as many sets of maps, not {len(maps)}")
        return list(zip(self.tasks, maps, strict=True))

    def _spectrum(self) -> tuple[Tensor, Tensor]:
        weights = torch.cat([task.weights for task in self.tasks], 1)
        squares, directions = torch.linalg.eigh(plus_identity(weights @ weights.T, SMOOTHING))
        return squares, directions
