"""Training the face detector: its batches, loss and validation."""

from collections.abc import Sequence
from random import Random

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cbof.model.blocks import as_batch
from cbof.model.cluster import Cluster
from cbof.model.data.store import FaceStore, SceneStore
from cbof.model.detector_samples import PREPROCESSING, SMALLEST_FACE, Mosaic, Mosaics, cell_targets
from cbof.model.metrics import average_precision, match_detections
from cbof.runtime.cells import decode
from cbof.runtime.description import Rung, Task

_MOSAICS_PER_PHOTO = 4  # in an epoch
_MOST_VALIDATION_MOSAICS = 600


class DetectorTask:
    name: Task = "detector"
    preprocessing = PREPROCESSING
    class_names: tuple[str, ...] = ()

    def __init__(
        self,
        train: SceneStore,
        val: SceneStore,
        portraits: FaceStore | None,
        batch: int,
        cluster: Cluster,
    ) -> None:
        self._mosaics, self._batch = Mosaics(train, portraits), -(-batch // cluster.processes)
        held_out, random = Mosaics(val, None), Random(0)
        count = min(len(val) * _MOSAICS_PER_PHOTO, _MOST_VALIDATION_MOSAICS)
        self._val = [held_out.draw(random) for _ in range(count)]
        self.steps_per_epoch = -(-len(train) * _MOSAICS_PER_PHOTO // batch)

    def loss(self, network: nn.Module, step: int, done: float, random: Random) -> Tensor:
        mosaics = [self._mosaics.draw(random) for _ in range(self._batch)]
        cells = network(_inputs(mosaics, network))
        targets = torch.from_numpy(np.stack(list(map(cell_targets, mosaics)))).to(cells.device)
        is_face, counts = targets[:, 0] == 1, targets[:, 0] >= 0
        logits, wanted = cells[:, 0], is_face.float()
        entropy = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
        focal = (entropy * (logits.sigmoid() - wanted).square())[counts].sum()
        box = (cells[:, 1:] - targets[:, 1:]).abs().sum(1)[is_face].sum()
        loss: Tensor = (focal + 0.3 * box) / is_face.sum().clamp_min(1)
        return loss

    @torch.no_grad()
    def validate(self, network: nn.Module) -> tuple[Rung, ...]:
        matches = []
        for start in range(0, len(self._val), 50):
            mosaics = self._val[start : start + 50]
            answers = network(_inputs(mosaics, network)).cpu().numpy()
            for mosaic, cells in zip(mosaics, answers, strict=True):
                matches += match_detections(decode(cells, 0.15), mosaic.faces, mosaic.ignored)
        precision = average_precision(matches, sum(len(mosaic.faces) for mosaic in self._val))
        return (Rung(SMALLEST_FACE, round(1 - precision, 4)),)


def _inputs(mosaics: Sequence[Mosaic], network: nn.Module) -> Tensor:
    return as_batch((PREPROCESSING.to_input(mosaic.grey) for mosaic in mosaics), network)
