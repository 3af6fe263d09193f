"""Training a network that answers for a crop: its batches, hard negatives and first codewords."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor, nn

from cbof.model.data.store import Place, SceneSets
from cbof.model.layers.baselines import init_kmeans
from cbof.model.layers.blocks import as_batch
from cbof.model.networks.crop_nets import CropNet
from cbof.model.tasks.crops.sample import Sample
from cbof.model.training.batches import Batches
from cbof.runtime.crop import Preprocessing
from cbof.runtime.images import Image

_ALARM_SHARE, _ALARM_JITTER = 0.8, 0.09  # of the places tried, and of a side


class Mix(NamedTuple):
    """What a batch holds for each item that has a rotation."""

    in_scenes: float  # marked ones, in their real surroundings
    negatives: float
    tries: int  # places for each negative, of which the hardest is taken
    alarms_from: float  # the share of the run after which false alarms are tried too


class CropTask(ABC):
    """Without `scenes`, the only negatives are scraps of the training pictures."""

    class_names: tuple[str, ...] = ()
    coverage = None
    preprocessing: Preprocessing
    mix: Mix
    presence: int  # the column of the logit that a face or head is there

    def __init__(
        self, batches: Batches, scenes: SceneSets | None, false_alarms: Sequence[Place]
    ) -> None:
        self._batches, self._scenes, self._false_alarms = batches, scenes, false_alarms
        self._resolutions, self.steps_per_epoch = batches.resolutions, batches.steps_per_epoch

    @abstractmethod
    def _posed(self, index: int, side: int, random: Random) -> Sample: ...

    @abstractmethod
    def _marked(self, place: Place, side: int, random: Random) -> Sample: ...

    @abstractmethod
    def _negative(self, place: Place, side: int, random: Random) -> Sample: ...

    @abstractmethod
    def _scrap(self, random: Random) -> Place: ...

    @abstractmethod
    def _loss(self, answers: Tensor, samples: list[Sample]) -> Tensor: ...

    def _plain(self, place: Place, side: int, random: Random) -> Image:
        return self.preprocessing.cut(*place, side)

    @torch.no_grad()
    def fit_codewords(self, network: CropNet, seed: int) -> None:
        random, batches = Random(seed), []
        count = 2 * network.arguments["codewords"] * network.arguments["grid"] ** 2
        for side in self._resolutions:
            indices = random.choices(range(self._batches.items), k=count)
            batches.append(as_batch((self._posed(x, side, random).crop for x in indices), network))
        init_kmeans(network.pool, network.backbone(batches), seed)

    def loss(self, network: nn.Module, step: int, done: float, random: Random) -> Tensor:
        places, groups = self._hard_negatives(network, done, random), []
        random.shuffle(places)
        for side, indices in zip(self._resolutions, self._batches.indices(step), strict=True):
            group = [self._posed(index, side, random) for index in indices]
            for _ in range(round(len(indices) * self.mix.in_scenes) if self._scenes else 0):
                assert self._scenes
                store, photo, square = self._scenes.some_marked(random)
                group.append(self._marked((store.images[photo], square), side, random))
            for _ in range(min(math.ceil(len(indices) * self.mix.negatives), len(places))):
                group.append(self._negative(places.pop(), side, random))
            groups.append(group)
        answers = network(*(as_batch((x.crop for x in group), network) for group in groups))
        with torch.autocast(answers.device.type, enabled=False):
            return self._loss(answers, [sample for group in groups for sample in group])

    @torch.no_grad()
    def _hard_negatives(self, network: nn.Module, done: float, random: Random) -> list[Place]:
        """The places, of many tried, that most fool the network."""
        wanted = sum(math.ceil(count * self.mix.negatives) for count in self._batches.counts)
        tries = (self._negative_place(done, random) for _ in range(wanted * self.mix.tries))
        if not (places := [place for place in tries if place]):
            return []
        crops = (self._plain(place, self._resolutions[0], random) for place in places)
        answers = network.eval()(as_batch(map(self.preprocessing.to_input, crops), network))
        network.train()
        hardest = answers[:, self.presence].argsort(descending=True)[:wanted]
        return [places[index] for index in hardest.tolist()]

    def _negative_place(self, done: float, random: Random) -> Place | None:
        if self._false_alarms and done > self.mix.alarms_from and random.random() < _ALARM_SHARE:
            image, alarm = random.choice(self._false_alarms)
            return image, alarm.moved(*(random.gauss(0, _ALARM_JITTER) for _ in range(3)))
        return self._scenes.some_unmarked(random) if self._scenes else self._scrap(random)
