"""From a config to what a run starts with: its weights and settings."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from cbof.model.data.checksum import AnyItem, checksum, file_crc
from cbof.model.training.checkpoint import BEST, LAST, Checkpoint, checkpoint_file
from cbof.model.training.config import DescentConfig, PoolingConfig, RunConfig, about, given
from cbof.model.training.trainer import Settings
from cbof.runtime.errors import CbofError
from cbof.runtime.files import check_outputs, existing_file
from cbof.runtime.inference.metadata import Task
from cbof.runtime.inference.model_file import model_path

RATE, FINE_TUNING_RATE = 4e-3, 5e-4
# A width divides the whole distance, so a small change in it moves every vote.
_SIGMA_SHARE = 0.1
_FINDERS = {"init": checkpoint_file, "detector": model_path}  # these may be bundled names


def starting_checkpoint(config: RunConfig, *tasks: Task) -> Checkpoint | None:
    if config.init is None:
        return None
    if Path(config.init).suffix.lower() == ".onnx":
        raise CbofError(f"--init takes a checkpoint, a run or a bundled name, not {config.init}")
    check_outputs([config.out / BEST, config.out / LAST], [checkpoint_file(config.init)])
    checkpoint = Checkpoint.load(config.init)
    if (task := checkpoint.metadata.task) not in tasks:
        raise CbofError(f"--init {config.init} is a {task} model, and the data is for {tasks[0]}")
    return checkpoint


def fingerprint(config: RunConfig) -> dict[str, Any]:
    """Every option that decides the result. Those that name data are left to its checksum."""
    record = {}
    for known in fields(config):
        value, how = getattr(config, known.name), about(known).fingerprint
        if how == "file" and value is not None:
            find = _FINDERS.get(known.name, lambda path: existing_file(path, "weights file"))
            value = f"{file_crc(find(value)):08x}"
        if how != "none":
            record[known.name] = list(value) if isinstance(value, tuple) else value
    return record


def settings(
    config: DescentConfig,
    train: Iterable[AnyItem],
    val: Sequence[AnyItem],
    resolutions: tuple[int, ...],
    choices: dict[str, Any],
    *,
    epochs: int,
    batch: int,
    learning_rate: float,
    backbone_share: float = 1.0,
    warm_up: int = 0,
    optimiser: str = "muon",
    weight_decay: float = Settings.weight_decay,
) -> Settings:
    """`choices` and the keywords are the task's defaults, so that naming one changes nothing."""
    rate, epochs = given(config.learning_rate, learning_rate), given(config.epochs, epochs)
    if not rate > 0:
        raise CbofError("--learning-rate must be above zero")
    if config.retention is not None and config.init is None:
        raise CbofError("--retention is for fine-tuning: name the model to start from in --init")
    rates = {"head": rate, "backbone": given(config.backbone_rate, rate * backbone_share)}
    rates |= {"codebook": rate, "sigma": rate * _SIGMA_SHARE}
    if isinstance(config, PoolingConfig):
        rates["codebook"] = given(config.codebook_rate, rates["codebook"])
        rates["sigma"] = given(config.sigma_rate, rates["sigma"])
        choices = choices | {"codebook_init": config.codebook_init or "kmeans"}
    return Settings(
        epochs,
        given(config.batch, batch),
        rates,
        config.seed,
        resolutions,
        checksum(train),
        checksum(val),
        weight_decay,
        warm_up=given(config.warm_up, min(warm_up, epochs - 1)),
        optimiser=given(config.optimiser, optimiser),
        choices=fingerprint(config) | choices | {"learning_rate": rate},
    )
