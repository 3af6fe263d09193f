"""A classifier's or a regression's options."""

from dataclasses import dataclass
from pathlib import Path

from cbof.model.training.config import DATA, NETWORK, PoolingConfig, RunConfig, option, width_option

TEACHER = "Teacher"


@dataclass(frozen=True)
class BackboneConfig(RunConfig):
    """For the tasks that may take timm's."""

    backbone: str | None = option(
        NETWORK, "small (the default), strided, A, B or timm's.", new_only=True
    )
    backbone_weights: Path | None = option(
        NETWORK, "timm's, from a file. Default: from the hub.", new_only=True, fingerprint="file"
    )
    part: str | None = option(
        DATA, "What the photos show, for --classify. Default: as `cbof label` named them.",
        *("head", "body"),
    )  # fmt: skip


@dataclass(frozen=True)
class PhotoConfig(BackboneConfig, PoolingConfig):
    target: list[str] | None = option(DATA, "A column to regress. May be repeated.")
    augment: str | None = option(
        DATA,
        "Each adds to the one before. Default: crop; for regression, none.",
        *("none", "shift", "crop", "mirror", "strong"),
    )
    width: int | None = width_option()
    depths: int | None = option(NETWORK, "Pool this many last stages. Default: 1.", min=1)
    dropout: float | None = option(NETWORK, "In the head. Default: 0.2.", min=0, max=0.95)
    teacher: str | None = option(TEACHER, "A network to learn from: dinov2, or any of timm's.")
    teacher_weights: Path | None = option(
        TEACHER, "Its weights, from a file. Default: from the hub.", fingerprint="file"
    )
    teacher_cache: Path | None = option(
        TEACHER, "Where its features are kept. Default: the run's `teacher`.", fingerprint="none"
    )
    unlabelled: list[Path] | None = option(
        TEACHER,
        "A folder of more photos for it to teach from. May be repeated.",
        fingerprint="none",
    )
