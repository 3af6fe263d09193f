"""Checkpoint -> one self-describing, verified ONNX file."""

from cbof.export.exporter import export
from cbof.export.int8 import export_int8

__all__ = ["export", "export_int8"]
