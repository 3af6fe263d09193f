"""`cbof train`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cbof.cli.common import parse_resolutions, progress_bar, say
from cbof.runtime.errors import CbofError


def train(
    data: Annotated[
        Path, Argument(help="A folder with labels.csv for pose, or WIDER FACE for a detector.")
    ],
    out: Annotated[Path, Option(help="The run's folder. A run found there is resumed.")] = Path(
        "runs/model"
    ),
    resolutions: Annotated[str, Option(help="Pose: input sizes, trained at once.")] = "32,48,64",
    scenes: Annotated[
        Path | None, Option(help="Pose: WIDER FACE, to learn what is not a face.")
    ] = None,
    detector: Annotated[
        str | None, Option(help="Pose: learn to refuse this detector's false alarms in --scenes.")
    ] = None,
    portraits: Annotated[
        Path | None, Option(help="Detector: a pose folder, for more turned heads.")
    ] = None,
    also: list[Path] | None = None,
    epochs: Annotated[int, Option(min=1)] = 60,
    batch: Annotated[int, Option(min=2, max=4096, help="Images a step.")] = 96,
    learning_rate: Annotated[float, Option(min=0)] = 4e-3,
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
    threads: Annotated[int | None, Option(min=1, help="Default: every core.")] = None,
    credit: Annotated[str | None, Option(help="Whose data this is, for the model file.")] = None,
    terms: Annotated[str, Option(help="The data's terms, for the model file.")] = "not stated",
) -> None:
    """Train a pose model or a face detector."""
    import cv2
    import torch

    from cbof.model import recipes
    from cbof.model.checkpoint import BEST
    from cbof.model.data.wider import is_wider
    from cbof.model.trainer import Settings, Trainer, TrainingTask

    sizes = parse_resolutions(resolutions)
    if out.exists() and not out.is_dir():
        raise CbofError(f"--out {out} is a file: a run needs a folder")
    cv2.setNumThreads(1)  # crops are too small to share out
    if threads:
        torch.set_num_threads(threads)
    task: TrainingTask
    with progress_bar("Reading the data", None):
        if is_wider(data):
            if scenes or detector:
                raise CbofError(
                    f"--scenes and --detector are for pose, and {data} trains a detector"
                )
            (task, checksum), sizes = recipes.detector_task(data, portraits, batch), ()
        elif portraits:
            raise CbofError(f"--portraits is for a detector, and {data} is not WIDER FACE")
        else:
            task, checksum = recipes.pose_task(data, scenes, sizes, batch, seed, detector, also or ())
    settings = Settings(epochs, batch, learning_rate, seed, sizes, checksum)
    trainer = Trainer(task, settings, out, credit or data.resolve().name, terms)
    say(f"{'Resuming' if trainer.step else 'Starting'} at step {trainer.step} of {trainer.steps}")
    losses, unit = [], "°" if task.name == "pose" else ""
    with progress_bar("Training", trainer.steps, trainer.step) as advance:
        for step, loss, ladder in trainer.run():
            losses.append(loss)
            advance()
            if ladder:
                errors = ", ".join(f"{r.error:.3f}{unit} at {r.resolution} px" for r in ladder)
                say(
                    f"epoch {step // task.steps_per_epoch}/{epochs}: "
                    f"loss {sum(losses) / len(losses):.4f}, validation error {errors}"
                )
                losses.clear()
    say(f"Saved {out / BEST}\nNext: cbof export {shlex.quote(str(out))}")
