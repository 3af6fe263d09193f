"""The CPU backend."""

from typing import Any

import onnxruntime

from cbof.runtime.images import Floats
from cbof.runtime.native import custom_op_library


def session_options(threads: int = 1, fused: bool = True) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # errors arrive as exceptions
    # Idle workers would otherwise spin between frames, on cores that the vehicle needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if fused:
        options.register_custom_ops_library(custom_op_library())
    return options


def open_session(model: bytes, options: Any) -> Any:
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class OnnxRuntimeRunner:
    name = "onnxruntime"

    def __init__(self, model: bytes, threads: int = 1, fused: bool = True) -> None:
        self.session = open_session(model, session_options(threads, fused))
        self._input = self.session.get_inputs()[0].name
        self.outputs: list[str] = [output.name for output in self.session.get_outputs()]
        self.metadata: dict[str, str] = self.session.get_modelmeta().custom_metadata_map

    def __call__(self, batch: Floats) -> Floats:
        answers: Floats = self.session.run(self.outputs, {self._input: batch})[0]
        return answers
