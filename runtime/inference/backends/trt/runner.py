"""Running an engine: everything is allocated and bound once, so any shape is ready at once."""

import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pycuda.driver as cuda
import tensorrt as trt

from cbof.runtime.errors import CbofError
from cbof.runtime.images import Floats
from cbof.runtime.inference.backends import InputShape
from cbof.runtime.inference.backends.cuda import gpu
from cbof.runtime.inference.backends.trt.builder import LOGGER, started
from cbof.runtime.inference.backends.trt.plugin import STREAMS, signals_deferred


class _Lane:
    """One shape's context, with pinned and device buffers."""

    def __init__(self, engine: Any, profile: int, shape: InputShape, stream: Any) -> None:
        names = {
            engine.get_tensor_mode(name): name for name in map(engine.get_tensor_name, range(2))
        }
        source, result = names[trt.TensorIOMode.INPUT], names[trt.TensorIOMode.OUTPUT]
        self.stream, self.context = stream, engine.create_execution_context()
        if self.context is None:
            raise LOGGER.failure("make a context")
        self.context.set_optimization_profile_async(profile, stream.handle)
        if not self.context.set_input_shape(source, (1, *shape)):
            raise LOGGER.failure(f"take the shape {shape}")
        self.input = cuda.pagelocked_empty(shape, np.float32)
        self.output = cuda.pagelocked_empty(
            tuple(self.context.get_tensor_shape(result)), np.float32
        )
        self.on_device = cuda.mem_alloc(self.input.nbytes), cuda.mem_alloc(self.output.nbytes)
        for name, memory in zip((source, result), self.on_device, strict=True):
            self.context.set_tensor_address(name, int(memory))

    def run(self, image: Floats) -> Floats:
        self.input[...] = image
        cuda.memcpy_htod_async(self.on_device[0], self.input, self.stream)
        if not self.context.execute_async_v3(self.stream.handle):
            raise LOGGER.failure("run the engine")
        cuda.memcpy_dtoh_async(self.output, self.on_device[1], self.stream)
        self.stream.synchronize()
        return np.array(self.output[0])


class TensorRtRunner:
    """Safe to call from any thread. It runs only the shapes that the engine was built for."""

    def __init__(self, plan: bytes, shapes: Sequence[InputShape], name: str) -> None:
        self.name, self._turn = name, threading.Lock()
        self._lanes: dict[tuple[int, ...], _Lane] = {}
        owners: list[Any] = []  # each must outlive those after it
        self.close = weakref.finalize(self, _release, self._lanes, owners, self._turn)
        with gpu().current():
            owners.append(cuda.Stream())
            STREAMS[owners[0].handle] = owners[0]
            owners.append(started(trt.Runtime))
            owners.append(owners[1].deserialize_cuda_engine(plan))
            if owners[2] is None:
                raise LOGGER.failure("load the engine")
            for profile, shape in enumerate(shapes):
                self._lanes[shape] = _Lane(owners[2], profile, shape, owners[0])

    def __call__(self, batch: Floats) -> Floats:
        with self._turn, gpu().current(), signals_deferred():
            if batch.shape[1:] not in self._lanes:
                raise CbofError(f"the engine is closed, or has no profile for {batch.shape[1:]}")
            return np.array([self._lanes[batch.shape[1:]].run(image) for image in batch])


def _release(lanes: dict[tuple[int, ...], _Lane], owners: list[Any], turn: threading.Lock) -> None:
    """Also at exit, while CUDA is still up. All must go with their context current."""
    with turn, suppress(CbofError), gpu().current():
        lanes.clear()
        if owners:
            del STREAMS[owners[0].handle]
        while owners:
            owners.pop()
