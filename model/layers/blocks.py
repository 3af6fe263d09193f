"""Convolutional blocks that take batches of several resolutions in one step."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cbof.runtime.images import Floats


def as_batch(images: Iterable[Floats], network: nn.Module) -> Tensor:
    """N x C x H x W beside the network, laid out channels last, which trains quicker."""
    pixels = np.stack(list(images))
    batch = torch.from_numpy(pixels.reshape(*pixels.shape[:3], -1))
    return batch.to(next(network.parameters()).device).permute(0, 3, 1, 2)


class Network(nn.Module):
    """What a checkpoint holds: `type(network)(**network.arguments)` takes its weights."""

    arguments: dict[str, Any]

    @property
    def parameter_count(self) -> int:
        """Of those that an answer needs."""
        return sum(parameter.numel() for parameter in self.parameters())


class ConvNorm(nn.Module):
    """A convolution whose batch norm pools its statistics over all the resolutions.

    Normalising each resolution alone would train a network that no single set of running
    statistics, and so no single dynamic graph, reproduces.
    """

    def __init__(
        self, inputs: int, outputs: int, stride: int = 1, relu: bool = True, kernel: int = 3
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.relu = relu

    def forward(self, batches: list[Tensor]) -> list[Tensor]:
        maps = [self.conv(batch) for batch in batches]
        if len(maps) == 1:
            return [self._finish(maps[0])]
        last = [x.permute(0, 2, 3, 1) for x in maps]
        rows = [x.flatten(0, 2) for x in last]
        joined = self._finish(torch.cat(rows)[:, :, None, None]).flatten(1)
        parts = torch.split(joined, [len(row) for row in rows])
        return [part.view(x.shape).permute(0, 3, 1, 2) for part, x in zip(parts, last, strict=True)]

    def _finish(self, x: Tensor) -> Tensor:
        x = self.norm(x)
        return torch.relu_(x) if self.relu else x


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = ConvNorm(channels, channels)
        self.second = ConvNorm(channels, channels, relu=False)
        nn.init.constant_(self.second.norm.weight, 0.2)  # start near the identity

    def forward(self, batches: list[Tensor]) -> list[Tensor]:
        changes = self.second(self.first(batches))
        return [torch.relu_(x + change) for x, change in zip(batches, changes, strict=True)]


def small_block(channels: int, width: int, blocks: int = 2) -> list[nn.Module]:
    """Our own backbone's layers: stride 4 after the first three, and 8 at the end."""
    return [
        ConvNorm(channels, width // 4, stride=2),
        ConvNorm(width // 4, width // 2, stride=2),
        Residual(width // 2),
        ConvNorm(width // 2, width, stride=2),
        *(Residual(width) for _ in range(blocks)),
        ConvNorm(width, width, relu=False, kernel=1),
    ]
