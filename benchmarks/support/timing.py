"""Timing contestants fairly."""

import logging
import os
import platform
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
import onnxruntime

from cbof.runtime.native import kernel_path
from cbof.runtime.platform.contention import seconds_free
from cbof.runtime.platform.device import processor_name

Name = TypeVar("Name")


def take_turns(
    contestants: Mapping[Name, Callable[[], object]], rounds: int, calls: int
) -> dict[Name, list[float]]:
    """Every call's seconds. Turns are short, so that a change in the machine hits everyone."""
    times: dict[Name, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, call in contestants.items():
            call()
            for _ in range(calls):
                start = time.perf_counter()
                call()
                times[name].append(time.perf_counter() - start)
    return times


def median_seconds(
    contestants: Mapping[Name, Callable[[], object]], rounds: int, calls: int
) -> dict[Name, float]:
    times = take_turns(contestants, rounds, calls)
    return {name: float(np.median(seconds)) for name, seconds in times.items()}


def warn_if_busy() -> None:
    began, was_free = time.perf_counter(), seconds_free()
    while time.perf_counter() - began < 0.3:
        pass
    free, cores = (
        (seconds_free() - was_free) / (time.perf_counter() - began),
        len(os.sched_getaffinity(0)),
    )
    if cores - free > max(0.3, 0.25 * cores):
        told = "This machine is busy: other work has %.1f of its %d core(s), so times will run high"
        logging.getLogger("cbof").warning(told, cores - free, cores)


def hardware() -> str:
    return (
        f"{processor_name()}, {os.cpu_count()} cores, {kernel_path()} kernel, "
        f"onnxruntime {onnxruntime.__version__}, Python {platform.python_version()}"
    )
