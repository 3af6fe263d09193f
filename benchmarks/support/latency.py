"""`cbof bench`'s measurements."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from cbof.benchmarks.support.contestants import Contestant
from cbof.benchmarks.support.energy import millijoules
from cbof.benchmarks.support.footprint import footprint
from cbof.benchmarks.support.operations import operations
from cbof.benchmarks.support.scenes import scene
from cbof.benchmarks.support.timing import take_turns
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.inference.backends.onnx_runtime import OnnxRuntimeRunner
from cbof.runtime.inference.bundled import bundled_path, default_name
from cbof.runtime.inference.coverage import Tile
from cbof.runtime.inference.detector import open_detector
from cbof.runtime.inference.metadata import ERROR_MEASURES
from cbof.runtime.tracking.search.pyramid import Search

_CALLS_IN_A_TURN = 20
_FACE, _FPS = Square(640.0, 360.0, 200.0), 30  # about as large as AFLW2000's


@dataclass(frozen=True)
class Row:
    """Times are from a 720p frame, and a box, to the answer; for an unknown network, its own."""

    model: str
    backend: str
    precision: str
    threads: int
    resolution: int
    p50_ms: float
    p95_ms: float
    p99_ms: float
    per_second: float
    detect_ms: float | None  # a frame's share of the search, at 30 frames a second
    crop_ms: float | None
    network_ms: float
    pooling_ms: float | None  # within the network's
    unfused_ms: float | None  # the network, with the op's portable body
    file_kb: float
    parameters: int
    multiply_adds: int
    start_up_s: float
    peak_mb: float
    millijoules: float | None  # the whole board's
    validation_error: float | None
    error: float | None  # on the data that was given
    error_measure: str


def measure(contestants: Sequence[Contestant], calls: int, data: Path | None) -> list[Row]:
    errors: list[float | None] = [None] * len(contestants)
    if data:
        from cbof.benchmarks.support import accuracy  # needs the train extra

        errors = accuracy.errors(contestants, data)
    frame, counted = scene([_FACE]), [operations(x.path, x.batch) for x in contestants]
    steps: dict[tuple[int, str], Callable[[], object]] = {}
    for index, (x, ops) in enumerate(zip(contestants, counted, strict=True)):
        steps[index, "whole"] = partial(x.whole, frame, _FACE.box)
        steps[index, "network"] = partial(x.network, x.batch)
        if x.crop:
            steps[index, "crop"] = partial(x.crop, frame, _FACE.box)
        if ops.pooling_share and x.backend == OnnxRuntimeRunner.name:
            unfused = OnnxRuntimeRunner(x.path.read_bytes(), x.entry.threads, fused=False)
            steps[index, "unfused"] = partial(unfused, x.batch)
    times = take_turns(steps, -(-calls // _CALLS_IN_A_TURN), _CALLS_IN_A_TURN)
    medians = {step: float(np.median(seconds)) * 1000 for step, seconds in times.items()}
    rows, search = [], cache(_search_ms)
    for index, (x, ops, error) in enumerate(zip(contestants, counted, errors, strict=True)):
        whole, network, ours = times[index, "whole"], medians[index, "network"], x.metadata
        p50, p95, p99 = (np.percentile(whole, (50, 95, 99)) * 1000).tolist()
        start_up, peak = footprint(x)
        unfused_ms = medians.get((index, "unfused"))
        ladder = {r.resolution: r.error for r in ours.ladder} if ours and ours.validated else {}
        in_int8 = ops.quantised and x.backend == OnnxRuntimeRunner.name
        precision = "int8" if in_int8 else "fp16" if x.backend.endswith("fp16") else "fp32"
        rows.append(
            Row(
                model=x.entry.model,
                backend=x.backend,
                precision=precision,
                threads=x.entry.threads,
                resolution=x.resolution,
                p50_ms=p50,
                p95_ms=p95,
                p99_ms=p99,
                per_second=len(whole) / sum(whole),
                detect_ms=search(x.entry.threads, x.entry.backend) if ours and x.angles else None,
                crop_ms=medians.get((index, "crop")),
                network_ms=network,
                pooling_ms=network * ops.pooling_share
                if unfused_ms and ops.pooling_share
                else None,
                unfused_ms=unfused_ms,
                file_kb=x.path.stat().st_size / 1000,
                parameters=ours.parameters if ours else _stored_values(x.path),
                multiply_adds=ops.multiply_adds,
                start_up_s=start_up,
                peak_mb=peak,
                millijoules=millijoules(steps[index, "whole"]),
                validation_error=ladder.get(x.resolution),
                error=error,
                error_measure=ERROR_MEASURES[ours.task if ours else "pose"],
            )
        )
    return rows


def _search_ms(threads: int, backend: str) -> float:
    detector = open_detector(bundled_path(default_name("detector")), threads, backend)
    frame = scene([_FACE])
    search = Search((frame.shape[1], frame.shape[0]), {"head": detector.coverage}, None)

    def run(tiles: list[Tile]) -> object:
        return [detector.detect(frame, tile) for tile in tiles]

    steps = {x: partial(run, x.sweep(detector.takes_any_shape)) for x in search.levels}
    times = take_turns(steps, 1, 5)
    return sum(float(np.median(x)) / level.seconds for level, x in times.items()) * 1000 / _FPS


def _stored_values(path: Path) -> int:
    import onnx  # only a foreign file needs it

    graph = onnx.load(path, load_external_data=False).graph
    constants = [x.t for node in graph.node for x in node.attribute if x.HasField("t")]
    return sum(int(np.prod(tensor.dims)) for tensor in (*graph.initializer, *constants))
