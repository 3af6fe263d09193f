"""`cbof train`."""

import logging
import shlex
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from typer import Argument, BadParameter, Option

from cbof.cli.common import parse_resolutions, progress_bar, say
from cbof.runtime.errors import CbofError
from cbof.runtime.geometry.rotation import AngleOrder
from cbof.runtime.inference.metadata import ERROR_UNITS, Rung, Task
from cbof.runtime.inference.model_file import bundled_models

if TYPE_CHECKING:
    from cbof.model.training.trainer import Trainer


def _one_of(*words: str) -> Callable[[str | None], str | None]:
    def checked(word: str | None) -> str | None:
        if word is not None and word.lower() not in words:
            raise BadParameter(f"{word!r} is not one of: {', '.join(words)}.")
        return word and word.lower()

    return checked


def _option(panel: str, text: str, *words: str, **limits: Any) -> Any:
    if words:
        limits |= {"callback": _one_of(*words), "metavar": "|".join(words)}
    return Option(help=text, rich_help_panel=panel, **limits)


_DATA, _NETWORK, _SCHEDULE, _TDP, _MACHINE = "Data", "Network", "Schedule", "TDP", "Machine"
_POOLINGS = (
    "cbof (the default), cbof-hard, cbof-linear, tdp, flatten, max, average, grid-average, spp, "
    "conv-max or conv-spp."
)


def train(
    data: Annotated[Path, Argument(help="A folder for each class, a CSV, or a published set.")],
    out: Annotated[Path, Option(help="The run's folder. A run there is resumed.")] = Path(
        "runs/model"
    ),
    resolutions: Annotated[str | None, Option(help="Input sizes to train at once: 32,64.")] = None,
    init: Annotated[
        str | None, Option(help="Fine-tune this run, checkpoint or bundled name.")
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
    task: Annotated[
        str | None, _option(_DATA, "Default: what the data suits.", *get_args(Task))
    ] = None,
    target: Annotated[
        list[str] | None, _option(_DATA, "A column to regress. May be repeated.")
    ] = None,
    augment: Annotated[
        str | None,
        _option(_DATA, "Each adds to the one before.", "none", "shift", "crop", "mirror"),
    ] = None,
    angles: Annotated[
        str | None, _option(_DATA, "The order of a CSV's. Default: aflw.", *get_args(AngleOrder))
    ] = None,
    also: Annotated[
        list[Path] | None, _option(_DATA, "Pose, head, detector: more data. May be repeated.")
    ] = None,
    scenes: Annotated[
        list[Path] | None,
        _option(_DATA, "Pose, head: detector data, for backgrounds. May be repeated."),
    ] = None,
    detector: Annotated[
        str | None, _option(_DATA, "Pose, head: learn to refuse its false alarms in --scenes.")
    ] = None,
    portraits: Annotated[
        Path | None, _option(_DATA, "Detector: pose data, pasted in for profiles.")
    ] = None,
    credit: Annotated[str | None, _option(_DATA, "Whose data it is, for the model file.")] = None,
    terms: Annotated[str | None, _option(_DATA, "The data's terms, for the model file.")] = None,
    backbone: Annotated[
        str | None, _option(_NETWORK, "small (the default), A, B or timm's.")
    ] = None,
    backbone_weights: Annotated[Path | None, _option(_NETWORK, "timm's, from a file.")] = None,
    width: Annotated[int | None, _option(_NETWORK, "Channels of `small`.", min=8, max=1024)] = None,
    blocks: Annotated[
        int | None, _option(_NETWORK, "Pose, head: residual blocks. Deepens --init.", min=1, max=32)
    ] = None,
    mirrored: Annotated[
        bool | None,
        _option(_NETWORK, "Pose, head: average with the mirror image, at twice the cost."),
    ] = None,
    pooling: Annotated[str | None, _option(_NETWORK, _POOLINGS)] = None,
    codewords: Annotated[int | None, _option(_NETWORK, "In each region.", min=1, max=4096)] = None,
    grid: Annotated[int | None, _option(_NETWORK, "Regions a side.", min=1, max=16)] = None,
    codebook_init: Annotated[str | None, _option(_NETWORK, "", "kmeans", "random")] = None,
    depths: Annotated[int | None, _option(_NETWORK, "Pool this many last stages.", min=1)] = None,
    hidden: Annotated[int | None, _option(_NETWORK, "The head's units.", min=1, max=16384)] = None,
    dropout: Annotated[float | None, _option(_NETWORK, "In the head.", min=0, max=0.95)] = None,
    epochs: Annotated[int | None, _option(_SCHEDULE, "", min=1, max=100_000)] = None,
    batch: Annotated[
        int | None, _option(_SCHEDULE, "Images a step, in all.", min=2, max=4096)
    ] = None,
    learning_rate: Annotated[
        float | None, _option(_SCHEDULE, "The head's; the others follow it.", min=0)
    ] = None,
    backbone_rate: Annotated[
        float | None, _option(_SCHEDULE, "0 freezes its weights.", min=0)
    ] = None,
    codebook_rate: Annotated[float | None, _option(_SCHEDULE, "", min=0)] = None,
    sigma_rate: Annotated[float | None, _option(_SCHEDULE, "", min=0)] = None,
    warm_up: Annotated[
        int | None, _option(_SCHEDULE, "First epochs for the head alone.", min=0)
    ] = None,
    optimiser: Annotated[str | None, _option(_SCHEDULE, "", "muon", "adam")] = None,
    lam: Annotated[float | None, _option(_TDP, "λ. Default: 1.")] = None,
    gamma: Annotated[float | None, _option(_TDP, "γ. Default: 10.")] = None,
    mu: Annotated[float | None, _option(_TDP, "μ. Default: 0.1.")] = None,
    svm_cost: Annotated[float | None, _option(_TDP, "The SVM's C. Default: 1.", min=1e-9)] = None,
    device: Annotated[str, _option(_MACHINE, "", "auto", "cpu", "cuda")] = "auto",
    precision: Annotated[str, _option(_MACHINE, "", "auto", "float32", "bfloat16")] = "auto",
    threads: Annotated[int | None, _option(_MACHINE, "Default: every core.", min=1)] = None,
) -> None:
    """Train a classifier, a regression, a pose or head model, or a detector."""
    options = dict(locals())
    import cv2
    import torch

    from cbof.model.data.layouts import read_data
    from cbof.model.tasks.photo.build import fit_tdp
    from cbof.model.tasks.registry import make_trainer
    from cbof.model.training.checkpoint import BEST
    from cbof.model.training.cluster import Cluster
    from cbof.model.training.start import Recipe

    options["resolutions"] = None if resolutions is None else parse_resolutions(resolutions)
    options["pooling"] = pooling and pooling.lower()
    recipe = Recipe(**{field.name: options[field.name] for field in fields(Recipe)})
    if out.exists() and not out.is_dir():
        raise CbofError(f"--out {out} is a file: a run needs a folder")
    cv2.setNumThreads(1)  # crops are too small to share out
    if threads:
        torch.set_num_threads(threads)
    cluster = Cluster.join(device, precision)
    tell = say if cluster.leads else lambda message: None
    logging.getLogger("cbof").disabled = not cluster.leads
    dataset = read_data(data, options["task"], target or (), recipe.angles)
    count = len(dataset.faces or dataset.heads or dataset.scenes or dataset.photos)
    tell(f"Reading {count} items of {dataset.layout}, for {dataset.task}")
    if recipe.pooling == "tdp":
        tell(f"Validation error {_errors(fit_tdp(recipe, dataset, cluster).ladder, dataset.task)}")
    else:
        trainer = make_trainer(recipe, dataset, cluster)
        del dataset
        verb = "Resuming" if trainer.step else "Starting"
        tell(f"{verb} at step {trainer.step} of {trainer.steps}, on {trainer.cluster}")
        _train(trainer, cluster.leads)
    cluster.leave()
    name = f"./{out}" if str(out) in bundled_models() else str(out)
    tell(f"Saved {out / BEST}\nNext: cbof export {shlex.quote(name)}")


def _train(trainer: "Trainer", leads: bool) -> None:
    with progress_bar("Training", trainer.steps, trainer.step, shown=leads) as advance:
        for step, loss, ladder in trainer.run():
            advance()
            if ladder:
                epoch = f"{step // trainer.task.steps_per_epoch}/{trainer.settings.epochs}"
                errors = _errors(ladder, trainer.task.name)
                say(f"epoch {epoch}: loss {loss:.4f}, validation error {errors}")


def _errors(ladder: tuple[Rung, ...], task: Task) -> str:
    return ", ".join(f"{x.error:.4g}{ERROR_UNITS[task]} at {x.resolution} px" for x in ladder)
