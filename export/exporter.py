"""Export, compare with PyTorch, and only then write."""

from dataclasses import replace
from functools import partial

import onnx
import torch
from torch import nn

from cbof.export.graph import to_onnx, to_plain
from cbof.model.checkpoint import Checkpoint, checkpoint_file
from cbof.runtime.backends.agreement import TOLERANCE, worst_disagreement
from cbof.runtime.backends.onnx_runtime import OnnxRuntimeRunner
from cbof.runtime.errors import CbofError
from cbof.runtime.files import PathLike, check_outputs, write_atomically
from cbof.runtime.images import Floats
from cbof.runtime.model_file import probe_input


def export(checkpoint: PathLike, out: PathLike, plain: bool = False) -> float:
    """Write the checkpoint as ONNX, and return the file's largest difference from PyTorch."""
    check_outputs([out], [checkpoint_file(checkpoint)])
    loaded = Checkpoint.load(checkpoint)
    model = to_onnx(loaded.network)
    if plain:
        model = to_plain(model)
    probe = _torch_answer(loaded.network, probe_input()).ravel().tolist()
    description = replace(loaded.description, probe=tuple(round(value, 5) for value in probe))
    onnx.helper.set_model_props(model, description.to_metadata())
    onnx.checker.check_model(model)
    content = model.SerializeToString()
    worst = verify(content, loaded.network, description.resolutions)
    write_atomically(out, content)
    return worst


def verify(model: bytes, network: nn.Module, resolutions: tuple[int, ...]) -> float:
    """Compare at every resolution and at an odd, non-square size, with and without the kernel."""
    even = max(resolutions) // 16 * 16
    shapes = [(1, side, side) for side in resolutions] + [(1, even + 5, even + 23)]
    worst = 0.0
    for fused in (True, False):
        runner = OnnxRuntimeRunner(model, fused=fused)
        difference, size = worst_disagreement(runner, partial(_torch_answer, network), shapes)
        if difference > TOLERANCE:
            raise CbofError(
                f"the exported graph differs from PyTorch by {difference:.2g} at {size} "
                f"{'with' if fused else 'without'} the kernel, so nothing was written"
            )
        worst = max(worst, difference)
    return worst


@torch.no_grad()
def _torch_answer(network: nn.Module, batch: Floats) -> Floats:
    answer: Floats = network(torch.from_numpy(batch)).numpy()
    return answer
