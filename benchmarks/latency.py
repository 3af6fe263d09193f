"""Latency, size and energy of pose models, from a frame and a box to three angles."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from cbof.benchmarks.timing import take_turns
from cbof.runtime import jetson
from cbof.runtime.demo import PORTRAIT_FACE, portrait
from cbof.runtime.files import atomic_path
from cbof.runtime.pose import PoseEstimator

_CALLS_IN_A_TURN = 20
_POWER_SECONDS, _POWER_INTERVAL = 2.0, 0.1  # the sensor averages over tens of milliseconds


@dataclass(frozen=True)
class Row:
    model: str
    backend: str
    resolution: int
    p50_ms: float
    p95_ms: float
    p99_ms: float
    per_second: float
    file_kb: float
    parameters: int
    validation_error: float
    millijoules: float | None  # the whole board's, for a frame with one face


def measure(models: Sequence[str], backends: Sequence[str], threads: int, calls: int) -> list[Row]:
    entries = [
        (model, estimator, rung)
        for model in models
        for estimator in (PoseEstimator(model, threads, backend) for backend in backends)
        for rung in estimator.ladder
    ]
    contestants = {
        index: partial(estimator.estimate, portrait(), [PORTRAIT_FACE.box], rung.resolution)
        for index, (_, estimator, rung) in enumerate(entries)
    }
    times = take_turns(contestants, -(-calls // _CALLS_IN_A_TURN), _CALLS_IN_A_TURN)
    rows = []
    for index, (model, estimator, rung) in enumerate(entries):
        p50, p95, p99 = (np.percentile(times[index], (50, 95, 99)) * 1000).tolist()
        opened = estimator.model
        size = opened.path.stat().st_size / 1000, opened.description.parameters
        rate, energy = len(times[index]) / sum(times[index]), millijoules(contestants[index])
        rows.append(
            Row(
                model,
                opened.run.name,
                rung.resolution,
                p50,
                p95,
                p99,
                rate,
                *size,
                rung.error,
                energy,
            )
        )
    return rows


def millijoules(
    call: Callable[[], object], clock: Callable[[], float] = time.perf_counter
) -> float | None:
    """Mean power while calling without pause, times a call's length. None without power rails."""
    if not (rails := jetson.power_rails()):
        return None
    readings, busy, calls = [], 0.0, 0
    while busy < _POWER_SECONDS:
        start = clock()
        while (elapsed := clock() - start) < _POWER_INTERVAL:
            call()
            calls += 1
        busy += elapsed
        readings.append(jetson.watts(rails))
    return float(np.mean(readings)) * busy / calls * 1000


def plot(rows: Sequence[Row], path: Path) -> None:
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    for name in dict.fromkeys((row.model, row.backend) for row in rows):
        ladder = [
            (r.p50_ms, r.validation_error, r.resolution)
            for r in rows
            if (r.model, r.backend) == name
        ]
        axes.plot(
            *list(zip(*ladder, strict=True))[:2], "o-", label=" on ".join(name).replace("$", r"\$")
        )
        for latency, error, resolution in ladder:
            axes.annotate(f" {resolution} px", (latency, error), va="bottom")
    axes.set(xlabel="median latency, ms", ylabel="validation error, degrees", xlim=(0, None))
    axes.legend()
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=110)
