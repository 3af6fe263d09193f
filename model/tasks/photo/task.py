"""Training a classifier or a regression: its batches, loss and validation."""

from collections.abc import Iterator, Sequence
from random import Random

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cbof.model.data.augment import AUGMENTATIONS, varied
from cbof.model.data.faults import read_each, together
from cbof.model.data.items import Labelled
from cbof.model.data.metrics import photo_rung
from cbof.model.data.store import ImageStore
from cbof.model.layers.baselines import init_kmeans
from cbof.model.layers.blocks import as_batch
from cbof.model.networks.photo_net import PhotoNet
from cbof.model.training.batches import Batches
from cbof.model.training.cluster import Cluster
from cbof.runtime.crop import Preprocessing, stretched
from cbof.runtime.images import Image, to_grey
from cbof.runtime.inference.metadata import Rung, Task

_PIXELS_AT_ONCE = 2**19
_ROOM_TO_CROP = 1.2
_SMOOTHING = 0.05
_KMEANS_PICTURES = 128


class Pictures:
    """Photos at each resolution, exactly as the runtime will prepare them."""

    def __init__(
        self, items: Sequence[Labelled], preprocessing: Preprocessing, resolutions: Sequence[int]
    ) -> None:
        self._preprocessing, self._resolutions = preprocessing, list(resolutions)
        images = read_each(Labelled.picture, items)
        self._store = ImageStore(
            preprocessing.whole(x, side) for x in images for side in resolutions
        )

    def batches(self, resolution: int, network: nn.Module) -> Iterator[Tensor]:
        first, rungs = self._resolutions.index(resolution), len(self._resolutions)
        indices, count = range(first, len(self._store), rungs), -(-_PIXELS_AT_ONCE // resolution**2)
        for start in range(0, len(indices), count):
            pictures = map(self._store.__getitem__, indices[start : start + count])
            yield as_batch(map(self._preprocessing.to_input, pictures), network)

    @torch.no_grad()
    def answers(self, resolution: int, network: nn.Module) -> Tensor:
        return torch.cat([network(x).cpu() for x in self.batches(resolution, network)])

    def rung(self, resolution: int, network: nn.Module, true: Tensor) -> Rung:
        return photo_rung(resolution, self.answers(resolution, network), true)


def truths(items: Sequence[Labelled], names: Sequence[str]) -> Tensor:
    """Class numbers, or rows of values."""
    if items[0].values:
        return torch.tensor([item.values for item in items])
    numbers = {name: number for number, name in enumerate(names)}
    return torch.tensor([numbers[item.label] for item in items])


class PhotoTask:
    """`class_names` are the classes, or a regression's targets."""

    coverage = None

    def __init__(
        self,
        train: Sequence[Labelled],
        val: Sequence[Labelled],
        class_names: tuple[str, ...],
        preprocessing: Preprocessing,
        resolutions: Sequence[int],
        augmentation: str,
        batch: int,
        seed: int,
        cluster: Cluster,
    ) -> None:
        self.name: Task = "regression" if train[0].values else "classification"
        self.class_names, self.preprocessing = class_names, preprocessing
        self._resolutions, self._augmentation = resolutions, AUGMENTATIONS[augmentation]
        self._batches = Batches(len(train), resolutions, batch, seed, cluster)
        self.steps_per_epoch = self._batches.steps_per_epoch
        self._train, self._val = together(
            lambda: ImageStore(map(self._kept, read_each(Labelled.picture, train))),
            lambda: Pictures(val, preprocessing, resolutions),
        )
        self._train_truths, self._val_truths = truths(train, class_names), truths(val, class_names)
        if self.name == "regression":
            spread = self._train_truths.std(0, correction=0)
            self._spread = spread.where(spread > 0, 1.0)
        else:
            self._shares = self._train_truths.bincount() / len(train)

    @torch.no_grad()
    def start(self, network: PhotoNet, kmeans: bool, seed: int) -> None:
        """Fit to the data what a new network should not have to learn."""
        if self.name == "regression":
            network.centre.copy_(self._train_truths.mean(0))
            network.spread.copy_(self._spread)
        if not kmeans:
            return
        random, stages = Random(seed), []
        # Even a map with one position to a region gives k-means enough to work on.
        for _ in range(-(-max(_KMEANS_PICTURES, 2 * network.arguments["codewords"]) // 32)):
            indices = [random.choices(range(len(self._train)), k=32) for _ in self._resolutions]
            stages.append(network.maps(self._inputs(indices, network, random)))
        for depth, pool in enumerate(network.pools):
            init_kmeans(pool, [maps for stage in stages for maps in stage[depth]], seed)

    def loss(self, network: nn.Module, step: int, done: float, random: Random) -> Tensor:
        indices = self._batches.indices(step)
        answers = network(*self._inputs(indices, network, random))
        true = self._train_truths[np.concatenate(indices)].to(answers.device)
        if self.name == "regression":
            misses: Tensor = (answers - true) / self._spread.to(answers.device)
            return misses.square().mean()
        # Each class's share is given, so that the network learns what the photo itself says, and
        # a rare class is as likely an answer as a common one (Menon et al. 2021).
        shares = self._shares.to(answers.device)
        wanted = functional.one_hot(true, len(shares)).float().lerp(shares, _SMOOTHING)
        return functional.cross_entropy(answers + (shares * len(shares)).log(), wanted)

    def validate(self, network: nn.Module) -> tuple[Rung, ...]:
        return tuple(self._val.rung(x, network, self._val_truths) for x in self._resolutions)

    def _kept(self, image: Image) -> Image:
        room = _ROOM_TO_CROP if self._augmentation.zoom > 1 else 1
        image = stretched(image, min(max(image.shape[:2]), round(max(self._resolutions) * room)))
        return to_grey(image) if self.preprocessing.colour == "grey" else image

    def _inputs(self, indices: list[list[int]], network: nn.Module, random: Random) -> list[Tensor]:
        prepare, batches = self.preprocessing, []
        for side, group in zip(self._resolutions, indices, strict=True):
            pictures = (varied(self._train[index], self._augmentation, random) for index in group)
            batches.append(
                as_batch((prepare.to_input(prepare.whole(x, side)) for x in pictures), network)
            )
        return batches
