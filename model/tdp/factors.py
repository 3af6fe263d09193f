"""Each image's matrix A = V V' + γI, factored once and kept on disk.

Between iterations only the rank-C term W W' changes in equation 4, so by Woodbury's identity

    φ = u + A⁻¹W (λI + W'A⁻¹W)⁻¹ (f - b - W'u),

where u = A⁻¹V1 is generalised max pooling. All that an iteration needs of V is A⁻¹ times W.
"""

import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from cbof.runtime.errors import CbofError

Array = Tensor | NDArray[np.floating]
Maps = Array | Iterable[Array]

_CHUNK_VALUES = 2**21


def chunks(maps: Maps, normalise: bool) -> Iterator[Tensor]:
    """A few images at a time, as m x K x N, in the precision that they need."""
    channels = None
    for part in [maps] if isinstance(maps, Tensor | np.ndarray) else maps:
        batch = part[None] if part is not maps and part.ndim == 2 else part
        if batch.ndim not in (3, 4) or 0 in batch.shape[1:]:
            raise CbofError(f"maps must be m x K x N or m x K x H x W, not {tuple(batch.shape)}")
        if batch.shape[1] != (channels := channels or batch.shape[1]):
            raise CbofError(f"maps have {channels} channels, and then {batch.shape[1]}")
        count = max(_CHUNK_VALUES // int(np.prod(batch.shape[1:])), 1)
        for start in range(0, len(batch), count):
            piece = batch[start : start + count]
            chunk = piece.detach() if isinstance(piece, Tensor) else torch.tensor(piece.copy())
            # Raw maps make A too ill-conditioned for float32.
            double = chunk.dtype == torch.float64 or not normalise
            chunk = chunk.to("cpu", torch.float64 if double else torch.float32).flatten(2)
            if not chunk.sum().isfinite():
                raise CbofError("the maps hold a value that is not finite")
            yield functional.normalize(chunk, dim=1) if normalise else chunk


class Factored(NamedTuple):
    """Some images. With N < K, `matrix` is B in A⁻¹ = (I - B'B) / γ. Otherwise it is A⁻¹."""

    matrix: Tensor
    start: Tensor  # u, equation 9
    residual: Tensor  # |V'u - 1|² + γ|u|², for each image
    gamma: float

    @classmethod
    def of(cls, maps: Tensor, gamma: float) -> "Factored":
        _, channels, positions = maps.shape
        gram = maps.mT @ maps if positions < channels else maps @ maps.mT
        gram.diagonal(dim1=1, dim2=2).add_(gamma)
        lower = torch.linalg.cholesky(gram)
        if positions < channels:
            matrix = torch.linalg.solve_triangular(lower, maps.mT, upper=False).contiguous()
            ones = maps.new_ones(len(maps), positions, 1)
            start = (torch.linalg.solve_triangular(lower, ones, upper=False).mT @ matrix)[:, 0]
        else:
            matrix = torch.cholesky_inverse(lower).contiguous()
            start = (maps.sum(2)[:, None] @ matrix)[:, 0]
        return cls(matrix, start, positions - (start * maps.sum(2)).sum(1).double(), gamma)

    def solve(self, weights: Tensor) -> "Solver":
        return Solver(self, weights)


class Solver:
    """Equation 4 for some images under one classifier."""

    def __init__(self, factored: Factored, weights: Tensor) -> None:
        self._factored, self._weights = factored, weights.to(factored.matrix)
        matrix, weights = factored.matrix, self._weights
        self._dual = matrix.shape[1] < matrix.shape[2]
        self._product = product = matrix @ weights
        if self._dual:
            self.coupling = (weights.T @ weights - product.mT @ product) / factored.gamma
        else:
            self.coupling = weights.T @ product  # W'A⁻¹W

    def pooled(self, pull: Tensor) -> Tensor:
        """u + A⁻¹W `pull`."""
        matrix, start, _, gamma = self._factored
        change = pull[:, None] @ self._product.mT
        if self._dual:
            return start + (pull @ self._weights.T - (change @ matrix)[:, 0]) / gamma
        return start + change[:, 0]


class FactorStore:
    """The factors of any number of images, read back a chunk at a time."""

    def __init__(self, maps: Maps, gamma: float, normalise: bool) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._chunks: list[tuple[torch.Size, Factored]] = []
        for chunk in chunks(maps, normalise):
            factored = Factored.of(chunk, gamma)
            self._file.write(factored.matrix.numpy().data)
            self._chunks.append((factored.matrix.shape, factored._replace(matrix=torch.empty(0))))
        if not self._chunks:
            raise CbofError("there are no maps to fit")
        self.starts = torch.cat([factored.start for _, factored in self._chunks])

    def __iter__(self) -> Iterator[Factored]:
        """Each chunk's matrix lasts until the next is read."""
        self._file.seek(0)
        buffer = torch.empty(0)
        for shape, factored in self._chunks:
            if (buffer.shape, buffer.dtype) != (shape, factored.start.dtype):
                buffer = factored.start.new_empty(shape)
            self._file.readinto(buffer.numpy().data)
            yield factored._replace(matrix=buffer)
