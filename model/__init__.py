"""PyTorch: pooling layers, networks, data readers, training and TDP."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cbof.model.layers.baselines import POOLINGS, LinearBoFPool, make_pooling
    from cbof.model.layers.pooling import BoFPool
    from cbof.model.networks.photo_net import PhotoNet
    from cbof.model.tdp.multi import MultiTaskPooling
    from cbof.model.tdp.pooling import (
        TaskDrivenPooling,
        average_pool,
        generalised_max_pool,
        joined,
        max_pool,
        weight_maps,
    )
    from cbof.model.tdp.svm import fit_svm

__all__ = [
    "POOLINGS",
    "BoFPool",
    "LinearBoFPool",
    "MultiTaskPooling",
    "PhotoNet",
    "TaskDrivenPooling",
    "average_pool",
    "fit_svm",
    "generalised_max_pool",
    "joined",
    "make_pooling",
    "max_pool",
    "weight_maps",
]

# Imported on first use, so that rendering needs no PyTorch.
_HOMES = (
    "layers.pooling",
    "layers.baselines",
    "tdp.pooling",
    "tdp.multi",
    "networks.photo_net",
    "tdp.svm",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for home in _HOMES if name in __all__ else ():
            if hasattr(module := import_module(f"{__name__}.{home}"), name):
                return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
