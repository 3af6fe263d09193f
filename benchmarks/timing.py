"""Timing contestants fairly."""

import os
import platform
import time
from collections.abc import Callable, Mapping

import numpy as np
import onnxruntime

from cbof.runtime.device import processor_name
from cbof.runtime.native import kernel_path


def median_seconds(
    contestants: Mapping[str, Callable[[], object]], rounds: int, calls: int
) -> dict[str, float]:
    """Contestants take turns of several calls, so that a change in the machine hits them all."""
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, call in contestants.items():
            call()
            for _ in range(calls):
                start = time.perf_counter()
                call()
                times[name].append(time.perf_counter() - start)
    return {name: float(np.median(seconds)) for name, seconds in times.items()}


def hardware() -> str:
    return (
        f"{processor_name()}, {os.cpu_count()} cores, {kernel_path()} kernel, "
        f"onnxruntime {onnxruntime.__version__}, Python {platform.python_version()}"
    )
