"""Opening a backend by name, or the quickest one that works."""

import logging
import statistics
import time
from collections.abc import Sequence
from importlib import util

from cbof.runtime.errors import TENSORRT_CURE, CbofError, import_cure, missing_extra
from cbof.runtime.inference.backends import InputShape, Runner
from cbof.runtime.inference.backends.agreement import sample_input

_log = logging.getLogger("cbof")

BACKENDS = ("auto", "onnxruntime", "tensorrt", "tensorrt-fp16")
_ROUNDS = 9


def open_backend(name: str, model: bytes, shapes: Sequence[InputShape], on_cpu: Runner) -> Runner:
    """`on_cpu` is the model in onnxruntime: the fallback, and what any engine must agree with."""
    if name not in BACKENDS:
        raise CbofError(f"backend {name!r} is not one of: {', '.join(BACKENDS)}")
    if name == "onnxruntime" or (name == "auto" and not util.find_spec("tensorrt")):
        return on_cpu
    if name != "auto":
        return _open_tensorrt(model, shapes, on_cpu, half=name.endswith("fp16"))
    try:
        on_gpu = _open_tensorrt(model, shapes, on_cpu, half=False)
    except CbofError as error:
        _log.warning("Using onnxruntime, because %s", str(error))
        return on_cpu
    cpu, gpu = (_seconds(runner, shapes) for runner in (on_cpu, on_gpu))
    chosen = on_gpu if gpu < cpu else on_cpu
    _log.info(
        "Using %s: onnxruntime takes %.2f ms and TensorRT %.2f ms",
        chosen.name,
        cpu * 1e3,
        gpu * 1e3,
    )
    return chosen


def _open_tensorrt(
    model: bytes, shapes: Sequence[InputShape], on_cpu: Runner, half: bool
) -> Runner:
    if not util.find_spec("tensorrt"):
        raise CbofError(f"TensorRT is not installed: {TENSORRT_CURE}")
    try:
        from cbof.runtime.inference.backends.trt.engines import open_engine
    except ImportError as error:
        cure = missing_extra(error, "tensorrt") if isinstance(error, ModuleNotFoundError) else None
        raise CbofError(cure or f"TensorRT cannot load: {import_cure(error)}") from error
    return open_engine(model, shapes, on_cpu, half)


def _seconds(runner: Runner, shapes: Sequence[InputShape]) -> float:
    """For one image of each shape."""
    batches, times = [sample_input(shape, 1) for shape in shapes], []
    for _ in range(_ROUNDS):
        start = time.perf_counter()
        for batch in batches:
            runner(batch)
        times.append(time.perf_counter() - start)
    return statistics.median(times)
