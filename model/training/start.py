"""Everything that a user may choose about a run."""

import hashlib
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from cbof.model.data.items import Labelled, PosedFace, PosedHead, Scene
from cbof.model.training.checkpoint import BEST, LAST, Checkpoint, checkpoint_file
from cbof.model.training.trainer import Settings
from cbof.runtime.errors import CbofError
from cbof.runtime.files import check_outputs
from cbof.runtime.geometry.rotation import AngleOrder
from cbof.runtime.inference.metadata import Task
from cbof.runtime.inference.model_file import model_path

Value = TypeVar("Value")

# A width divides the whole distance, so a small change in it moves every vote.
_SIGMA_SHARE = 0.1
_NOT_LABELS = ("photo", "pixels")
_ALWAYS = ("data", "out", "seed", "credit", "terms", "init")
SCHEDULE = ("epochs", "batch", "learning_rate", "backbone_rate", "warm_up", "optimiser")
CODEBOOK = ("pooling", "codewords", "grid", "codebook_init", "codebook_rate", "sigma_rate")


@dataclass(frozen=True)
class Recipe:
    """`cbof train`'s options, by the same names. None is the default for the task."""

    data: Path
    out: Path
    seed: int = 0
    credit: str | None = None
    terms: str | None = None
    init: str | None = None
    resolutions: tuple[int, ...] | None = None
    target: Sequence[str] | None = None
    augment: str | None = None
    angles: AngleOrder | None = None
    scenes: Sequence[Path] | None = None
    detector: str | None = None
    also: Sequence[Path] | None = None
    portraits: Path | None = None

    backbone: str | None = None
    backbone_weights: Path | None = None
    width: int | None = None
    blocks: int | None = None
    mirrored: bool | None = None
    pooling: str | None = None
    codewords: int | None = None
    grid: int | None = None
    codebook_init: str | None = None
    depths: int | None = None
    hidden: int | None = None
    dropout: float | None = None

    epochs: int | None = None
    batch: int | None = None
    learning_rate: float | None = None
    backbone_rate: float | None = None
    codebook_rate: float | None = None
    sigma_rate: float | None = None
    warm_up: int | None = None
    optimiser: str | None = None

    lam: float | None = None
    gamma: float | None = None
    mu: float | None = None
    svm_cost: float | None = None

    def allow(self, purpose: str, *names: str) -> None:
        """Refuse any other option, which would otherwise be ignored."""
        for field in fields(self):
            if getattr(self, field.name) is not None and field.name not in (*_ALWAYS, *names):
                raise CbofError(f"--{field.name.replace('_', '-')} is not for {purpose}")

    def chosen(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def start(self, *tasks: Task) -> Checkpoint | None:
        """The checkpoint to fine-tune."""
        if self.init is None:
            return None
        if Path(self.init).suffix.lower() == ".onnx":
            raise CbofError(f"--init takes a checkpoint, a run or a bundled name, not {self.init}")
        check_outputs([self.out / BEST, self.out / LAST], [checkpoint_file(self.init)])
        checkpoint = Checkpoint.load(self.init)
        if (task := checkpoint.metadata.task) not in tasks:
            raise CbofError(f"--init {self.init} is a {task} model, and the data is for {tasks[0]}")
        return checkpoint

    def credits(self, start: Checkpoint | None) -> tuple[str, str]:
        """The data and its terms. Fine-tuned weights still owe those of their start."""
        data = self.credit or self.data.resolve().name
        if start is None:
            return data, self.terms or "not stated"
        earlier = start.metadata
        terms = "; ".join(dict.fromkeys(filter(None, (earlier.terms, self.terms))))
        if data == earlier.training_data:
            return data, terms
        return f"{data}, fine-tuned from: {earlier.training_data}", terms

    def starting_files(self) -> dict[str, str | None]:
        """A checksum of each file, other than the data, on which the result depends."""
        files = {
            "init": checkpoint_file(self.init) if self.init else None,
            "detector": model_path(self.detector) if self.detector else None,
            "backbone_weights": self.backbone_weights,
        }
        return {name: f"{_crc(path):08x}" if path else None for name, path in files.items()}

    def settings(
        self,
        items: Iterable[PosedFace | PosedHead | Scene | Labelled],
        resolutions: tuple[int, ...],
        choices: dict[str, Any],
        *,
        epochs: int,
        batch: int,
        learning_rate: float,
        backbone_share: float = 1.0,
        warm_up: int = 0,
        optimiser: str = "muon",
    ) -> Settings:
        """The keywords are the task's defaults."""
        rate, epochs = given(self.learning_rate, learning_rate), given(self.epochs, epochs)
        if not rate > 0:
            raise CbofError("--learning-rate must be above zero")
        rates = {
            "head": rate,
            "backbone": given(self.backbone_rate, rate * backbone_share),
            "codebook": given(self.codebook_rate, rate),
            "sigma": given(self.sigma_rate, rate * _SIGMA_SHARE),
        }
        return Settings(
            epochs,
            given(self.batch, batch),
            rates,
            self.seed,
            resolutions,
            checksum(items),
            warm_up=given(self.warm_up, min(warm_up, epochs - 1)),
            optimiser=given(self.optimiser, optimiser),
            choices=choices | self.starting_files(),
        )


def given(value: Value | None, default: Value) -> Value:
    return default if value is None else value


def checksum(items: Iterable[PosedFace | PosedHead | Scene | Labelled]) -> str:
    """Of the labels and the photos themselves, but not of where they are."""
    digest, crc = hashlib.sha256(), lru_cache(1)(_crc)
    for item in items:
        labels = [getattr(item, x.name) for x in fields(item) if x.name not in _NOT_LABELS]
        digest.update(ascii((crc(item.photo), labels)).encode())
    return digest.hexdigest()[:12]


def _crc(path: Path) -> int:
    return zlib.crc32(path.read_bytes())
