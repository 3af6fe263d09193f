"""`cbof export`."""

import shlex
from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cbof.cli.common import say
from cbof.runtime.errors import CbofError
from cbof.runtime.inference.metadata import ERROR_UNITS, PHOTO_TASKS
from cbof.runtime.inference.model_file import bundled_models, describe


class Precision(str, Enum):
    FP32, INT8 = "fp32", "int8"


def export(
    checkpoint: Annotated[str, Argument(help="A checkpoint, a run's folder or a bundled name.")],
    out: Annotated[Path | None, Option(help="Default: beside the checkpoint, as .onnx.")] = None,
    plain: Annotated[bool, Option("--plain", help="Standard ops only, as OpenCV needs.")] = False,
    precision: Annotated[
        Precision, Option(case_sensitive=False, help="Of the convolutions.")
    ] = Precision.FP32,
    calibration: Annotated[
        Path | None, Option(help="For int8: the training data, or more like it.")
    ] = None,
) -> None:
    """Write a checkpoint as one ONNX file, if it agrees with PyTorch."""
    if (precision is Precision.INT8) != (calibration is not None):
        raise CbofError("--precision int8 and --calibration DATA go together")
    from cbof.export import export as export_checkpoint
    from cbof.export import export_int8
    from cbof.model.training.checkpoint import checkpoint_file

    beside = Path(checkpoint) if checkpoint in bundled_models() else checkpoint_file(checkpoint)
    out = out or beside.with_suffix(".int8" * bool(calibration) + ".plain" * plain + ".onnx")
    if calibration:
        rows = export_int8(checkpoint, out, calibration, plain)
        say(f"Wrote {out}: {out.stat().st_size / 1000:.0f} kB")
        unit = ERROR_UNITS[describe(out).task]
        for side, error, float_error, speed_up in rows:
            pace = f"{speed_up:.2f} times as fast here" if speed_up > 1 else "slower here: use fp32"
            say(f"{side} px: error {error:.3g}{unit}, from {float_error:.3g}{unit}; {pace}")
    else:
        difference = export_checkpoint(checkpoint, out, plain)
        say(f"Wrote {out}: {out.stat().st_size / 1000:.0f} kB, within {difference:.0e} of PyTorch")
    name, task = shlex.quote(str(out)), describe(out).task
    run = f"cbof run SOURCE {'--detector' if task == 'detector' else '--model'} {name}"
    say(f"Next: cbof predict {name} PHOTOS, or {run}" if task in PHOTO_TASKS else f"Next: {run}")
