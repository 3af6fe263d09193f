"""The IPluginV3 that launches the fused kernel.

It has no state: the grid follows from the codebook's shape, so nothing needs serialising.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import pycuda.driver as cuda
import tensorrt as trt

from cbof.runtime.errors import CbofError
from cbof.runtime.inference.backends.cuda import gpu
from cbof.runtime.inference.backends.trt.graph import PLUGIN_NAMESPACE, PLUGIN_VERSION
from cbof.runtime.native import OP_NAME

# pycuda cannot adopt a stream by its handle, so runners list theirs here.
STREAMS: dict[int, Any] = {}

# TensorRT 10.3 keeps a bare pointer to what `get_fields_to_serialize` returns.
_NO_FIELDS = trt.PluginFieldCollection([])


@contextmanager
def signals_deferred() -> Iterator[None]:
    """TensorRT swallows what a callback raises, so a signal's handler must not run inside one."""
    on_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if on_main else ()
    arrived: list[int] = []
    handlers = {
        number: signal.signal(number, lambda which, frame: arrived.append(which))
        for number in numbers
        if callable(signal.getsignal(number))
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for which in arrived:
            signal.raise_signal(which)


class Plugin(trt.IPluginV3, trt.IPluginV3OneCore, trt.IPluginV3OneBuild, trt.IPluginV3OneRuntime):
    def __init__(self) -> None:
        for base in Plugin.__bases__:
            base.__init__(self)
        self.plugin_name, self.plugin_version = OP_NAME, PLUGIN_VERSION
        self.plugin_namespace, self.num_outputs = PLUGIN_NAMESPACE, 1

    def get_capability_interface(self, kind: Any) -> "Plugin":
        return self

    def clone(self) -> "Plugin":
        return Plugin()

    def attach_to_context(self, context: Any) -> "Plugin":
        return Plugin()

    def get_fields_to_serialize(self) -> Any:
        return _NO_FIELDS

    def get_output_data_types(self, input_types: Any) -> list[Any]:
        return [trt.DataType.FLOAT]

    def get_output_shapes(self, inputs: Any, shape_inputs: Any, builder: Any) -> list[Any]:
        x, codebook, _ = inputs
        shape = trt.DimsExprs(2)
        shape[0] = x[0]
        shape[1] = builder.operation(trt.DimensionOperation.PROD, codebook[0], codebook[1])
        return [shape]

    def supports_format_combination(self, position: int, tensors: Any, input_count: int) -> bool:
        tensor = tensors[position].desc
        types = (trt.DataType.FLOAT, trt.DataType.HALF) if position == 0 else (trt.DataType.FLOAT,)
        return tensor.format == trt.TensorFormat.LINEAR and tensor.type in types

    # TensorRT 10.3 requires these three, though there is nothing for them to do.
    def configure_plugin(self, inputs: Any, outputs: Any) -> None: ...
    def on_shape_change(self, inputs: Any, outputs: Any) -> None: ...
    def set_tactic(self, tactic: int) -> None: ...

    def enqueue(
        self,
        metadata: Any,
        _: Any,
        inputs: list[int],
        outputs: list[int],
        workspace: int,
        stream: int,
    ) -> None:
        x, codebook, _ = metadata
        call = [*inputs, *outputs], tuple(x.dims), tuple(codebook.dims), x.type == trt.DataType.HALF
        if stream in STREAMS:
            gpu().launch(*call, STREAMS[stream])
            return
        with gpu().current():  # the builder is timing us on its own stream, and perhaps thread
            cuda.Context.synchronize()
            gpu().launch(*call)
            cuda.Context.synchronize()


class Creator(trt.IPluginCreatorV3One):
    def __init__(self) -> None:
        trt.IPluginCreatorV3One.__init__(self)
        self.name, self.plugin_version = OP_NAME, PLUGIN_VERSION
        self.plugin_namespace, self.field_names = PLUGIN_NAMESPACE, _NO_FIELDS

    def create_plugin(self, name: str, fields: Any, phase: Any) -> Plugin:
        return Plugin()


@cache
def register() -> Creator:
    """Once; the cache also keeps the creator alive, as the registry requires."""
    creator = Creator()
    if not trt.get_plugin_registry().register_creator(creator, PLUGIN_NAMESPACE):
        raise CbofError(f"TensorRT refused to register the {OP_NAME} plugin")
    return creator
