"""Training the head network: its batches, loss and validation."""

from collections.abc import Sequence
from functools import partial
from random import Random

import torch
from torch import Tensor, nn
from torch.nn import functional

from cbof.model.data.store import Place, SceneSets
from cbof.model.tasks.crops.sample import Sample
from cbof.model.tasks.crops.task import CropTask, Mix
from cbof.model.tasks.head.evaluation import measure_rung
from cbof.model.tasks.head.samples import PREPROCESSING, Sampler
from cbof.model.tasks.head.store import HeadStore
from cbof.model.tasks.testing import inferring
from cbof.model.training.batches import Batches
from cbof.runtime.images import Image
from cbof.runtime.inference import head_row
from cbof.runtime.inference.metadata import Rung, Task

_UPSIDE_DOWN = 0.04  # of the non-heads: the row cannot describe such a head
_BIN_SOFTENING = 7.0  # degrees, so that a twist between two bins shows in their shares
_DISTANCE_WEIGHT, _AXIS_WEIGHT, _BOX_WEIGHT, _HEAD_WEIGHT = 0.8, 3.0, 2.5, 3.5


class HeadTask(CropTask):
    name: Task = "head"
    preprocessing, presence = PREPROCESSING, head_row.IS_HEAD
    mix = Mix(in_scenes=0.22, negatives=0.35, tries=3, alarms_from=0)

    def __init__(
        self,
        train: HeadStore,
        val: HeadStore,
        batches: Batches,
        scenes: SceneSets | None,
        false_alarms: Sequence[Place],
    ) -> None:
        super().__init__(batches, scenes, false_alarms)
        self._train, self._val, self._sampler = train, val, Sampler(scenes)

    def validate(self, network: nn.Module) -> tuple[Rung, ...]:
        return tuple(measure_rung(inferring(network), self._val, x) for x in self._resolutions)

    def _posed(self, index: int, side: int, random: Random) -> Sample:
        return self._sampler.posed(self._train, index, side, random)

    def _marked(self, place: Place, side: int, random: Random) -> Sample:
        return self._sampler.head(*place, None, side, random)

    def _negative(self, place: Place, side: int, random: Random) -> Sample:
        turn = 0.0
        if random.random() < _UPSIDE_DOWN:
            index, turn = random.randrange(len(self._train)), random.uniform(110, 250)
            place = self._train.images[index], self._train.squares[index]
        return self._sampler.non_head(*place, side, random, turn)

    def _plain(self, place: Place, side: int, random: Random) -> Image:
        return self._sampler.cut(*place, side, random)

    def _scrap(self, random: Random) -> Place:
        index = random.randrange(len(self._train))
        right, down = random.uniform(-1.2, 1.2), random.uniform(0.9, 1.6)
        scrap = self._train.squares[index].moved(right, down, random.uniform(-1, 0))
        return self._train.images[index], scrap

    def _loss(self, answers: Tensor, samples: list[Sample]) -> Tensor:
        tensor = partial(torch.tensor, device=answers.device)
        is_head = tensor([sample.present for sample in samples])
        posed = answers[tensor([sample.rotation is not None for sample in samples])]
        twists, axes = zip(
            *(head_row.to_twist(x.rotation) for x in samples if x.rotation), strict=True
        )
        doubts = tensor([sample.uncertainty for sample in samples if sample.rotation])
        twist = twist_losses(posed[:, head_row.LOGITS], tensor(twists), doubts).mean()
        axis = (functional.normalize(posed[:, head_row.AXIS]) - tensor(axes)).norm(dim=1).mean()
        slips = answers[:, head_row.CORRECTION] - tensor([sample.correction for sample in samples])
        box = slips[is_head].norm(dim=1).mean()
        head = functional.binary_cross_entropy_with_logits(
            answers[:, head_row.IS_HEAD], is_head.float()
        )
        loss: Tensor = twist + _AXIS_WEIGHT * axis + _BOX_WEIGHT * box + _HEAD_WEIGHT * head
        return loss


def twist_losses(logits: Tensor, twists: Tensor, uncertainties: Tensor) -> Tensor:
    """Cross-entropy to a peak as wide as the label is unsure, plus the expected distance."""
    cosines = (logits.new_tensor(head_row.TWISTS) - twists[:, None]).cos()
    widths = torch.deg2rad((uncertainties.square() + _BIN_SOFTENING**2).sqrt())
    wanted, log_shares = (cosines / widths[:, None].square()).softmax(1), logits.log_softmax(1)
    distances = (log_shares.exp() * cosines.clamp(-1, 1).acos()).sum(1)
    return _DISTANCE_WEIGHT * distances - (wanted * log_shares).sum(1)
