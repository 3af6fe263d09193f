"""DINOv2's patch features of heads, which carry over from renders to photos as pixels do not."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from cbof.runtime.crop import Preprocessing, resample
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Image

GRID, CHANNELS = 8, 384
_SIDE, _BATCH = GRID * 14, 8
_LAYERS = 9  # of 12: the last ones cost time and blur left with right
_VIEW = Preprocessing("standardise", view=2.0, drop=0.3)
_MEAN, _DEVIATION = torch.tensor([123.7, 116.3, 103.5]), torch.tensor([58.4, 57.1, 57.4])

Place = tuple[Path, Square]


def crop(image: Image, head: Square) -> Image:
    """In the picture's own channels."""
    step = head.side * _VIEW.view / _SIDE
    border = cv2.BORDER_REPLICATE if image.shape[2] == 4 else cv2.BORDER_CONSTANT
    return resample(image, _VIEW.centre(head), step, (_SIDE, _SIDE), 0, border, np.asarray)


def open_backbone(weights: Path) -> Callable[[Tensor], Tensor]:
    """From pictures to their patches' features. `weights` is `facebook/dinov2-small`'s folder."""
    from transformers import AutoModel  # only this step needs it

    # It would otherwise look for kernels on a hub, which no manifest covers.
    model = AutoModel.from_pretrained(weights, local_files_only=True, use_kernels=False)
    model = model.eval().to(torch.bfloat16)
    del model.encoder.layer[_LAYERS:]
    return lambda pixels: model(pixels).last_hidden_state[:, 1:]


class Features:
    """Kept in a folder, since they take about 10 ms each and 4 GB in all."""

    def __init__(self, folder: Path, weights: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._names, self._values = folder / "names.txt", folder / "values.bin"
        self._names.touch()
        self._rows = {name: row for row, name in enumerate(self._names.read_text().splitlines())}
        self._backbone = open_backbone(weights)

    def rows(self, places: Sequence[Place], cut: Callable[[Place], Image]) -> Tensor:
        """Where in `table` each place's features are. `cut` gives the crops that it lacks."""
        names = [f"{path.parent.name}/{path.name} {x:.0f} {y:.0f}" for path, (x, y, _) in places]
        new = [x for x in dict(zip(names, places, strict=True)).items() if x[0] not in self._rows]
        with self._values.open("ab") as values, self._names.open("a") as listed:
            values.truncate(len(self._rows) * GRID * GRID * CHANNELS * 2)  # after an interruption
            for start in range(0, len(new), _BATCH):
                batch = dict(new[start : start + _BATCH])
                values.write(
                    self._of(list(map(cut, batch.values()))).view(torch.uint8).numpy().data
                )
                values.flush()
                print(*batch, sep="\n", file=listed, flush=True)
                self._rows |= {name: len(self._rows) + i for i, name in enumerate(batch)}
        return torch.tensor([self._rows[name] for name in names], dtype=torch.long)

    @property
    def table(self) -> Tensor:
        """N x GRID x GRID x CHANNELS."""
        size = len(self._rows) * GRID * GRID * CHANNELS
        values = torch.from_file(str(self._values), size=size, dtype=torch.bfloat16)
        return values.view(-1, GRID, GRID, CHANNELS)

    @torch.inference_mode()
    def _of(self, crops: list[Image]) -> Tensor:
        pixels = (torch.from_numpy(np.stack(crops)).flip(3) - _MEAN) / _DEVIATION
        return self._backbone(pixels.permute(0, 3, 1, 2).bfloat16()).contiguous()
