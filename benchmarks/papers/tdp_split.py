"""Every pooling of the TDP paper on one split, each with its parameters chosen on validation."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from cbof.benchmarks.papers.features import Features
from cbof.model import (
    MultiTaskPooling,
    TaskDrivenPooling,
    average_pool,
    fit_svm,
    joined,
    max_pool,
)
from cbof.model.data.items import Labelled
from cbof.model.tasks.photo.task import truths
from cbof.model.tdp.factors import FactorStore

Choice = TypeVar("Choice")
Parts = tuple[str, str]  # the splits to fit on, and the one to score
Pair = tuple[Tensor, Tensor]  # their pooled vectors

_CHOOSING: Parts = ("train", "val")


class Protocol(NamedTuple):
    sides: tuple[int, ...]  # the paper's tasks
    svm_cost: float
    gammas: tuple[float, ...]
    mus: tuple[float, ...]
    betas: tuple[float, ...]
    finally_fitted_on: str  # "train", or "train val"


class Split:
    def __init__(self, photos: Sequence[Labelled], features: Features, protocol: Protocol) -> None:
        self._photos, self._features, self._protocol = photos, features, protocol
        self._classes = sorted({photo.label for photo in photos})
        self._testing: Parts = (protocol.finally_fitted_on, "test")
        self._factors = cache(self._factor)
        self.chosen: dict[str, Any] = {}

    def accuracies(self) -> dict[str, list[float]]:
        """For each row: a figure for each scale and, if there are several, one for all."""
        sides = self._protocol.sides
        columns = [self._one_scale(side) for side in sides]
        if len(sides) > 1:
            columns.append(self._all_scales(columns))
        fitted, tested = (
            self._features.fully_connected(self._in(part), sides[0]) for part in self._testing
        )
        score = partial(self._accuracy, self._testing)
        rows = {name: [score(column[name]) for column in columns] for name in columns[0]}
        rows["fc"] = [score([(fitted, tested)])] * len(columns)
        for name in columns[0]:
            rows[f"{name}+fc"] = [score([*column[name], (fitted, tested)]) for column in columns]
        return rows

    def _one_scale(self, side: int) -> dict[str, list[Pair]]:
        def plain(pool: Callable[..., Tensor], normalise: bool, parts: Parts) -> list[Pair]:
            a, b = (pool(self._features.maps(self._in(x), side), normalise) for x in parts)
            return [(a, b)]

        def generalised(gamma: float, parts: Parts) -> list[Pair]:
            a, b = (self._factors(part, side, gamma).starts for part in parts)
            return [(a, b)]

        def task_driven(choice: tuple[float, float], parts: Parts) -> list[Pair]:
            tdp = TaskDrivenPooling(gamma=choice[0], mu=choice[1])
            a, b = (self._factors(part, side, tdp.gamma) for part in parts)
            return [(tdp.fit_transform(a, self._labels(parts[0])), tdp.transform(b))]

        gammas, mus = self._protocol.gammas, self._protocol.mus
        return {
            "Ave": self._best(f"Ave {side}", partial(plain, average_pool), (False, True)),
            "Max": self._best(f"Max {side}", partial(plain, max_pool), (False, True)),
            "Gmp": self._best(f"Gmp {side}", generalised, gammas),
            "TDP": self._best(f"TDP {side}", task_driven, product(gammas, mus)),
        }

    def _all_scales(self, columns: list[dict[str, list[Pair]]]) -> dict[str, list[Pair]]:
        def multi(beta: float, parts: Parts) -> list[Pair]:
            tasks, fitted, scored = [], [], []
            for side in self._protocol.sides:
                gamma, mu = self.chosen[f"TDP {side}"]
                tasks.append(TaskDrivenPooling(gamma=gamma, mu=mu))
                fitted.append(self._factors(parts[0], side, gamma))
                scored.append(self._factors(parts[1], side, gamma))
            mtdp = MultiTaskPooling(tasks, beta)
            pooled = mtdp.fit_transform(fitted, self._labels(parts[0]))
            return list(zip(pooled, mtdp.transform(scored), strict=True))

        together = {name: [column[name][0] for column in columns] for name in columns[0]}
        return together | {"TDP": self._best("mTDP", multi, self._protocol.betas)}

    def _best(
        self, name: str, pool: Callable[[Choice, Parts], list[Pair]], choices: Iterable[Choice]
    ) -> list[Pair]:
        """The test's vectors, under the choice that did best on validation."""
        best, *others = choices
        if others:
            best = max(best, *others, key=lambda x: self._accuracy(_CHOOSING, pool(x, _CHOOSING)))
        self.chosen[name] = best
        return pool(best, self._testing)

    def _accuracy(self, parts: Parts, pairs: list[Pair]) -> float:
        """The mean over the classes, in percent."""
        fitted, scored = (joined(vectors) for vectors in zip(*pairs, strict=True))
        svm = fit_svm(fitted, self._labels(parts[0]), self._protocol.svm_cost)
        true = self._labels(parts[1])
        hits = torch.bincount(true, (svm(scored).argmax(1) == true).double())
        return 100 * float((hits / torch.bincount(true)).nanmean())

    def _factor(self, part: str, side: int, gamma: float) -> FactorStore:
        return FactorStore(self._features.maps(self._in(part), side), gamma, normalise=True)

    def _in(self, part: str) -> list[Labelled]:
        return [photo for photo in self._photos if photo.split in part.split()]

    def _labels(self, part: str) -> Tensor:
        return truths(self._in(part), self._classes)
