"""Getting an engine that is known to be right: from the cache, or built and checked here."""

import logging
from collections.abc import Sequence

import tensorrt as trt

from cbof.runtime.errors import CbofError
from cbof.runtime.inference.backends import InputShape, Runner
from cbof.runtime.inference.backends.agreement import HALF_TOLERANCE, TOLERANCE, worst_disagreement
from cbof.runtime.inference.backends.cache import CacheEntry
from cbof.runtime.inference.backends.cuda import gpu, kernel_source
from cbof.runtime.inference.backends.onnx_runtime import OnnxRuntimeRunner
from cbof.runtime.inference.backends.trt import builder, graph, plugin
from cbof.runtime.inference.backends.trt.runner import TensorRtRunner

_log = logging.getLogger("cbof")

_OLDEST = (10, 3)


def open_engine(
    model: bytes, shapes: Sequence[InputShape], reference: Runner, half: bool
) -> Runner:
    if tuple(map(int, trt.__version__.split(".")[:2])) < _OLDEST:
        raise CbofError(
            f"TensorRT {trt.__version__} is older than 10.3: flash JetPack 6.1 or later"
        )
    if in_float := graph.dequantised(model):
        model, reference = in_float, OnnxRuntimeRunner(in_float)
    portable = _Engine(model, shapes, reference, half, with_plugin=False)
    if not graph.has_fused_op(model):
        return portable.cached() or portable.built()
    fused = _Engine(model, shapes, reference, half, with_plugin=True)
    if runner := fused.cached():
        return runner
    if runner := portable.cached():  # so that a build that fails is not repeated at every start
        _log.warning(
            "The fused plugin failed here before; to try again, delete %s", portable.entry.path
        )
        return runner
    try:
        return fused.built()
    except CbofError as error:
        _log.warning(
            "The fused plugin failed, so the portable graph is built instead: %s", str(error)
        )
    return portable.built()


class _Engine:
    def __init__(
        self,
        model: bytes,
        shapes: Sequence[InputShape],
        reference: Runner,
        half: bool,
        with_plugin: bool,
    ) -> None:
        self._graph = graph.prepared(model, with_plugin, half)
        self._shapes, self._reference = list(shapes), reference
        self._half, self._with_plugin = half, with_plugin
        device = gpu().name, gpu().architecture, trt.__version__
        self.entry = CacheEntry(".engine", self._graph, self._shapes, device, kernel_source())

    def cached(self) -> Runner | None:
        if (plan := self.entry.load()) is None:
            return None
        try:
            self._load_plugin()
            return self._checked(plan)
        except CbofError as error:
            _log.warning("The cached engine is no longer good: %s", str(error))
            return None

    def built(self) -> Runner:
        self._load_plugin()
        _log.info("Building a TensorRT engine for %s; it is kept for the next start", gpu().name)
        with gpu().current(), plugin.signals_deferred():
            plan = builder.build(self._graph, self._shapes, self._with_plugin)
        runner = self._checked(plan)
        self.entry.save(plan)
        return runner

    def _load_plugin(self) -> None:
        if self._with_plugin:
            gpu().load_kernel()
            plugin.register()

    def _checked(self, plan: bytes) -> Runner:
        """The comparison also warms every context."""
        runner = TensorRtRunner(plan, self._shapes, "tensorrt-fp16" if self._half else "tensorrt")
        difference, size = worst_disagreement(runner, self._reference, self._shapes)
        if difference > (HALF_TOLERANCE if self._half else TOLERANCE):
            runner.close()
            raise CbofError(
                f"TensorRT's engine differs from onnxruntime by {difference:.2g} at {size}"
            )
        return runner
