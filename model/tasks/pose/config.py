"""A face model's options."""

from dataclasses import dataclass
from pathlib import Path

from cbof.model.tasks.crops.config import CropConfig
from cbof.model.training.config import DATA, option


@dataclass(frozen=True)
class PoseConfig(CropConfig):
    backs: list[Path] | None = option(
        DATA,
        "Pose: head data, of which those turned away are no face. May be repeated.",
        fingerprint="none",
    )
