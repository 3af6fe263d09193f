"""Convolutional blocks that take batches of several resolutions in one step."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from cbof.runtime.images import Floats


def as_batch(images: Iterable[Floats]) -> Tensor:
    """N x 1 x H x W, laid out channels last, which trains quicker on a CPU."""
    return torch.from_numpy(np.stack(list(images))[..., None]).permute(0, 3, 1, 2)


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
