"""The fused op beside the quickest stock-op form, both inside onnxruntime on one thread."""

import statistics
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Annotated

import numpy as np
import onnx
import onnxruntime
import typer
from onnx import helper, numpy_helper

from cbof.benchmarks.support.reference import SHAPES
from cbof.benchmarks.support.timing import hardware, median_seconds
from cbof.export.portable_op import IR_VERSION, OPSETS, Nodes, single_op_model
from cbof.runtime.images import Floats
from cbof.runtime.inference.backends.onnx_runtime import open_session, session_options
from cbof.runtime.native import run_multiply_adds

_PEAK_ROUNDS = 300_000  # long enough to drown the cost of the call


def stock_model(
    codebook: Floats, sigma: Floats, grid: int, side: int, codewords_last: bool, square_op: bool
) -> onnx.ModelProto:
    """All regions in one batched MatMul, for one size, with every constant worked out ahead.

    The flags choose among equivalent forms; which is quickest depends on the shape.
    """
    regions, _, channels = codebook.shape
    cell, nodes = side // grid, Nodes()
    weights = {
        "v": -2 * codebook,
        "v_squares": np.square(codebook).sum(2, keepdims=True),
        "scales": -1 / sigma[:, :, None],
    }
    inner, outer = (2, 1) if codewords_last else (1, 2)  # the channel axis, and the position axis
    if grid == 1 and not codewords_last:
        x = nodes.add("Reshape", "X", [1, channels, -1])
    else:
        cells = nodes.add("Reshape", "X", [channels, grid, cell, grid, cell])
        order = [1, 3, 2, 4, 0] if codewords_last else [1, 3, 0, 2, 4]
        shape = [regions, -1, channels] if codewords_last else [regions, channels, -1]
        x = nodes.add("Reshape", nodes.add("Transpose", cells, perm=order), shape)
    if codewords_last:
        weights = {name: value.transpose(0, 2, 1) for name, value in weights.items()}
    products = nodes.add("MatMul", *((x, "v") if codewords_last else ("v", x)))
    if square_op:
        x_squares = nodes.add("ReduceSumSquare", x, [inner])
    else:
        x_squares = nodes.add("ReduceSum", nodes.add("Mul", x, x), [inner])
    squared = nodes.add("Add", nodes.add("Add", products, x_squares), "v_squares")
    logits = nodes.add("Mul", nodes.add("Sqrt", nodes.add("Relu", squared)), "scales")
    means = nodes.add("ReduceMean", nodes.add("Softmax", logits, axis=inner), [outer], keepdims=0)
    output = nodes.add("Reshape", means, [1, -1])
    graph = helper.make_graph(
        nodes,
        "stock",
        [helper.make_tensor_value_info("X", onnx.TensorProto.FLOAT, [1, channels, side, side])],
        [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.ascontiguousarray(x), name) for name, x in weights.items()],
    )
    return helper.make_model(graph, opset_imports=OPSETS[:1], ir_version=IR_VERSION)


def _bound(model: onnx.ModelProto, x: Floats, answer: Floats) -> Callable[[], object]:
    """A run with its buffers bound, which leaves the least of Python in the timing."""
    session = open_session(model.SerializeToString(), session_options())
    binding = session.io_binding()
    # In onnxruntime's own memory, aligned as the layer before would have left it.
    value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(x.shape, np.float32)
    value.update_inplace(x)
    binding.bind_ortvalue_input("X", value)
    name = session.get_outputs()[0].name
    binding.bind_output(name, "cpu", 0, np.float32, answer.shape, answer.ctypes.data)
    return partial(session.run_with_iobinding, binding)


def measure(shape: tuple[int, int, int, int], rounds: int) -> dict[str, float]:
    channels, codewords, grid, side = shape
    random = np.random.default_rng(0)
    x = random.standard_normal((1, channels, side, side), np.float32)
    codebook = random.standard_normal((grid * grid, codewords, channels), np.float32)
    sigma = random.uniform(0.5, 1.5, codebook.shape[:2]).astype(np.float32)
    models = {"fused": single_op_model(grid, codebook, sigma)}
    for flags in product((False, True), repeat=2):
        models[f"stock {flags}"] = stock_model(codebook, sigma, grid, side, *flags)
    answers = {name: np.zeros((1, sigma.size), np.float32) for name in models}
    contestants = {name: _bound(model, x, answers[name]) for name, model in models.items()}
    contestants["peak"] = partial(run_multiply_adds, _PEAK_ROUNDS)
    seconds = median_seconds(contestants, rounds, calls=20)
    peak = run_multiply_adds(_PEAK_ROUNDS) / seconds.pop("peak")
    fused = seconds.pop("fused")
    return {
        "fused": fused,
        "stock": min(seconds.values()),
        "share_of_peak": x.size * codewords / fused / peak,
        "difference": max(float(np.abs(y - answers["fused"]).max()) for y in answers.values()),
    }


def main(rounds: Annotated[int, typer.Option(min=1)] = 40) -> None:
    print(hardware(), end="\n\n")
    print("| D, K, grid, side | Stock, µs | Fused, µs | Speed-up | Share of peak | Difference |")
    print("|---|---|---|---|---|---|")
    gains = []
    for shape in SHAPES:
        result = measure(shape, rounds)
        gains.append(result["stock"] / result["fused"])
        print(
            f"| {', '.join(map(str, shape))} | {result['stock'] * 1e6:.1f} | "
            f"{result['fused'] * 1e6:.1f} | {gains[-1]:.2f}× | {result['share_of_peak']:.0%} | "
            f"{result['difference']:.0e} |"
        )
    print(f"\nGeometric mean: {statistics.geometric_mean(gains):.2f}×")


if __name__ == "__main__":
    typer.run(main)
