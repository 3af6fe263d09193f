"""BoFHistogram in standard ops: the body that runs where the fused kernel is not loaded."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from cbof.runtime.native import OP_DOMAIN, OP_NAME, OP_VERSION

OPSET = 18
IR_VERSION = 10  # JetPack 6's onnxruntime refuses anything above 11
OPSETS = [helper.make_opsetid("", OPSET), helper.make_opsetid(OP_DOMAIN, OP_VERSION)]


class Nodes(list[onnx.NodeProto]):
    """Appends nodes and names their outputs. Lists and floats become constants."""

    def add(self, op: str, *inputs: str | list[int] | int | float, **attributes: Any) -> str:
        names = [name if isinstance(name, str) else self.constant(name) for name in inputs]
        output = f"bof_{op.lower()}_{len(self)}"
        self.append(helper.make_node(op, names, [output], **attributes))
        return output

    def constant(self, value: list[int] | int | float) -> str:
        array = np.array(value, np.float32 if isinstance(value, float) else np.int64)
        return self.add("Constant", value=numpy_helper.from_array(array))


def portable_function(grid: int) -> onnx.FunctionProto:
    """The model-local function, unrolled for one grid, since ONNX cannot loop over an attribute."""
    nodes = Nodes()
    # TensorRT before 10.8 confuses these with outer tensors of the same name.
    x, codebook, sigma = inputs = ["bof_x", "bof_codebook", "bof_sigma"]
    shape = nodes.add("Shape", x)
    rows, columns = (_edges(nodes, nodes.add("Gather", shape, [axis]), grid) for axis in (2, 3))
    histograms = []
    for i in range(grid):
        band = nodes.add("Slice", x, rows[i], rows[i + 1], [2])
        for j in range(grid):
            region = nodes.add("Slice", band, columns[j], columns[j + 1], [3])
            own = [i * grid + j], [i * grid + j + 1], [0]
            codewords, widths = nodes.add("Slice", codebook, *own), nodes.add("Slice", sigma, *own)
            histograms.append(_histogram(nodes, region, codewords, widths))
    output = nodes.add("Concat", *histograms, axis=1)
    return helper.make_function(OP_DOMAIN, OP_NAME, inputs, [output], nodes, OPSETS[:1], ["grid"])


def _edges(nodes: Nodes, size: str, grid: int) -> list[str]:
    inner = [nodes.add("Div", nodes.add("Mul", size, [i]), [grid]) for i in range(1, grid)]
    return [nodes.constant([0]), *inner, size]


def _histogram(nodes: Nodes, region: str, codewords: str, widths: str) -> str:
    """N x D x h x w, 1 x K x D and 1 x K -> N x K."""
    # Taking the codewords' mean off both sides lessens the cancellation in the expanded square.
    centre = nodes.add("ReduceMean", codewords, [1])
    v = nodes.add("Sub", codewords, centre)
    positions = nodes.add("Transpose", nodes.add("Reshape", region, [0, 0, -1]), perm=[0, 2, 1])
    x = nodes.add("Sub", positions, centre)
    columns = nodes.add("Squeeze", nodes.add("Transpose", v, perm=[0, 2, 1]), [0])
    products = nodes.add("MatMul", x, nodes.add("Mul", columns, -2.0))
    x_squares = nodes.add("ReduceSum", nodes.add("Mul", x, x), [2])
    v_squares = nodes.add("ReduceSum", nodes.add("Mul", v, v), [2], keepdims=0)
    squared = nodes.add("Add", nodes.add("Add", products, x_squares), v_squares)
    distances = nodes.add("Sqrt", nodes.add("Relu", squared))
    votes = nodes.add(
        "Softmax", nodes.add("Div", distances, nodes.add("Mul", widths, -1.0)), axis=2
    )
    return nodes.add("ReduceMean", votes, [1], keepdims=0)


def single_op_model(
    grid: int, codebook: np.ndarray | None = None, sigma: np.ndarray | None = None
) -> onnx.ModelProto:
    """A graph of the op alone, with no body. Weights that are not given become inputs."""
    weights = {"codebook": codebook, "sigma": sigma}
    inputs = ["X", *(name for name, value in weights.items() if value is None)]
    graph = helper.make_graph(
        [helper.make_node(OP_NAME, ["X", *weights], ["Y"], domain=OP_DOMAIN, grid=grid)],
        OP_NAME,
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in inputs],
        [helper.make_tensor_value_info("Y", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(x, name) for name, x in weights.items() if x is not None],
    )
    return helper.make_model(graph, opset_imports=OPSETS, ir_version=IR_VERSION)
