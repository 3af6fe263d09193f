"""The CBoF paper's network: a backbone, a pooling and an ELU head."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from cbof.model.layers.baselines import FlattenPool, make_pooling
from cbof.model.layers.blocks import Network
from cbof.model.networks.backbones import TimmBackbone, make_backbone


class PhotoNet(Network):
    """N x channels x H x W -> N x `outputs`: class logits, or a regression's values.

    >>> PhotoNet(10, backbone="A", channels=1, grid=1, hidden=1000).parameters_after_backbone
    45090

    It pools each of the backbone's last `depths` stages. `resolution` is any size that it will be
    given; with "flatten", it is the only one.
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
        pools = [
            make_pooling(pooling, map_channels, codewords, grid, side, halve)
            for map_channels, side in self.backbone.map_shapes(channels, resolution)
        ]
        self.pools = nn.ModuleList(pools)
        self.fixed_size = self.backbone.fixed_size or isinstance(pools[0], FlattenPool)
        # A pretrained network's descriptors vary so much in length that distances say little else.
        self._equalised = isinstance(self.backbone, TimmBackbone) and pooling.startswith("cbof")
        pooled = sum(pool.out_features for pool in pools)
        first = nn.Linear(pooled, hidden)
        nn.init.orthogonal_(first.weight)
        self.head = nn.Sequential(
            # A histogram's bins are small and alike, which slows learning. This has no parameters.
            nn.BatchNorm1d(pooled, affine=False),
            nn.Dropout(dropout),
            first,
            nn.ELU(),
            nn.Dropout(dropout),
            nn.Linear(hidden, outputs),
        )
        # A regression's targets are learnt at unit size, whatever their units.
        self.register_buffer("centre", torch.zeros(outputs))
        self.register_buffer("spread", torch.ones(outputs))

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

    def forward(self, *batches: Tensor) -> Tensor:
        """Answer for one batch or, row after row, for batches of several resolutions."""
        stages = zip(self.pools, self.maps(list(batches)), strict=True)
        pooled = torch.cat([torch.cat([pool(x) for x in maps]) for pool, maps in stages], 1)
        with torch.autocast(pooled.device.type, enabled=False):
            answers: Tensor = self.head(pooled.to(self.centre.dtype)) * self.spread + self.centre
        return answers
