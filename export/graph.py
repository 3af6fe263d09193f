"""PyTorch network -> ONNX graph."""

import copy
import logging
import warnings

import onnx
import onnx.inliner
import torch
from torch import nn

from cbof.export.portable_op import IR_VERSION, OPSET, portable_function
from cbof.model.networks.crop_nets import CropNet
from cbof.model.networks.detector_nets import DetectorNet
from cbof.runtime.errors import CbofError, first_line
from cbof.runtime.inference.backends import InputShape
from cbof.runtime.native import OP_DOMAIN

INPUT, OUTPUT = "image", "answer"


def to_onnx(network: nn.Module, example: InputShape, fixed: bool = False) -> onnx.ModelProto:
    """A graph with a dynamic batch and, unless `fixed`, size, and a portable body for the op."""
    sizes = {0: "batch"} if fixed else {0: "batch", 2: "height", 3: "width"}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists every absent optional op
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            program = torch.onnx.export(
                _OneBatch(network).eval(),
                (torch.zeros(2, *example),),
                input_names=[INPUT],
                output_names=[OUTPUT],
                dynamic_shapes=(sizes,),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = first_line(error.__cause__ or error)[:300]
            raise CbofError(f"PyTorch cannot export this network: {cause}") from error
    assert program is not None
    model = stripped(program.model_proto)
    graph = model.graph
    fused = [node for node in graph.node if node.domain == OP_DOMAIN]
    grids = sorted({node.attribute[0].i for node in fused})
    model.functions.extend(map(portable_function, grids))
    if len(grids) > 1:  # a body serves one grid, so each node must name its own
        for function, grid in zip(model.functions[-len(grids) :], grids, strict=True):
            function.overload = f"grid{grid}"
        for node in fused:
            node.overload = f"grid{node.attribute[0].i}"
    return model


def stripped(model: onnx.ModelProto) -> onnx.ModelProto:
    """Without its maker's notes, which hold stack traces and paths of the machine that ran it."""
    model.ir_version, model.producer_name, model.producer_version = IR_VERSION, "cbof", ""
    graph = model.graph
    model.ClearField("metadata_props")
    model.ClearField("doc_string")
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    graph.ClearField("value_info")
    return model


def to_plain(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same graph in standard ops only."""
    plain = onnx.inliner.inline_local_functions(model)
    standard = [opset for opset in plain.opset_import if not opset.domain]
    plain.ClearField("opset_import")
    plain.opset_import.extend(standard)
    return plain


class _OneBatch(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = copy.deepcopy(network)
        if isinstance(self.network, CropNet):
            self.network.fold_head_norm()
        if isinstance(self.network, DetectorNet):
            self.network.fold_patches()

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        answer: torch.Tensor = self.network(image)
        return answer
