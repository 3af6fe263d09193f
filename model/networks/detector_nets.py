"""Detectors: an image of any size -> a cell for every 8 x 8 pixels.

A head's cell holds a logit, the centre's offset in cells (right, down), and the log of the side in
cells. `body_cells` describes a body's. They see one range of sizes; the runtime has the pyramid.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from cbof.model.layers.blocks import ConvNorm, Network, Residual
from cbof.runtime.inference import body_cells

_PATCH = 4


class _CellNet(Network):
    def __init__(
        self, width: int, backbone: nn.Module, features: int, answers: Sequence[float] = (1,)
    ) -> None:
        """It starts at "they are rare, and about 20 px": `answers` follow the centre's offset."""
        super().__init__()
        self.arguments, self.backbone = {"width": width}, backbone
        self.head = nn.Conv2d(features, 3 + len(answers), 1)
        with torch.no_grad():
            self.head.weight *= 0.1
            self.head.get_parameter("bias").copy_(torch.tensor([-4.0, 0, 0, *answers]))

    def forward(self, images: Tensor) -> Tensor:
        (features,) = self.backbone([images])
        with torch.autocast(images.device.type, enabled=False):
            cells: Tensor = self.head(features.to(self.head.weight.dtype))
        return cells


class DetectorNet(_CellNet):
    """No layer is narrow or finer than stride 8, which is where libraries' kernels are quick."""

    def __init__(self, width: int = 32) -> None:
        stem = ConvNorm(_PATCH**2, width)
        stem.conv = _PatchConv(_PATCH**2, width, 3, 2, 1, bias=False)
        super().__init__(width, _TwoStrides(width, [stem], width), width)

    def fold_patches(self) -> None:
        """For export: a plain convolution as the stem, into which its batch norm can merge."""
        stem = self.get_submodule("backbone.fine.0")
        plain = nn.Conv2d(1, self.arguments["width"], 3 * _PATCH, 2 * _PATCH, _PATCH, bias=False)
        plain.weight.data = functional.pixel_shuffle(
            stem.get_parameter("conv.weight").data, _PATCH
        ).contiguous()
        stem.conv = plain


class BodyDetectorNet(_CellNet):
    """Takes colour. Its first layer, which stays in float when the rest is int8, is small."""

    def __init__(self, width: int = 32) -> None:
        stem = [ConvNorm(3, width, stride=4, kernel=5), ConvNorm(width, width, stride=2)]
        answers = 0.5, 1.2, -4.0, *[0.0] * body_cells.EMBEDDING_WIDTH
        super().__init__(width, _TwoStrides(width, stem, 2 * width), 2 * width, answers)
        self.head.weight.data[body_cells.EMBEDDING] *= 10


class FirstDetectorNet(_CellNet):
    """The network of format version 1's detector checkpoints."""

    def __init__(self, width: int = 32) -> None:
        layers = nn.Sequential(
            ConvNorm(1, width // 4, stride=2),
            ConvNorm(width // 4, width // 2, stride=2),
            ConvNorm(width // 2, width // 2),
            ConvNorm(width // 2, width, stride=2),
            Residual(width),
            ConvNorm(width, width),
        )
        super().__init__(width, layers, width)


class _TwoStrides(nn.Module):
    """Stride 8, which `stem` reaches, sees the detail, and stride 16 what lies around it."""

    def __init__(self, width: int, stem: list[ConvNorm], features: int) -> None:
        super().__init__()
        self.fine = nn.Sequential(*stem, Residual(width))
        self.coarse = nn.Sequential(
            ConvNorm(width, 2 * width, stride=2),
            *(Residual(2 * width) for _ in range(2)),
            ConvNorm(2 * width, width, relu=False, kernel=1),
        )
        self.joined = ConvNorm(width, features)

    def forward(self, batches: list[Tensor]) -> list[Tensor]:
        (fine,) = self.fine(batches)
        (coarse,) = self.coarse([fine])
        both = fine + functional.interpolate(coarse, fine.shape[2:], mode="nearest")
        features: list[Tensor] = self.joined([torch.relu_(both)])
        return features


class _PatchConv(nn.Conv2d):
    """A 3 x 3 convolution over 4 x 4 patches, which is a 12 x 12 one over pixels.

    The first form trains quicker. The second takes any size, and needs no shuffling in flight.
    """

    def forward(self, images: Tensor) -> Tensor:
        if self.training:
            patches = functional.pixel_unshuffle(images, _PATCH)
            return super().forward(patches.contiguous(memory_format=torch.channels_last))
        weight = functional.pixel_shuffle(self.weight, _PATCH)
        return functional.conv2d(images, weight, None, 2 * _PATCH, _PATCH)
