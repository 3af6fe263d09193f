"""Training a detector: its batches, loss and validation."""

from collections.abc import Callable, Sequence
from random import Random

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cbof.model.data.metrics import average_precision, match_detections
from cbof.model.data.store import FaceStore, SceneSets
from cbof.model.layers.blocks import as_batch
from cbof.model.tasks.detector.samples import PREPROCESSING, Lesson, Mosaic, Mosaics, cell_targets
from cbof.model.training.cluster import Cluster
from cbof.runtime.images import Floats
from cbof.runtime.inference.cells import decode
from cbof.runtime.inference.metadata import Rung, Task

_MOSAICS_PER_PHOTO = 4  # in an epoch
_MOST_VALIDATION_MOSAICS = 600


class DetectorTask:
    name: Task = "detector"
    preprocessing = PREPROCESSING
    class_names: tuple[str, ...] = ()

    def __init__(
        self,
        train: SceneSets,
        val: SceneSets,
        lesson: Lesson,
        portraits: FaceStore | None,
        batch: int,
        cluster: Cluster,
    ) -> None:
        self._mosaics = Mosaics(train, portraits, lesson)
        self._batch = -(-batch // cluster.processes)
        self._val, self.coverage = validation_mosaics(val, lesson), lesson.coverage
        self.steps_per_epoch = -(-sum(map(len, train.stores)) * _MOSAICS_PER_PHOTO // batch)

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
        def answer(batch: Floats) -> Floats:
            cells: Floats = network(as_batch(batch[:, 0], network)).cpu().numpy()
            return cells

        return (Rung(self.coverage.smallest, round(error(answer, self._val), 4)),)


def validation_mosaics(scenes: SceneSets, lesson: Lesson) -> list[Mosaic]:
    mosaics, random = Mosaics(scenes, None, lesson), Random(0)
    count = min(sum(map(len, scenes.stores)) * _MOSAICS_PER_PHOTO, _MOST_VALIDATION_MOSAICS)
    return [mosaics.draw(random) for _ in range(count)]


def error(network: Callable[[Floats], Floats], mosaics: Sequence[Mosaic]) -> float:
    """One less the average precision."""
    matches = []
    for start in range(0, len(mosaics), 50):
        part = mosaics[start : start + 50]
        answers = network(np.stack([PREPROCESSING.to_input(x.grey) for x in part])[:, None])
        for mosaic, cells in zip(part, answers, strict=True):
            matches += match_detections(decode(cells, 0.15), mosaic.faces, mosaic.ignored)
    return 1 - average_precision(matches, sum(len(mosaic.faces) for mosaic in mosaics))


def _inputs(mosaics: Sequence[Mosaic], network: nn.Module) -> Tensor:
    return as_batch((PREPROCESSING.to_input(mosaic.grey) for mosaic in mosaics), network)
