"""Random numbers for a batch, on the device of a tensor that has a row for each of its items."""

import math

import torch
from torch import Tensor


def uniform(like: Tensor, low: float, high: float, *shape: int) -> Tensor:
    return torch.empty((len(like), *shape), device=like.device).uniform_(low, high)


def log_uniform(like: Tensor, low: float, high: float, *shape: int) -> Tensor:
    return uniform(like, math.log(low), math.log(high), *shape).exp()


def normal(like: Tensor, deviation: float, *shape: int) -> Tensor:
    return torch.empty((len(like), *shape), device=like.device).normal_(0, deviation)


def chance(like: Tensor, share: float, *shape: int) -> Tensor:
    return uniform(like, 0, 1, *shape) < share


def shared(values: Tensor, group: int) -> Tensor:
    """Each `group` of rows in turn takes its first one's value."""
    return values[::group].repeat_interleave(group, 0)[: len(values)]


def some_turns(like: Tensor) -> Tensor:
    """Of a picture, in radians. An athlete may be upside down."""
    any_way = uniform(like, -math.pi, math.pi) * uniform(like, 0.5, 1)
    return any_way.where(chance(like, 0.13), normal(like, 0.1))


def among(first: Tensor, count: Tensor) -> Tensor:
    """One of the `count` indices from `first` on."""
    return first + torch.randint_like(first, 2**30) % count


class Weighted:
    """Draws indices in proportion to their weights."""

    def __init__(self, weights: Tensor) -> None:
        self._totals = weights.double().cumsum(0)

    def __call__(self, count: int) -> Tensor:
        shares = torch.rand(count, dtype=torch.float64, device=self._totals.device)
        return torch.searchsorted(self._totals, (1 - shares) * self._totals[-1])
