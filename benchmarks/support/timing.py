"""Timing contestants fairly."""

import logging
import os
import platform
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np
import onnxruntime

from cbof.runtime.native import kernel_path
from cbof.runtime.platform.device import processor_name
from cbof.runtime.scheduling.costs import Clock

Name = TypeVar("Name")

_IDLE = slice(4, 6)  # of a core's line in /proc/stat: idle, and waiting for a disk


def take_turns(
    contestants: Mapping[Name, Callable[[], object]],
    rounds: int,
    calls: int,
    clock: Clock = time.perf_counter,
) -> dict[Name, list[float]]:
    """Every call's seconds. Turns are short, so that a change in the machine hits everyone."""
    times: dict[Name, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, call in contestants.items():
            call()
            for _ in range(calls):
                start = clock()
                call()
                times[name].append(clock() - start)
    return times


def median_seconds(
    contestants: Mapping[Name, Callable[[], object]],
    rounds: int,
    calls: int,
    clock: Clock = time.perf_counter,
) -> dict[Name, float]:
    times = take_turns(contestants, rounds, calls, clock)
    return {name: float(np.median(seconds)) for name, seconds in times.items()}


def seconds_free() -> float:
    """In all, that this thread ran or a core open to it was idle. Where the system does not say,
    it runs with the clock, as if there were never a rival."""
    try:
        lines, ours = Path("/proc/stat").read_bytes().split(b"\nintr")[0], os.sched_getaffinity(0)
    except (OSError, AttributeError):
        return time.perf_counter()
    cores = (line.split() for line in lines.splitlines()[1:] if line.startswith(b"cpu"))
    ticks = sum(int(count) for core in cores if int(core[0][3:]) in ours for count in core[_IDLE])
    return ticks / os.sysconf("SC_CLK_TCK") + time.thread_time()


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
