"""The head network."""

import torch

from cbof.model.networks.crop_nets import CropNet
from cbof.runtime.inference import head_row


class HeadNet(CropNet):
    """Grey crops of a head and shoulders, of any size -> the rows that `head_row` describes."""

    def __init__(
        self,
        width: int = 96,
        codewords: int = 48,
        grid: int = 2,
        hidden: int = 192,
        pooling: str = "cbof",
        blocks: int = 3,
    ) -> None:
        start = torch.zeros(head_row.WIDTH)
        start[head_row.AXIS] = torch.tensor([0.0, 1, 0])  # upright
        super().__init__(start, width, codewords, grid, hidden, pooling, blocks)
