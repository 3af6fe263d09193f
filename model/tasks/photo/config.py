"""A classifier's or a regression's options."""

from dataclasses import dataclass
from pathlib import Path

from cbof.model.training.config import DATA, NETWORK, PoolingConfig, RunConfig, option, width_option


@dataclass(frozen=True)
class BackboneConfig(RunConfig):
    """For the tasks that may take timm's."""

    backbone: str | None = option(NETWORK, "small (the default), A, B or timm's.", new_only=True)
    backbone_weights: Path | None = option(
        NETWORK, "timm's, from a file. Default: from the hub.", new_only=True, fingerprint="file"
    )


@dataclass(frozen=True)
class PhotoConfig(BackboneConfig, PoolingConfig):
    target: list[str] | None = option(DATA, "A column to regress. May be repeated.")
    augment: str | None = option(
        DATA,
        "Each adds to the one before. Default: crop; for regression, none.",
        *("none", "shift", "crop", "mirror"),
    )
    width: int | None = width_option()
    depths: int | None = option(NETWORK, "Pool this many last stages. Default: 1.", min=1)
    dropout: float | None = option(NETWORK, "In the head. Default: 0.2.", min=0, max=0.95)
