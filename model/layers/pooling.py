"""The Bag-of-Features pooling layer."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from cbof.runtime.errors import CbofError
from cbof.runtime.native import OP_DOMAIN, OP_NAME, OP_VERSION

_NARROWEST = 1e-6
_KMEANS_SAMPLES = 20_000


class BoFPool(nn.Module):
    """Pool N x D x H x W features of any size into N x (grid² · K) soft histograms.

    Each of the grid x grid regions has its own `codebook` rows and `sigma` widths. A position x
    votes softmax(-|x - codebook| / sigma), and a region's histogram is the mean vote.
    With `hard`, a position gives its whole vote to its strongest codeword, except in training.

    >>> BoFPool(channels=64, codewords=32)(torch.randn(5, 64, 9, 7)).shape
    torch.Size([5, 128])
    """

    def __init__(self, channels: int, codewords: int, grid: int = 2, hard: bool = False) -> None:
        super().__init__()
        if min(channels, codewords, grid) < 1:
            raise CbofError(
                f"channels, codewords and grid must be at least 1, not {channels, codewords, grid}"
            )
        self.channels, self.codewords, self.grid, self.hard = channels, codewords, grid, hard
        self.codebook = nn.Parameter(torch.randn(grid * grid, codewords, channels) / 2)
        self.sigma = nn.Parameter(torch.ones(grid * grid, codewords))

    @property
    def out_features(self) -> int:
        return self.grid * self.grid * self.codewords

    @property
    def widths(self) -> Tensor:
        """`sigma`, kept positive wherever an optimiser steps."""
        return self.sigma.abs().clamp_min(_NARROWEST)

    def forward(self, features: Tensor) -> Tensor:
        hard = self.hard and not self.training
        if torch.onnx.is_in_onnx_export() and not hard:
            return torch.onnx.ops.symbolic(
                f"{OP_DOMAIN}::{OP_NAME}",
                (features, self.codebook, self.widths),
                {"grid": self.grid},
                dtype=features.dtype,
                shape=(features.shape[0], self.out_features),
                version=OP_VERSION,
            )
        parts = zip(self._regions(features), self.codebook, self.widths, strict=True)
        with torch.autocast(features.device.type, enabled=False):
            logits = (_distances(x, codebook) / -widths for x, codebook, widths in parts)
            histograms = [(one_hot(x) if hard else x.softmax(-1)).mean(1) for x in logits]
        return torch.cat(histograms, 1).to(self.codebook.dtype)

    @torch.no_grad()
    def init_kmeans(self, features: Tensor | Iterable[Tensor], seed: int = 0) -> None:
        """Set each region's codewords by k-means on sample maps, and the widths to suit them."""
        from sklearn.cluster import KMeans  # slow to import, and only needed here

        batches = [features] if isinstance(features, Tensor) else features
        generator = torch.Generator().manual_seed(seed)
        for region, parts in enumerate(zip(*map(self._regions, batches), strict=True)):
            points = torch.cat([part.flatten(0, 1) for part in parts]).float().cpu()
            if len(points) < self.codewords:
                raise CbofError(
                    f"k-means needs {self.codewords} positions in each region, got {len(points)}"
                )
            points = points[torch.randperm(len(points), generator=generator)[:_KMEANS_SAMPLES]]
            kmeans = KMeans(self.codewords, n_init=1, random_state=seed).fit(points.numpy())
            centres = torch.from_numpy(kmeans.cluster_centers_)
            self.codebook[region] = centres.to(self.codebook)
            # At the spread of a position's distances, votes are neither uniform nor one-hot.
            spread = float(_distances(points, centres).std(1, correction=0).mean())
            self.sigma[region] = spread or 1.0

    def _regions(self, features: Tensor) -> list[Tensor]:
        if features.ndim != 4 or features.shape[1] != self.channels:
            raise CbofError(f"expected N x {self.channels} x H x W, got {tuple(features.shape)}")
        return regions(features, self.grid)

    def extra_repr(self) -> str:
        return f"channels={self.channels}, codewords={self.codewords}, grid={self.grid}"


def regions(features: Tensor, grid: int) -> list[Tensor]:
    """Each region's positions, N x P x D, in row order."""
    height, width = features.shape[2:]
    if not torch.onnx.is_in_onnx_export() and min(height, width) < grid:
        raise CbofError(f"a {height} x {width} map is smaller than the grid of {grid}")
    rows = [slice(i * height // grid, (i + 1) * height // grid) for i in range(grid)]
    columns = [slice(j * width // grid, (j + 1) * width // grid) for j in range(grid)]
    last = features.permute(0, 2, 3, 1)
    return [last[:, row, column].flatten(1, 2) for row in rows for column in columns]


def one_hot(scores: Tensor) -> Tensor:
    """1 at the largest score along the last axis, in ops that every backend has."""
    indices = torch.arange(scores.shape[-1], device=scores.device)
    return (scores.argmax(-1, keepdim=True) == indices).to(scores.dtype)


def _distances(positions: Tensor, codebook: Tensor) -> Tensor:
    # The expanded square cancels near a codeword. On a CPU, float64 mends that at little cost.
    # Features in mixed precision are already coarser than that cancellation.
    exact = positions.is_cpu and positions.element_size() >= 4
    exact = exact and not torch.onnx.is_in_onnx_export()
    dtype = torch.float64 if exact else torch.promote_types(codebook.dtype, torch.float32)
    origin = codebook.detach().to(dtype).mean(0)
    x, v = positions.to(dtype) - origin, codebook.to(dtype) - origin
    squared = x.square().sum(-1, keepdim=True) + v.square().sum(-1) - 2 * x @ v.T
    return squared.clamp_min(1e-20).sqrt()  # the floor zeroes the root's infinite gradient
