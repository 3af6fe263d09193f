"""PyTorch: pooling layers, networks, data readers, training and TDP."""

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
