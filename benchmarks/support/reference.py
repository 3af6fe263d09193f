"""The op's definition in float64, and the cases that every implementation must meet."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

# What both kernels are timed on: channels, codewords, grid and side.
SHAPES = [(64, 32, 2, 16), (128, 32, 2, 16), (512, 32, 2, 16), (64, 128, 1, 8), (64, 32, 2, 32)]

Array = NDArray[Any]
Case = tuple[Array, Array, Array, int]  # X, codebook, sigma and grid


def bof_histogram(x: Array, codebook: Array, sigma: Array, grid: int) -> Array:
    x, codebook, sigma = (np.asarray(array, np.float64) for array in (x, codebook, sigma))
    count, channels, height, width = x.shape
    histograms = []
    for region, (i, j) in enumerate(product(range(grid), repeat=2)):
        cell = x[
            :,
            :,
            i * height // grid : (i + 1) * height // grid,
            j * width // grid : (j + 1) * width // grid,
        ]
        positions = cell.reshape(count, channels, cell.shape[2] * cell.shape[3]).transpose(0, 2, 1)
        distances = np.stack([np.linalg.norm(positions - v, axis=2) for v in codebook[region]], 2)
        logits = -distances / sigma[region]
        weights = np.exp(logits - logits.max(2, keepdims=True))
        histograms.append((weights / weights.sum(2, keepdims=True)).mean(1))
    return np.concatenate(histograms, 1)


def case(
    channels: int,
    codewords: int,
    grid: int,
    height: int,
    width: int,
    count: int = 1,
    kind: str = "plain",
    seed: int = 0,
) -> Case:
    random = np.random.default_rng([seed, channels, codewords, grid, height, width])
    x = random.standard_normal((count, channels, height, width))
    codebook = random.standard_normal((grid * grid, codewords, channels))
    sigma = random.uniform(0.3, 2, (grid * grid, codewords))
    if kind == "large":  # near-ties among logits of a million
        x, codebook, sigma = x * 1e5, codebook, np.ones_like(sigma)
    elif kind == "scaled":
        x, codebook = x * 300, codebook * 300
    elif kind == "offset":
        x, codebook = x + 1000, codebook + 1000
    elif kind == "narrow":
        sigma = np.full_like(sigma, 0.01)
    elif kind == "overflowing":  # squares pass float32's range
        x, codebook, sigma = x * 1e25, codebook * 1e25, sigma * 1e25
    elif kind == "underflowing":
        x, codebook, sigma = x * 1e-25, codebook * 1e-25, sigma * 1e-25
    elif kind == "zero":
        x, codebook = x * 0, codebook * 0
    elif kind in ("equal", "twins", "close"):  # every feature on, or a hair from, a codeword
        codebook[:] = codebook[0] * 30
        if kind != "equal":
            codebook[:, 1::2] = codebook[:, : codewords // 2 * 2 : 2] + 0.02
        x = codebook[0][random.integers(codewords, size=(count, height, width))].transpose(
            0, 3, 1, 2
        )
        x = x + (random.normal(0, 0.02, x.shape) if kind == "close" else 0)
        sigma = sigma * (200 if kind == "equal" else 0.2)
    single = partial(np.ascontiguousarray, dtype=np.float32)
    return single(x), single(codebook), single(sigma), grid


KINDS = (
    *("plain", "large", "scaled", "offset", "narrow", "overflowing", "underflowing"),
    *("zero", "equal", "twins", "close"),
)


# The rest defeat float32 logits, which only the CPU kernel goes beyond.
FLOAT32_KINDS = ("plain", "offset", "zero", "equal", "twins", "close")


def cases(kinds: Sequence[str] = KINDS) -> Iterator[Case]:
    """Sizes below, at and above every vector, strip, tile, panel, chunk and piece."""
    for width in (*range(1, 19), 23, 24, 25, 31, 32, 33, 47, 48, 49, 63, 64, 65, 383, 384, 385):
        yield case(5, 6, 1, 1, width)
    for side in range(2, 20):
        yield case(6, 5, 2, side, 21 - side, count=2)
    for channels in (1, 2, 3, 4, 63, 64, 65, 128, 129, 513):
        yield case(channels, 7, 2, 5, 7)
    for codewords in (1, 2, 3, 4, 5, 8, 31, 32, 33, 128, 129, 257):
        yield case(9, codewords, 3, 7, 10)
    for kind in kinds:
        yield case(64, 32, 2, 2, 2, count=8, kind=kind)  # no averaging to hide an error
        yield case(130, 9, 2, 9, 14, kind=kind)
    yield case(16, 8, 2, 90, 101, count=2)
    yield case(3, 4, 7, 7, 7)
