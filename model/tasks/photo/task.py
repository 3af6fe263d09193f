"""Training a classifier or a regression: its batches, loss and validation."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from random import Random

import numpy as np
import torch
from numpy.typing import NDArray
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
from cbof.model.tasks.photo.distillation import Lessons
from cbof.model.tasks.photo.probe import fit_probe, probe_items
from cbof.model.training.batches import Batches
from cbof.model.training.cluster import Cluster
from cbof.runtime.crop import Preprocessing, stretched
from cbof.runtime.images import Floats, Image, to_grey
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


def epoch_items(labelled: int, unlabelled: int) -> NDArray[np.int64]:
    """Labelled photos come again until they are about half, so that the labels keep their say."""
    repeats = max(round(unlabelled / labelled), 1)
    return np.append(np.tile(np.arange(labelled), repeats), labelled + np.arange(unlabelled))


class PhotoTask:
    """`class_names` are the classes, or a regression's targets.

    A `teacher` gives the features of each of some pictures. `unlabelled` photos need one.
    """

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
        teacher: Callable[[Iterable[Image]], Iterable[Tensor]] | None = None,
        unlabelled: Sequence[Labelled] = (),
    ) -> None:
        self.name: Task = "regression" if train[0].values else "classification"
        self.class_names, self.preprocessing = class_names, preprocessing
        self._resolutions, self._augmentation = resolutions, AUGMENTATIONS[augmentation]
        photos, self._order = [*train, *unlabelled], epoch_items(len(train), len(unlabelled))
        self._batches = Batches(len(self._order), resolutions, batch, seed, cluster)
        self.steps_per_epoch = self._batches.steps_per_epoch
        self._train, self._val = together(
            lambda: ImageStore(map(self._kept, read_each(Labelled.picture, photos))),
            lambda: Pictures(val, preprocessing, resolutions),
        )
        self._train_truths, self._val_truths = truths(train, class_names), truths(val, class_names)
        if self.name == "regression":
            spread = self._train_truths.std(0, correction=0)
            self._spread = spread.where(spread > 0, 1.0)
        else:
            self._shares = self._train_truths.bincount() / len(train)
        self._lessons = teacher and Lessons(
            lambda indices: teacher(photos[index].picture() for index in indices),
            len(photos),
            self._train_truths,
        )

    @torch.no_grad()
    def start(self, network: PhotoNet, kmeans: bool, seed: int) -> None:
        """Fit to the data what a new network should not have to learn."""
        if self.name == "regression":
            network.centre.copy_(self._train_truths.mean(0))
            network.spread.copy_(self._spread)
        if not network.arguments["hidden"]:
            self._start_as_a_probe(network)
            return
        if not kmeans:
            return
        random, stages = Random(seed), []
        # Even a map with one position to a region gives k-means enough to work on.
        for _ in range(-(-max(_KMEANS_PICTURES, 2 * network.arguments["codewords"]) // 32)):
            indices = [random.choices(range(len(self._train)), k=32) for _ in self._resolutions]
            stages.append(network.maps(self._inputs(indices, network, random)[0]))
        for depth, pool in enumerate(network.pools):
            init_kmeans(pool, [maps for stage in stages for maps in stage[depth]], seed)

    def loss(self, network: nn.Module, step: int, done: float, random: Random) -> Tensor:
        indices = [self._order[group].tolist() for group in self._batches.indices(step)]
        batches, views = self._inputs(indices, network, random)
        if not self._lessons:
            return self._label_loss(network(*batches), indices)
        answers, guesses = network(*batches, imitating=True)
        return self._label_loss(answers, indices) + self._lessons.loss(guesses, indices, views)

    def validate(self, network: nn.Module) -> tuple[Rung, ...]:
        return tuple(self._val.rung(x, network, self._val_truths) for x in self._resolutions)

    def _label_loss(self, answers: Tensor, groups: list[list[int]]) -> Tensor:
        indices, count = torch.from_numpy(np.concatenate(groups)), len(self._train_truths)
        true, labelled = self._train_truths[indices % count].to(answers.device), indices < count
        if self.name == "regression":
            misses: Tensor = (answers - true) / self._spread.to(answers.device)
            return (misses.square() * labelled[:, None].to(misses)).mean()
        # Each class's share is given, so that the network learns what the photo itself says, and
        # a rare class is as likely an answer as a common one (Menon et al. 2021).
        shares = self._shares.to(answers.device)
        wanted = functional.one_hot(true, len(shares)).float().lerp(shares, _SMOOTHING)
        if self._lessons and not labelled.all():
            # The teacher's chances are for classes that count alike, so they take no shares.
            wanted[~labelled] = self._lessons.chances[indices[~labelled] - count].to(wanted)
        offsets = (shares * len(shares)).log() * labelled[:, None].to(shares)
        return functional.cross_entropy(answers + offsets, wanted)

    def _start_as_a_probe(self, network: PhotoNet) -> None:
        """Fine-tuning then starts from the best that the backbone gives as it is, and the head's
        first errors do not spoil its features (Kumar et al. 2022)."""
        items, prepare, rows = probe_items(self._train_truths), self.preprocessing, []
        for side in self._resolutions:
            count = -(-_PIXELS_AT_ONCE // side**2)
            for first in range(0, len(items), count):
                pictures = (prepare.whole(self._train[x], side) for x in items[first:][:count])
                batch = as_batch(map(prepare.to_input, pictures), network)
                rows.append(network.pooled(network.maps([batch])).cpu())
        true = self._train_truths[items * len(self._resolutions)]
        if self.name == "regression":
            true = (true - self._train_truths.mean(0)) / self._spread
        probe = fit_probe(torch.cat(rows), true, len(self._resolutions))
        network.head[-1].load_state_dict(probe.state_dict())

    def _kept(self, image: Image) -> Image:
        room = _ROOM_TO_CROP if self._augmentation.zoom > 1 else 1
        image = stretched(image, min(max(image.shape[:2]), round(max(self._resolutions) * room)))
        return to_grey(image) if self.preprocessing.colour == "grey" else image

    def _inputs(
        self, indices: list[list[int]], network: nn.Module, random: Random
    ) -> tuple[list[Tensor], list[Floats]]:
        """For each resolution: a batch, and its views."""
        prepare, batches, views = self.preprocessing, [], []
        for side, group in zip(self._resolutions, indices, strict=True):
            each = (varied(self._train[index], self._augmentation, random) for index in group)
            pictures, places = zip(*each, strict=True)
            views.append(np.stack(places))
            batches.append(
                as_batch((prepare.to_input(prepare.whole(x, side)) for x in pictures), network)
            )
        return batches, views
