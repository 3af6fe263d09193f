"""`cbof export`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cbof.cli.common import say
from cbof.runtime.model_file import Model


def export(
    checkpoint: Annotated[Path, Argument(help="A checkpoint, or a run's folder for its best.")],
    out: Annotated[Path | None, Option(help="Default: beside the checkpoint, as .onnx.")] = None,
    plain: Annotated[bool, Option("--plain", help="Standard ops only, as OpenCV needs.")] = False,
) -> None:
    """Write a checkpoint as one ONNX file, if it agrees with PyTorch."""
    from cbof.export import export as export_checkpoint
    from cbof.model.checkpoint import checkpoint_file

    out = out or checkpoint_file(checkpoint).with_suffix(".plain.onnx" if plain else ".onnx")
    difference = export_checkpoint(checkpoint, out, plain)
    option = (
        "--model" if Model(out, backend="onnxruntime").description.task == "pose" else "--detector"
    )
    say(f"Wrote {out}: {out.stat().st_size / 1000:.0f} kB, within {difference:.0e} of PyTorch")
    say(f"Next: cbof run SOURCE {option} {shlex.quote(str(out))}")
