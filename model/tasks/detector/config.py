"""A detector's options."""

from dataclasses import dataclass
from pathlib import Path

from cbof.model.training.config import (
    DATA,
    DescentConfig,
    also_option,
    angles_option,
    option,
    width_option,
)
from cbof.runtime.geometry.rotation import AngleOrder


@dataclass(frozen=True)
class DetectorConfig(DescentConfig):
    angles: AngleOrder | None = angles_option()
    also: list[Path] | None = also_option()
    portraits: Path | None = option(
        DATA, "Detector: pose data, pasted in for profiles.", fingerprint="none"
    )
    width: int | None = width_option()
