"""`cbof export`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cbof.cli.common import say
from cbof.runtime.description import PHOTO_TASKS
from cbof.runtime.model_file import bundled_models, describe


def export(
    checkpoint: Annotated[str, Argument(help="A checkpoint, a run's folder or a bundled name.")],
    out: Annotated[Path | None, Option(help="Default: beside the checkpoint, as .onnx.")] = None,
    plain: Annotated[bool, Option("--plain", help="Standard ops only, as OpenCV needs.")] = False,
) -> None:
    """Write a checkpoint as one ONNX file, if it agrees with PyTorch."""
    from cbof.export import export as export_checkpoint
    from cbof.model.checkpoint import checkpoint_file

    beside = Path(checkpoint) if checkpoint in bundled_models() else checkpoint_file(checkpoint)
    out = out or beside.with_suffix(".plain.onnx" if plain else ".onnx")
    difference = export_checkpoint(checkpoint, out, plain)
    say(f"Wrote {out}: {out.stat().st_size / 1000:.0f} kB, within {difference:.0e} of PyTorch")
    name, task = shlex.quote(str(out)), describe(out).task
    run = f"cbof run SOURCE {'--detector' if task == 'detector' else '--model'} {name}"
    say(f"Next: cbof predict {name} PHOTOS, or {run}" if task in PHOTO_TASKS else f"Next: {run}")
