"""A backbone, TDP's self-training and the SVM as one network that exports like any other."""

import math
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from cbof.model.layers.blocks import Network
from cbof.model.networks.backbones import make_backbone
from cbof.model.tdp.pooling import plus_identity, self_trained_pull

_MOST_POSITIONS = 4096


class TdpNet(Network):
    """N x channels x H x W -> N x `outputs` class logits."""

    weights: Tensor
    bias: Tensor

    def __init__(
        self,
        outputs: int,
        *,
        backbone: str,
        channels: int = 3,
        width: int = 64,
        resolution: int = 64,
        lam: float = 1.0,
        gamma: float = 10.0,
        iterations: int = 10,
        reach: float = 1.0,  # W's largest singular value, squared
        weights: bool | Path = False,
    ) -> None:
        super().__init__()
        self.arguments = {
            "outputs": outputs,
            "backbone": backbone,
            "channels": channels,
            "width": width,
            "resolution": resolution,
            "lam": lam,
            "gamma": gamma,
            "iterations": iterations,
            "reach": reach,
        }
        self.backbone = make_backbone(backbone, channels, width, 1, weights)
        ((features, _),) = self.backbone.map_shapes(channels, resolution)
        self.fixed_size = self.backbone.fixed_size
        self.register_buffer("weights", torch.zeros(features, outputs))
        self.register_buffer("bias", torch.zeros(outputs))
        self.svm = nn.Linear(features, outputs)

    def maps(self, images: Tensor) -> Tensor:
        maps: Tensor = self.backbone([images])[0][0]
        return maps

    def pooled(self, maps: Tensor) -> Tensor:
        """`TaskDrivenPooling.transform`, in matrix products alone, since ONNX has no solver."""
        lam, gamma, iterations, reach = (
            self.arguments[name] for name in ("lam", "gamma", "iterations", "reach")
        )
        v = functional.normalize(maps.flatten(2))
        inverse = _inverse(v.mT @ v, gamma, _MOST_POSITIONS)
        start = v @ inverse.sum(2, keepdim=True)
        solved = (self.weights - v @ (inverse @ (v.mT @ self.weights))) / gamma  # A⁻¹W
        system = _inverse(self.weights.T @ solved, lam, reach / gamma * len(self.bias) ** 0.5)
        pull = self_trained_pull(start[:, :, 0] @ self.weights + self.bias, system, lam, iterations)
        pooled: Tensor = start + solved @ pull[:, :, None]
        return pooled[:, :, 0]

    def forward(self, images: Tensor) -> Tensor:
        scores: Tensor = self.svm(functional.normalize(self.pooled(self.maps(images))))
        return scores


def _inverse(gram: Tensor, shift: float, largest_norm: float) -> Tensor:
    """(gram + shift·I)⁻¹ by Newton's iteration, for a Frobenius norm up to `largest_norm`."""
    matrix = plus_identity(gram, shift)
    norm = gram.square().sum((1, 2), keepdim=True).sqrt()
    inverse = plus_identity(gram * 0, 2.0) / (norm + 2 * shift)
    # The error starts at 1 - 2 / (norm / shift + 2), and squares with each step.
    for _ in range(math.ceil(math.log2(8 * (largest_norm / shift + 2)))):
        inverse = 2 * inverse - inverse @ matrix @ inverse
    return inverse
