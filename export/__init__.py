"""Checkpoint -> one self-describing, verified ONNX file."""

from cbof.export.exporter import export

__all__ = ["export"]
