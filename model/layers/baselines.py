"""The poolings that CBoF is compared with, and every pooling by name."""

from collections.abc import Iterable
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from cbof.model.layers.pooling import BoFPool, regions
from cbof.runtime.errors import CbofError

POOLINGS = (
    *("cbof", "cbof-hard", "cbof-linear", "flatten"),
    *("max", "average", "grid-average", "spp", "conv-max", "conv-spp"),
)


class RegionPool(nn.Module):
    """Each channel's maximum or mean over the regions of every grid: (1, 2) is SPP's 1 + 4 bins.

    With `convolve`, a 1 x 1 convolution comes first: the paper's control for CBoF's extra layer.
    """

    def __init__(
        self,
        channels: int,
        grids: tuple[int, ...] = (1,),
        reduce: Literal["max", "mean"] = "max",
        convolve: bool = False,
    ) -> None:
        super().__init__()
        self.grids, self.reduce = grids, reduce
        self.out_features = channels * sum(grid * grid for grid in grids)
        layers = [nn.Conv2d(channels, channels, 1), nn.ReLU()] if convolve else []
        self.before = nn.Sequential(*layers)

    def forward(self, features: Tensor) -> Tensor:
        features = self.before(features)
        parts = [part for grid in self.grids for part in regions(features, grid)]
        return torch.cat([x.amax(1) if self.reduce == "max" else x.mean(1) for x in parts], 1)


class FlattenPool(nn.Module):
    """A plain CNN's ending, for maps of one `side` only. `halve` adds its 2 x 2 max pooling."""

    def __init__(self, channels: int, side: int, halve: bool = True) -> None:
        super().__init__()
        self.halve = halve and side > 1
        self.out_features = channels * (side // 2 if self.halve else side) ** 2

    def forward(self, features: Tensor) -> Tensor:
        return (functional.max_pool2d(features, 2) if self.halve else features).flatten(1)


class LinearBoFPool(nn.Module):
    """CBoF with a linear layer in place of the distances: x votes softmax(codebook · x + bias)."""

    def __init__(self, channels: int, codewords: int, grid: int = 2) -> None:
        super().__init__()
        self.grid, self.out_features = grid, grid * grid * codewords
        self.codebook = nn.Parameter(torch.randn(grid * grid, codewords, channels) / channels**0.5)
        self.bias = nn.Parameter(torch.zeros(grid * grid, codewords))

    def forward(self, features: Tensor) -> Tensor:
        parts = enumerate(regions(features, self.grid))
        logits = (functional.linear(x, self.codebook[i], self.bias[i]) for i, x in parts)
        return torch.cat([x.to(self.bias.dtype).softmax(-1).mean(1) for x in logits], 1)

    @torch.no_grad()
    def init_kmeans(self, features: Tensor | Iterable[Tensor], seed: int = 0) -> None:
        """Start where the largest vote goes to the nearest k-means centre."""
        _, codewords, channels = self.codebook.shape
        exact = BoFPool(channels, codewords, self.grid).to(self.codebook.device)
        batches = [features] if isinstance(features, Tensor) else list(features)
        exact.init_kmeans(batches, seed)
        for index, x in enumerate(regions(batches[0].float(), self.grid)):
            centres = exact.codebook[index]
            offsets = centres.square().sum(1) / -2  # with x · v, half of |x|² - |x - v|²
            spread = (x @ centres.T + offsets).std(-1, correction=0).mean().clamp_min(1e-6)
            self.codebook[index], self.bias[index] = centres / spread, offsets / spread


Pooling = BoFPool | LinearBoFPool | RegionPool | FlattenPool


def make_pooling(
    name: str,
    channels: int,
    codewords: int = 32,
    grid: int = 2,
    side: int | None = None,
    halve: bool = True,
) -> Pooling:
    """One of `POOLINGS`. Only "flatten" needs the map's `side`."""
    match name:
        case "cbof" | "cbof-hard":
            return BoFPool(channels, codewords, grid, hard=name == "cbof-hard")
        case "cbof-linear":
            return LinearBoFPool(channels, codewords, grid)
        case "max" | "conv-max":
            return RegionPool(channels, convolve=name == "conv-max")
        case "spp" | "conv-spp":
            return RegionPool(channels, (1, grid), convolve=name == "conv-spp")
        case "average" | "grid-average":
            return RegionPool(channels, (1 if name == "average" else grid,), "mean")
        case "flatten" if side is not None:
            return FlattenPool(channels, side, halve)
        case "flatten":
            raise CbofError("flatten is for a classifier or a regression with one resolution")
    raise CbofError(f"pooling {name!r} is not one of: {', '.join(POOLINGS)}")


def init_kmeans(pool: nn.Module, maps: list[Tensor], seed: int) -> None:
    """Set the codewords from sample maps, if this pooling has any."""
    if isinstance(pool, BoFPool | LinearBoFPool):
        pool.init_kmeans(maps, seed)
