"""From a prepared ONNX graph to a serialised engine."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import tensorrt as trt
from rich.console import Console
from rich.progress import Progress, TaskID

from cbof.runtime.errors import CbofError
from cbof.runtime.inference.backends import InputShape

_WORKSPACE = 256 * 2**20  # a Jetson's GPU shares its memory with everything else


class _Logger(trt.ILogger):
    """Keeps TensorRT's last error, for the one line that the user will see."""

    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self._last_error = ""

    def log(self, severity: Any, message: str) -> None:
        if int(severity) <= int(trt.ILogger.Severity.ERROR):
            self._last_error = message

    def failure(self, action: str) -> CbofError:
        reason, self._last_error = self._last_error, ""
        return CbofError(f"TensorRT could not {action}" + (f": {reason[:300]}" if reason else ""))


LOGGER = _Logger()  # TensorRT wants one for the whole process, alive until it ends


def started(kind: Callable[[Any], Any]) -> Any:
    """A builder or a runtime. The bindings raise TypeError where CUDA cannot start."""
    try:
        return kind(LOGGER)
    except TypeError as error:
        raise LOGGER.failure("start CUDA") from error


class _Monitor(trt.IProgressMonitor):
    def __init__(self, progress: Progress) -> None:
        trt.IProgressMonitor.__init__(self)
        self._progress, self._tasks = progress, dict[str, TaskID]()

    def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
        self._tasks[phase_name] = self._progress.add_task(phase_name, total=num_steps)

    def step_complete(self, phase_name: str, step: int) -> bool:
        self._progress.update(self._tasks[phase_name], completed=step + 1)
        return True

    def phase_finish(self, phase_name: str) -> None:
        self._progress.remove_task(self._tasks.pop(phase_name))


def build(
    graph: bytes,
    shapes: Sequence[InputShape],
    plugin: bool,
    adjust: Callable[[Any], None] = lambda config: None,
) -> bytes:
    """An engine with one profile for each shape, since kernels are tuned to a profile's optimum."""
    builder = started(trt.Builder)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, LOGGER)
    if not parser.parse(graph):
        raise CbofError(f"TensorRT could not read the graph: {parser.get_error(0).desc()[:300]}")
    layers = [network.get_layer(index).type for index in range(network.num_layers)]
    if plugin and trt.LayerType.PLUGIN_V3 not in layers:
        raise CbofError("TensorRT's parser left the plugin out")
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE)
    config.clear_flag(trt.BuilderFlag.TF32)  # on by default, and only as exact as float16
    config.max_aux_streams = 0  # the plugin can launch on our stream only
    for shape in shapes:
        profile = builder.create_optimization_profile()
        profile.set_shape(network.get_input(0).name, *[(1, *shape)] * 3)
        config.add_optimization_profile(profile)
    adjust(config)
    with Progress(
        console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as progress:
        config.progress_monitor = _Monitor(progress)
        plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise LOGGER.failure("build an engine")
    return bytes(plan)
