"""Check the CUDA kernel on this GPU, under compute-sanitizer too, and time it beside PyTorch."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np
import pycuda.driver as cuda
import typer

from cbof.benchmarks.support.reference import (
    FLOAT32_KINDS,
    SHAPES,
    Array,
    bof_histogram,
    case,
    cases,
)
from cbof.benchmarks.support.timing import median_seconds
from cbof.runtime.inference.backends.cuda import gpu

_QUEUED = 50  # launches between waits, so that the wait is not what is timed


def on_gpu(x: Array, codebook: Array, sigma: Array, grid: int) -> Array:
    answer = np.full((len(x), sigma.size), np.nan, np.float32)
    gpu().load_kernel()
    with gpu().current():
        buffers = [cuda.to_device(array) for array in (x, codebook, sigma, answer)]
        gpu().launch(list(map(int, buffers)), x.shape, codebook.shape, x.dtype == np.float16)
        cuda.memcpy_dtoh(answer, buffers[-1])
        buffers.clear()
    return answer


def largest_error() -> float:
    """Against float64, for both input types. Infinite if two runs differ in any bit."""
    worst = 0.0
    for x, codebook, sigma, grid in cases(FLOAT32_KINDS):
        for features in (x, x.astype(np.float16)):
            first, second = (on_gpu(features, codebook, sigma, grid) for _ in range(2))
            if not np.array_equal(first, second):  # NaN differs from itself, too
                return np.inf
            worst = max(worst, np.abs(first - bof_histogram(features, codebook, sigma, grid)).max())
    return float(worst)


def _time(shape: tuple[int, int, int, int]) -> dict[str, float]:
    import torch

    from cbof.model import BoFPool

    channels, codewords, grid, side = shape
    x, codebook, sigma = (
        torch.from_numpy(a).cuda() for a in case(channels, codewords, grid, side, side)[:3]
    )
    pool = BoFPool(channels, codewords, grid).cuda().requires_grad_(False)
    pool.load_state_dict({"codebook": codebook, "sigma": sigma})
    tensors = x, codebook, sigma, pool(x)

    def queued(call: Callable[[], object]) -> None:
        for _ in range(_QUEUED):
            call()
        torch.cuda.synchronize()

    calls: dict[str, Callable[[], object]] = {
        "fused": partial(
            gpu().launch, [t.data_ptr() for t in tensors], x.shape, codebook.shape, False
        ),
        "eager": partial(pool, x),
        "compiled": partial(torch.compile(pool, dynamic=False), x),
    }
    with gpu().current():
        seconds = median_seconds(
            {name: partial(queued, call) for name, call in calls.items()}, 5, 5
        )
    return {name: value / _QUEUED for name, value in seconds.items()}


def main(
    check_only: Annotated[
        bool, typer.Option("--check-only", help="No sanitizer or timing.")
    ] = False,
) -> None:
    error = largest_error()
    print(f"{gpu().name}: the largest difference from float64 is {error:.1e}")
    if error > 1e-4:
        raise SystemExit("The kernel is wrong on this GPU")
    if check_only:
        return
    sanitizer = shutil.which("compute-sanitizer") or shutil.which(
        "compute-sanitizer", path="/usr/local/cuda/bin"
    )
    if sanitizer is None:
        print("compute-sanitizer is not installed, so that check was not made")
    else:
        for tool in ("memcheck", "racecheck", "synccheck", "initcheck"):
            again = [sys.executable, "-m", "cbof.benchmarks.cuda_kernel", "--check-only"]
            if subprocess.run(
                [sanitizer, "--tool", tool, "--error-exitcode", "1", *again]
            ).returncode:
                raise SystemExit(f"compute-sanitizer's {tool} failed")
    print(
        "\n| D, K, grid, side | Eager, µs | Compiled, µs | Fused, µs | Speed-up |\n"
        + "|---" * 5
        + "|"
    )
    for shape in SHAPES:
        seconds = _time(shape)
        times = " | ".join(f"{seconds[name] * 1e6:.1f}" for name in ("eager", "compiled", "fused"))
        gain = min(seconds["eager"], seconds["compiled"]) / seconds["fused"]
        print(f"| {', '.join(map(str, shape))} | {times} | {gain:.1f}× |")


if __name__ == "__main__":
    typer.run(main)
