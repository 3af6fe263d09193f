"""The CBoF paper's network: a backbone, a pooling and an ELU head."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from cbof.model.layers.baselines import FlattenPool, make_pooling
from cbof.model.layers.blocks import Network
from cbof.model.networks.backbones import TimmBackbone, make_backbone

_IMITATION_UNITS = 128


class PhotoNet(Network):
    """N x channels x H x W -> N x `outputs`: class logits, or a regression's values.

    >>> PhotoNet(10, backbone="A", channels=1, grid=1, hidden=1000).parameters_after_backbone
    45090

    It pools each of the backbone's last `depths` stages. `resolution` is any size that it will be
    given; with "flatten", it is the only one. With no `hidden` units, the head is one linear layer.
    """

    centre: Tensor
    spread: Tensor

    def __init__(
        self,
        outputs: int,
        *,
        backbone: str = "small",
        channels: int = 3,
        width: int = 64,
        pooling: str = "cbof",
        codewords: int = 32,
        grid: int = 2,
        depths: int = 1,
        hidden: int = 256,
        dropout: float = 0.2,
        resolution: int = 64,
        weights: bool | Path = False,
        imitated: int = 0,
    ) -> None:
        super().__init__()
        self.arguments = {
            "outputs": outputs,
            "backbone": backbone,
            "channels": channels,
            "width": width,
            "pooling": pooling,
            "codewords": codewords,
            "grid": grid,
            "depths": depths,
            "hidden": hidden,
            "dropout": dropout,
            "resolution": resolution,
        }
        self.backbone = make_backbone(backbone, channels, width, depths, weights)
        halve = not self.backbone.ends_in_pooling
        shapes = self.backbone.map_shapes(channels, resolution)
        pools = [
            make_pooling(pooling, map_channels, codewords, grid, side, halve)
            for map_channels, side in shapes
        ]
        self.pools = nn.ModuleList(pools)
        self.fixed_size = self.backbone.fixed_size or isinstance(pools[0], FlattenPool)
        # A pretrained network's descriptors vary so much in length that distances say little else.
        self._equalised = isinstance(self.backbone, TimmBackbone) and pooling.startswith("cbof")
        self.head = _head(sum(pool.out_features for pool in pools), hidden, outputs, dropout)
        self._last_channels = shapes[-1][0]
        self.imitate(imitated)
        # A regression's targets are learnt at unit size, whatever their units.
        self.register_buffer("centre", torch.zeros(outputs))
        self.register_buffer("spread", torch.ones(outputs))

    def imitate(self, channels: int) -> None:
        """Add new layers that guess a teacher's features at each place; with 0, take them away.

        They serve only in training.
        """
        self.imitation = nn.Sequential()
        self.arguments.pop("imitated", None)
        if channels:
            self.arguments["imitated"] = channels
            guess = nn.Linear(_IMITATION_UNITS, channels)
            nn.init.zeros_(guess.weight)  # so that its first, wild guesses spoil no backbone
            first = nn.Linear(self._last_channels, _IMITATION_UNITS)
            self.imitation = nn.Sequential(first, nn.ReLU(), guess)

    @property
    def parameter_count(self) -> int:
        return super().parameter_count - sum(x.numel() for x in self.imitation.parameters())

    @property
    def parameters_after_backbone(self) -> int:
        """What the paper's tables count."""
        return sum(x.numel() for part in (self.pools, self.head) for x in part.parameters())

    def maps(self, batches: list[Tensor]) -> list[list[Tensor]]:
        """What the pools are given: for each depth, each batch's maps."""
        stages: list[list[Tensor]] = self.backbone(batches)
        if not self._equalised:
            return stages
        return [[functional.normalize(x) * x.shape[1] ** 0.5 for x in maps] for maps in stages]

    def pooled(self, stages: list[list[Tensor]]) -> Tensor:
        """What the head is given."""
        pairs = zip(self.pools, stages, strict=True)
        return torch.cat([torch.cat([pool(x) for x in maps]) for pool, maps in pairs], 1)

    def forward(
        self, *batches: Tensor, imitating: bool = False
    ) -> Tensor | tuple[Tensor, list[Tensor]]:
        """Answer for one batch or, row after row, for batches of several resolutions.

        While `imitating`, it also gives each batch's N x H x W x C guesses.
        """
        pooled = self.pooled(stages := self.maps(list(batches)))
        with torch.autocast(pooled.device.type, enabled=False):
            answers: Tensor = self.head(pooled.to(self.centre.dtype)) * self.spread + self.centre
        if imitating:
            return answers, [self.imitation(x.permute(0, 2, 3, 1)) for x in stages[-1]]
        return answers


def _head(inputs: int, hidden: int, outputs: int, dropout: float) -> nn.Sequential:
    if not hidden:
        return nn.Sequential(nn.Dropout(dropout), nn.Linear(inputs, outputs))
    first = nn.Linear(inputs, hidden)
    nn.init.orthogonal_(first.weight)
    return nn.Sequential(
        # A histogram's bins are small and alike, which slows learning. This has no parameters.
        nn.BatchNorm1d(inputs, affine=False),
        nn.Dropout(dropout),
        first,
        nn.ELU(),
        nn.Dropout(dropout),
        nn.Linear(hidden, outputs),
    )
