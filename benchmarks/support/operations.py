"""What a network does, read from onnxruntime's own profile of it."""

import json
import math
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import onnxruntime

from cbof.runtime.images import Floats
from cbof.runtime.inference.backends.onnx_runtime import open_session, session_options
from cbof.runtime.native import OP_NAME

_RUNS = 30
_WEIGHTS_AT = {"Conv": 1, "ConvInteger": 1, "QLinearConv": 3}
_PRODUCTS = ("MatMul", "MatMulInteger", "QLinearMatMul", "Gemm")


class Operations(NamedTuple):
    multiply_adds: int  # of convolutions, matrix products and the fused op's distances
    quantised: bool
    pooling_share: float | None  # of the time, where there is a fused op


def operations(path: Path, batch: Floats) -> Operations:
    written, optimised = _profile(path, batch, False), _profile(path, batch, True)
    pooling = sum(node["dur"] for node in optimised if node["args"]["op_name"] == OP_NAME)
    return Operations(
        sum(_multiply_adds(node["args"]) for node in written),
        any("Quantize" in node["args"]["op_name"] for node in written),
        pooling / sum(node["dur"] for node in optimised) if pooling else None,
    )


def _profile(path: Path, batch: Floats, optimised: bool) -> list[dict[str, Any]]:
    options = session_options()
    if not optimised:  # optimising pads channels, and prepacking hides the weights' shapes
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.disable_prepacking", "1")
    with tempfile.TemporaryDirectory() as folder:
        options.enable_profiling, options.profile_file_prefix = True, str(Path(folder, "profile"))
        session = open_session(path.read_bytes(), options)
        for _ in range(_RUNS if optimised else 1):
            session.run(None, {session.get_inputs()[0].name: batch})
        events = json.loads(Path(session.end_profiling()).read_bytes())
    nodes = [event for event in events if "output_type_shape" in event.get("args", {})]
    return nodes[len(nodes) // 2 :] if optimised else nodes  # the first runs are cold


def _multiply_adds(node: dict[str, Any]) -> int:
    inputs, outputs = _shapes(node["input_type_shape"]), _shapes(node["output_type_shape"])
    if node["op_name"] in _WEIGHTS_AT:
        return math.prod(outputs[0]) * math.prod(inputs[_WEIGHTS_AT[node["op_name"]]][1:])
    if node["op_name"] in _PRODUCTS:
        return math.prod(outputs[0]) * inputs[0][-1]
    return math.prod(inputs[0]) * inputs[1][1] if node["op_name"] == OP_NAME else 0


def _shapes(tensors: Iterable[dict[str, list[int]]]) -> list[list[int]]:
    return [shape for tensor in tensors for shape in tensor.values()]
