"""Our ONNX file as TensorRT must see it. Nothing here needs TensorRT."""

import numpy as np
import onnx
import onnx.inliner
from onnx import TensorProto, helper, numpy_helper

from cbof.runtime.native import OP_DOMAIN

PLUGIN_NAMESPACE, PLUGIN_VERSION = "", "1"
_CONVOLUTIONAL = ("Conv", "Relu", "Add", "MaxPool")


def has_fused_op(model: bytes) -> bool:
    return any(node.domain == OP_DOMAIN for node in onnx.load_from_string(model).graph.node)


def dequantised(content: bytes) -> bytes | None:
    """An int8 file in float, with the weights that it has; None if it is in float already.

    Its unsigned activations suit CPUs, and TensorRT takes only signed ones.
    """
    model = onnx.load_from_string(content)
    graph, nodes = model.graph, []
    if all(node.op_type != "QuantizeLinear" for node in graph.node):
        return None
    constants = {x.name: numpy_helper.to_array(x) for x in graph.initializer}
    renamed: dict[str, str] = {}
    for node in graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]
        if node.op_type not in ("QuantizeLinear", "DequantizeLinear"):
            nodes.append(node)
        elif (steps := constants.get(node.input[0])) is not None:
            scales = constants[node.input[1]].reshape(-1, *[1] * (steps.ndim - 1))
            constants[node.output[0]] = (steps * scales).astype(np.float32)
        elif node.op_type == "QuantizeLinear" and not constants[node.input[2]]:
            # A range that starts at zero stands for the ReLU that quantising took out.
            nodes.append(helper.make_node("Relu", node.input[:1], node.output))
        else:
            renamed[node.output[0]] = node.input[0]
    used = {name for node in nodes for name in node.input}
    kept = [numpy_helper.from_array(x, name) for name, x in constants.items() if name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    serialised: bytes = model.SerializeToString()
    return serialised


def prepared(content: bytes, plugin: bool, half: bool) -> bytes:
    """With the op as a plugin node or as its inlined body, and with its precision written in."""
    model = onnx.load_from_string(content)
    if half:
        _convolve_in_half(model.graph, keeps_half=OP_DOMAIN if plugin else None)
    if plugin:
        # Before 10.7 the parser silently prefers a local function; later it needs these two.
        model.ClearField("functions")
        names = {"plugin_namespace": PLUGIN_NAMESPACE, "plugin_version": PLUGIN_VERSION}
        for node in model.graph.node:
            if node.domain == OP_DOMAIN:
                node.attribute.extend(helper.make_attribute(*pair) for pair in names.items())
    else:
        model = onnx.inliner.inline_local_functions(model)
    serialised: bytes = model.SerializeToString()
    return serialised


def _convolve_in_half(graph: onnx.GraphProto, keeps_half: str | None) -> None:
    """Put the convolutions in float16. The rest stays float32: squared distances would overflow.

    Nodes of the domain `keeps_half` take float16 features as they are.
    """
    weights = {weight.name: weight for weight in graph.initializer}
    as_float: set[str] = {value.name for value in graph.input}
    as_half: dict[str, str] = {}  # a tensor's name, and that of its float16 twin
    nodes: list[onnx.NodeProto] = []

    def half(name: str) -> str:
        if name not in as_half:
            as_half[name] = f"{name}.half"
            if name in weights:
                values = numpy_helper.to_array(weights[name]).astype(np.float16)
                graph.initializer.append(numpy_helper.from_array(values, as_half[name]))
            else:
                nodes.append(
                    helper.make_node("Cast", [name], [as_half[name]], to=TensorProto.FLOAT16)
                )
        return as_half[name]

    def restore(name: str) -> None:
        if name in as_half and name not in as_float and name not in weights:
            nodes.append(helper.make_node("Cast", [as_half[name]], [name], to=TensorProto.FLOAT))
            as_float.add(name)

    for node in graph.node:
        fed_by_half = (
            bool(node.input) and node.input[0] in as_half and node.input[0] not in as_float
        )
        if node.op_type == "Conv" or (node.op_type in _CONVOLUTIONAL and fed_by_half):
            node.input[:] = [name and half(name) for name in node.input]
            as_half[node.output[0]] = f"{node.output[0]}.half"
            node.output[0] = as_half[node.output[0]]
        else:
            if node.domain == keeps_half and fed_by_half:
                node.input[0] = as_half[node.input[0]]
            for name in node.input:
                restore(name)
            as_float.update(node.output)
        nodes.append(node)
    for output in graph.output:
        restore(output.name)
    used = {name for node in nodes for name in node.input}
    kept = [weight for weight in graph.initializer if weight.name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
