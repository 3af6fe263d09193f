"""The options of face and head models."""

from dataclasses import dataclass
from pathlib import Path

from cbof.model.training.config import (
    DATA,
    NETWORK,
    PoolingConfig,
    also_option,
    angles_option,
    option,
    refusal_to_reshape,
    width_option,
)
from cbof.runtime.errors import CbofError
from cbof.runtime.geometry.rotation import AngleOrder

SHAPE = ("width", "pooling", "codewords", "grid", "hidden")


@dataclass(frozen=True)
class CropConfig(PoolingConfig):
    angles: AngleOrder | None = angles_option()
    also: list[Path] | None = also_option()
    scenes: list[Path] | None = option(
        DATA, "Pose, head: detector data, for backgrounds. May be repeated.", fingerprint="none"
    )
    detector: str | None = option(
        DATA, "Pose, head: learn to refuse its false alarms in --scenes.", fingerprint="file"
    )
    width: int | None = width_option()
    blocks: int | None = option(
        NETWORK, "Pose, head: residual blocks. Deepens --init. Default: 2 and 3.", min=1, max=32
    )
    mirrored: bool | None = option(
        NETWORK, "Pose, head: average with the mirror image, at twice the cost. Default: no."
    )

    def __post_init__(self) -> None:
        if self.detector and not self.scenes:
            raise CbofError("--detector needs --scenes, in which to find its false alarms")
        for name in self.chosen(*SHAPE, "codebook_init") if self.init else ():
            raise refusal_to_reshape(name)
