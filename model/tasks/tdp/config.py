"""A TDP classifier's options."""

from dataclasses import dataclass

from cbof.model.tasks.photo.config import BackboneConfig
from cbof.model.training.config import NETWORK, option

_TDP = "TDP"


@dataclass(frozen=True)
class TdpConfig(BackboneConfig):
    resolutions: tuple[int, ...] | None = option(None, "")
    pooling: str = option(NETWORK, "", "tdp", default="tdp")
    lam: float | None = option(_TDP, "λ in the paper's objective. Default: 1.")
    gamma: float | None = option(_TDP, "γ in the same. Default: 10.")
    mu: float | None = option(_TDP, "μ in the same. Default: 0.1.")
    svm_cost: float | None = option(_TDP, "The SVM's C. Default: 1.", min=1e-9)
