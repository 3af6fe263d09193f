"""Training the head network: its batches, loss and validation."""

import math
from collections.abc import Sequence
from functools import partial
from random import Random

import torch
from torch import Tensor, nn
from torch.nn import functional

from cbof.model.data.store import SceneSets
from cbof.model.layers.baselines import init_kmeans
from cbof.model.layers.blocks import as_batch
from cbof.model.networks.head_net import HeadNet
from cbof.model.tasks.head.evaluation import measure_rung
from cbof.model.tasks.head.samples import PREPROCESSING, Sample, Sampler
from cbof.model.tasks.head.store import HeadStore
from cbof.model.tasks.pose.samples import non_face_place
from cbof.model.training.batches import Batches
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Floats, Image
from cbof.runtime.inference import head_row
from cbof.runtime.inference.metadata import Rung, Task

# For each head with a rotation: heads in scenes, which may have none, and non-heads.
_SCENE_HEADS, _NON_HEADS = 0.22, 0.35
_TRIES_PER_NON_HEAD = 3
_UPSIDE_DOWN = 0.04  # of the non-heads: the row cannot describe such a head
_BIN_SOFTENING = 7.0  # degrees, so that a twist between two bins shows in their shares
_DISTANCE_WEIGHT, _AXIS_WEIGHT, _BOX_WEIGHT, _HEAD_WEIGHT = 0.8, 3.0, 2.5, 3.5


class HeadTask:
    """Without `scenes`, the only non-heads are scraps of the training pictures."""

    name: Task = "head"
    preprocessing = PREPROCESSING
    class_names: tuple[str, ...] = ()
    coverage = None

    def __init__(
        self,
        train: HeadStore,
        val: HeadStore,
        scenes: SceneSets | None,
        resolutions: Sequence[int],
        batches: Batches,
        false_alarms: Sequence[tuple[Image, Square]] = (),
    ) -> None:
        self._train, self._val, self._scenes = train, val, scenes
        self._resolutions, self._false_alarms = resolutions, false_alarms
        self._batches, self._sampler = batches, Sampler(scenes)
        self.steps_per_epoch = batches.steps_per_epoch

    @torch.no_grad()
    def start(self, network: HeadNet, seed: int) -> None:
        """Fit a new network's codewords to the data."""
        random = Random(seed)
        count = 2 * network.arguments["codewords"] * network.arguments["grid"] ** 2
        batches = []
        for side in self._resolutions:
            indices = random.choices(range(len(self._train)), k=count)
            heads = (self._sampler.posed(self._train, index, side, random) for index in indices)
            batches.append(as_batch((head.crop for head in heads), network))
        init_kmeans(network.pool, network.backbone(batches), seed)

    def loss(self, network: nn.Module, step: int, done: float, random: Random) -> Tensor:
        places, groups = self._hard_non_heads(network, random), []
        random.shuffle(places)
        for side, indices in zip(self._resolutions, self._batches.indices(step), strict=True):
            group = [self._sampler.posed(self._train, index, side, random) for index in indices]
            for _ in range(round(len(indices) * _SCENE_HEADS) if self._scenes else 0):
                assert self._scenes
                store, photo, square = self._scenes.some_marked(random)
                group.append(self._sampler.head(store.images[photo], square, None, side, random))
            for _ in range(min(math.ceil(len(indices) * _NON_HEADS), len(places))):
                group.append(self._non_head(places.pop(), side, random))
            groups.append(group)
        answers = network(*(as_batch((x.crop for x in group), network) for group in groups))
        with torch.autocast(answers.device.type, enabled=False):
            return _loss(answers, [sample for group in groups for sample in group])

    @torch.no_grad()
    def validate(self, network: nn.Module) -> tuple[Rung, ...]:
        def answer(batch: Floats) -> Floats:
            rows: Floats = network(as_batch(batch[:, 0], network)).cpu().numpy()
            return rows

        return tuple(measure_rung(answer, self._val, side) for side in self._resolutions)

    def _non_head(self, place: tuple[Image, Square], side: int, random: Random) -> Sample:
        turn = 0.0
        if random.random() < _UPSIDE_DOWN:
            index, turn = random.randrange(len(self._train)), random.uniform(110, 250)
            place = self._train.images[index], self._train.squares[index]
        return self._sampler.non_head(*place, side, random, turn)

    @torch.no_grad()
    def _hard_non_heads(self, network: nn.Module, random: Random) -> list[tuple[Image, Square]]:
        """The places, of many tried, that the network most takes for heads."""
        wanted = sum(math.ceil(count * _NON_HEADS) for count in self._batches.counts)
        tries = (self._non_head_place(random) for _ in range(wanted * _TRIES_PER_NON_HEAD))
        if not (places := [place for place in tries if place]):
            return []
        crops = (self._sampler.cut(*place, self._resolutions[0], random) for place in places)
        logits = network.eval()(as_batch(map(PREPROCESSING.to_input, crops), network))
        network.train()
        hardest = logits[:, head_row.IS_HEAD].argsort(descending=True)[:wanted]
        return [places[index] for index in hardest.tolist()]

    def _non_head_place(self, random: Random) -> tuple[Image, Square] | None:
        if self._false_alarms and random.random() < 0.8:
            image, alarm = random.choice(self._false_alarms)
            return image, alarm.moved(*(random.gauss(0, 0.1) for _ in range(3)))
        if self._scenes:
            return non_face_place(self._scenes, random)
        index = random.randrange(len(self._train))
        right, down = random.uniform(-1.2, 1.2), random.uniform(0.9, 1.6)
        scrap = self._train.squares[index].moved(right, down, random.uniform(-1, 0))
        return self._train.images[index], scrap


def twist_losses(logits: Tensor, twists: Tensor, uncertainties: Tensor) -> Tensor:
    """Cross-entropy to a peak as wide as the label is unsure, plus the expected distance."""
    cosines = (logits.new_tensor(head_row.TWISTS) - twists[:, None]).cos()
    widths = torch.deg2rad((uncertainties.square() + _BIN_SOFTENING**2).sqrt())
    wanted, log_shares = (cosines / widths[:, None].square()).softmax(1), logits.log_softmax(1)
    distances = (log_shares.exp() * cosines.clamp(-1, 1).acos()).sum(1)
    return _DISTANCE_WEIGHT * distances - (wanted * log_shares).sum(1)


def _loss(answers: Tensor, samples: list[Sample]) -> Tensor:
    tensor = partial(torch.tensor, device=answers.device)
    is_head = tensor([sample.is_head for sample in samples])
    posed = answers[tensor([sample.rotation is not None for sample in samples])]
    twists, axes = zip(*(head_row.to_twist(x.rotation) for x in samples if x.rotation), strict=True)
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
