"""Checkpoint -> one self-describing, verified ONNX file."""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cbof.export.exporter import export
    from cbof.export.int8 import export_int8

__all__ = ["export", "export_int8"]

# Imported on first use, so that the op's portable body needs no PyTorch.
_HOMES = {"export": "exporter", "export_int8": "int8"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


class _Verb(ModuleType):
    """So that `cbof.export(…)` works as `cbof.train(…)` does, though it names this package."""

    def __call__(self, *arguments: Any, **options: Any) -> Path:
        from cbof.export.verb import export_file

        return export_file(*arguments, **options)


sys.modules[__name__].__class__ = _Verb
