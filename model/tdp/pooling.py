"""Task-driven pooling, and the poolings that its paper compares it with."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional

from cbof.model.layers.pooling import one_hot
from cbof.model.tdp.factors import Factored, FactorStore, Maps, chunks
from cbof.runtime.errors import CbofError

Labels = Tensor | ArrayLike


class TaskDrivenPooling:
    """Pools each K x N map into the K values that best serve a linear classifier.

    >>> tdp = TaskDrivenPooling(lam=1.0, gamma=10.0, mu=0.1, iterations=10)
    >>> pooled = tdp.fit_transform(maps, labels)  # m x K x N and m -> m x K
    >>> pooled = tdp.transform(new_maps)

    Maps may be a tensor, an array, a memory map, or an iterable of batches whose N may differ.
    `normalise` gives every descriptor unit length: without it, TDP fails on a CNN's maps.
    After fitting, `objectives` holds equation 1's value after each iteration.
    """

    weights: Tensor  # W, K x C
    bias: Tensor
    classes: np.ndarray

    def __init__(
        self,
        lam: float = 1.0,
        gamma: float = 10.0,
        mu: float = 0.1,
        iterations: int = 10,
        normalise: bool = True,
    ) -> None:
        if not all(0 < value < math.inf for value in (lam, gamma, mu)) or iterations < 1:
            raise CbofError(
                "lam, gamma, mu and iterations must be above zero, "
                f"not {lam, gamma, mu, iterations}"
            )
        self.lam, self.gamma, self.mu = lam, gamma, mu
        self.iterations, self.normalise = iterations, normalise
        self.objectives: list[float] = []

    def fit(self, maps: Maps, labels: Labels) -> "TaskDrivenPooling":
        self.fit_transform(maps, labels)
        return self

    def fit_transform(self, maps: Maps | FactorStore, labels: Labels) -> Tensor:
        return _like(Fit(self, maps, labels).run(), maps)

    def transform(self, maps: Maps | FactorStore) -> Tensor:
        """By self-training: pool toward the predicted label, and predict again."""
        return _like(self._self_train(maps), maps)

    def predict(self, maps: Maps) -> np.ndarray:
        """The labels that TDP's own least-squares classifier gives."""
        scores = self._self_train(maps).double() @ self.weights + self.bias
        return self.classes.take(scores.argmax(1).numpy())

    def factor(self, maps: Maps) -> FactorStore:
        """Do once the work that any TDP with this `gamma` and `normalise` can share."""
        return FactorStore(maps, self.gamma, self.normalise)

    def _self_train(self, maps: Maps | FactorStore) -> Tensor:
        if not self.objectives:
            raise CbofError("fit this TaskDrivenPooling before using it")
        parts = (
            iter(maps)
            if isinstance(maps, FactorStore)
            else (Factored.of(chunk, self.gamma) for chunk in chunks(maps, self.normalise))
        )
        pooled = []
        for part in parts:
            if part.start.shape[1] != len(self.weights):
                raise CbofError(
                    f"fitted on {len(self.weights)} channels, not {part.start.shape[1]}"
                )
            solver = part.solve(self.weights)
            inverse = torch.linalg.inv(plus_identity(solver.coupling, self.lam))
            first = (part.start.double() @ self.weights + self.bias).to(inverse)
            pooled.append(
                solver.pooled(self_trained_pull(first, inverse, self.lam, self.iterations))
            )
        return torch.cat(pooled) if pooled else torch.empty(0, len(self.weights))


def plus_identity(matrices: Tensor, scale: float) -> Tensor:
    indices = torch.arange(matrices.shape[-1], device=matrices.device)
    return matrices + scale * (indices[:, None] == indices).to(matrices.dtype)


def self_trained_pull(first: Tensor, inverse: Tensor, lam: float, iterations: int) -> Tensor:
    """Equations 4, 10 and 11 in turn, among the C scores alone.

    `first` holds the scores of generalised max pooling, and `inverse` is (λI + W'A⁻¹W)⁻¹.
    """
    scores, pull = first, torch.zeros_like(first)
    for _ in range(iterations):
        label = one_hot(scores)
        pull = (inverse @ (label - first)[:, :, None])[:, :, 0]
        scores = label - lam * pull
    return pull


class Fit:
    """One task's alternating optimisation, which starts from generalised max pooling."""

    def __init__(self, tdp: TaskDrivenPooling, maps: Maps | FactorStore, labels: Labels) -> None:
        names = labels.cpu().numpy() if isinstance(labels, Tensor) else np.asarray(labels)
        self.tdp, self._store = tdp, maps if isinstance(maps, FactorStore) else tdp.factor(maps)
        self.pooled = self._store.starts.to(torch.float64, copy=True)
        if names.shape != (len(self.pooled),):
            raise CbofError(f"{len(self.pooled)} maps need as many labels, not {names.shape}")
        tdp.classes, indices = np.unique(names, return_inverse=True)
        self._targets = functional.one_hot(torch.from_numpy(indices)).double()
        self._closeness = 0.0  # the sum that λ weighs in equation 1

    def run(self) -> Tensor:
        self.tdp.objectives = []
        for _ in range(self.tdp.iterations):
            self.fit_classifier()
            self.fit_pooled()
            self.tdp.objectives.append(self.objective())
        return self.pooled.to(self._store.starts.dtype)

    def fit_classifier(self, penalty: Tensor | float = 0.0) -> None:
        """Equations 6 and 7."""
        centred = self.pooled - self.pooled.mean(0)
        normal = plus_identity(centred.T @ centred, self.tdp.mu) + penalty
        self.tdp.weights = torch.linalg.solve(normal, centred.T @ self._targets)
        self.tdp.bias = (self._targets - self.pooled @ self.tdp.weights).mean(0)

    def fit_pooled(self) -> None:
        """Equation 4."""
        tdp, done, self._closeness = self.tdp, 0, 0.0
        misses = self._targets - tdp.bias - self._store.starts.double() @ tdp.weights
        for part in self._store:
            rows, done = slice(done, done + len(part.start)), done + len(part.start)
            solver = part.solve(tdp.weights)
            system = plus_identity(solver.coupling, tdp.lam)
            pull = torch.linalg.solve(system, misses[rows, :, None].to(system))
            self.pooled[rows] = solver.pooled(pull[:, :, 0])
            self._closeness += float(part.residual.sum() + (pull.mT @ solver.coupling @ pull).sum())

    def objective(self) -> float:
        tdp = self.tdp
        misses = self.pooled @ tdp.weights + tdp.bias - self._targets
        fit = misses.square().sum() + tdp.mu * tdp.weights.square().sum()
        return float(fit) + tdp.lam * self._closeness


def generalised_max_pool(maps: Maps, gamma: float = 10.0, normalise: bool = True) -> Tensor:
    """Equation 9: the vector whose product with every descriptor is nearest to 1."""
    return torch.cat([Factored.of(chunk, gamma).start for chunk in chunks(maps, normalise)])


def average_pool(maps: Maps, normalise: bool = False) -> Tensor:
    return torch.cat([chunk.mean(2) for chunk in chunks(maps, normalise)])


def max_pool(maps: Maps, normalise: bool = False) -> Tensor:
    return torch.cat([chunk.amax(2) for chunk in chunks(maps, normalise)])


def joined(features: Sequence[Tensor]) -> Tensor:
    """Side by side, each at unit length: pooled vectors of any scales, and fully connected ones."""
    return torch.cat([functional.normalize(part.float()) for part in features], 1)


def weight_maps(maps: Tensor, pooled: Tensor, normalise: bool = True) -> Tensor:
    """Equation 15: how much each position gives to its pooled vector, in the maps' own layout."""
    descriptors = torch.cat(list(chunks(maps, normalise))).double()
    gram = plus_identity(descriptors.mT @ descriptors, 1.0)
    weights: Tensor = torch.linalg.solve(gram, descriptors.mT @ pooled.double().cpu()[:, :, None])
    return weights.reshape(len(maps), *maps.shape[2:])


def _like(pooled: Tensor, maps: Maps | FactorStore) -> Tensor:
    if not isinstance(maps, Tensor):
        return pooled
    return pooled.to(maps.device, torch.promote_types(maps.dtype, torch.float32))
