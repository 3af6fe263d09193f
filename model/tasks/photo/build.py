"""From a user's data and choices to a classifier's or a regression's run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch

from cbof.model.data.items import Labelled
from cbof.model.data.layouts import Dataset
from cbof.model.data.splits import train_and_val
from cbof.model.networks.backbones import OWN_BACKBONES, Backbone, TimmBackbone, timm_licence
from cbof.model.networks.photo_net import PhotoNet
from cbof.model.tasks.photo.config import BackboneConfig, PhotoConfig
from cbof.model.tasks.photo.distillation import IMITATED, unlabelled_photos
from cbof.model.tasks.photo.task import PhotoTask, epoch_items
from cbof.model.tasks.photo.teacher_features import Teacher
from cbof.model.tdp.network import TdpNet
from cbof.model.training.checkpoint import Checkpoint
from cbof.model.training.cluster import Cluster
from cbof.model.training.config import flag
from cbof.model.training.provenance import credits
from cbof.model.training.start import settings, starting_checkpoint
from cbof.model.training.trainer import Trainer
from cbof.runtime.crop import Preprocessing
from cbof.runtime.errors import CbofError
from cbof.runtime.inference.metadata import PHOTO_TASKS
from cbof.runtime.inference.person_crops import VIEWS, CropName

_SHAPE = ("pooling", "codewords", "grid", "depths", "hidden", "dropout")
_WHOLE_MAP = ("flatten", "max", "average", "conv-max")
# Any of these asks for the paper's head, where a pretrained backbone would get a linear one.
_OF_THE_PAPERS_HEAD = ("pooling", "codewords", "grid", "hidden", "codebook_init")
_LINEAR = {"pooling": "average", "hidden": 0, "dropout": 0.1}
# A pupil's features say what is there, so that one larger histogram serves better than four.
_PUPIL = {"grid": 1, "codewords": 64, "dropout": 0.1}
_PUPIL_RESOLUTIONS, _PERSON_RESOLUTIONS = (80, 112), (24, 32, 48)


class _Schedule(NamedTuple):
    photos: int  # seen in the whole run
    epochs: tuple[int, int]  # the fewest and the most
    settings: dict[str, Any]


_FROM_SCRATCH = _Schedule(60_000, (10, 150), {"learning_rate": 3e-3})
_TAUGHT = _Schedule(120_000, (10, 300), {"learning_rate": 8e-3, "weight_decay": 0.15})
_PRETRAINED = _Schedule(
    10_000,
    (5, 30),
    {"learning_rate": 2e-3, "backbone_share": 0.02, "warm_up": 1, "optimiser": "adam"},
)
_FROM_A_PROBE = _Schedule(
    10_000, (5, 30), {"learning_rate": 5e-4, "backbone_share": 0.12, "optimiser": "adam"}
)


def photo_trainer(config: PhotoConfig, data: Dataset, cluster: Cluster) -> Trainer:
    start = starting_checkpoint(config, *PHOTO_TASKS)
    train, val, names = split_photos(config.data, data, config.target)
    cache = config.teacher_cache or config.out / "teacher"
    unlabelled = unlabelled_photos(config.unlabelled or (), data.photos, val, config.out)
    teacher = _teacher(config, cache, cluster)
    whole = start is not None and _answers_the_same(start, config, data, names)
    part, view = part_and_view(config, train + val, start if whole else None)
    network, resolutions = _network(config, data, len(names), start, of_people=bool(part))
    if start and whole:
        assert isinstance(start.network, PhotoNet)
        network = start.network
    network.imitate(IMITATED if teacher else 0)
    preprocessing = replace(prepare_backbone(network, resolutions, start), view=view)
    schedule, linear = _TAUGHT if teacher else _FROM_SCRATCH, not network.arguments["hidden"]
    if start or isinstance(network.backbone, TimmBackbone):
        schedule = _FROM_A_PROBE if linear else _PRETRAINED
    epochs = -(-schedule.photos // len(epoch_items(len(train), len(unlabelled))))
    # Any change to a photo might change the number that a regression should learn.
    augmentation = config.augment or ("crop" if data.task == "classification" else "none")
    chosen = settings(
        config,
        train + unlabelled,
        val,
        resolutions,
        network.arguments | {"augment": augmentation, "part": part},
        epochs=min(max(epochs, schedule.epochs[0]), schedule.epochs[1]),
        batch=32,
        **schedule.settings,
    )
    sizes = resolutions, augmentation, chosen.batch, config.seed
    features = partial(teacher.maps, folder=cache) if teacher else None
    task = PhotoTask(train, val, names, preprocessing, *sizes, cluster, features, unlabelled)
    if not whole:
        task.start(network.to(cluster.device), config.codebook_init != "random", config.seed)
    owed = pretrained_origin(network, start), (teacher.name, teacher.licence) if teacher else None
    return Trainer(
        task,
        network,
        chosen,
        config.out,
        credits(config, start, *owed),
        cluster,
        start.metadata if start and whole else None,
        fitted=linear,
    )


def _teacher(config: PhotoConfig, cache: Path, cluster: Cluster) -> Teacher | None:
    if config.teacher is None:
        for name in config.chosen("teacher_weights", "teacher_cache", "unlabelled"):
            raise CbofError(f"{flag(name)} needs a --teacher, such as dinov2")
        return None
    if cache.exists() and not cache.is_dir():
        raise CbofError(f"{cache} is a file: the teacher's features need a folder")
    return Teacher(config.teacher, config.teacher_weights, cluster)


def part_and_view(
    config: BackboneConfig, photos: Sequence[Labelled], start: Checkpoint | None
) -> tuple[str | None, float]:
    """What of a person the photos show, and their sides over its box's."""
    parts = {name.part: x.photo for x in photos if (name := CropName.of(x.photo))}
    if len(parts) > 1:
        raise CbofError(
            f"a classifier learns from heads or from bodies, but {config.data} has both: "
            f"{parts['head']} and {parts['body']}"
        )
    for part, photo in parts.items():
        if config.part not in (None, part):
            raise CbofError(f"--part is {config.part}, but {photo} shows a {part}")
        return part, VIEWS[part]
    if start and config.part in (None, start.metadata.part):
        return start.metadata.part, start.metadata.preprocessing.view
    return config.part, 1.0


def _network(
    config: PhotoConfig, data: Dataset, outputs: int, start: Checkpoint | None, of_people: bool
) -> tuple[PhotoNet, tuple[int, ...]]:
    """A new one, and its resolutions."""
    own = (config.backbone or "small").lower() in OWN_BACKBONES
    if pupil := bool(config.teacher and own and not start and data.layout != "MNIST"):
        config = replace(config, backbone=config.backbone or "strided")
    arguments, usual = backbone_arguments(config, data, start, config.width)
    if pupil:
        arguments, usual = arguments | _PUPIL, _PUPIL_RESOLUTIONS
    if of_people and own and not start:
        usual = _PERSON_RESOLUTIONS
    if arguments["backbone"] not in OWN_BACKBONES and not config.chosen(*_OF_THE_PAPERS_HEAD):
        arguments |= _LINEAR
    resolutions = config.resolutions or usual
    if config.pooling == "flatten" and not config.resolutions:
        resolutions = resolutions[len(resolutions) // 2 :][:1]
    torch.manual_seed(config.seed)
    shape = arguments | config.chosen(*_SHAPE)
    return PhotoNet(outputs, resolution=resolutions[0], **shape), resolutions


def _answers_the_same(
    start: Checkpoint, config: PhotoConfig, data: Dataset, names: tuple[str, ...]
) -> bool:
    """Whether all of the start serves. For other classes or another shape, its backbone does."""
    return (
        isinstance(start.network, PhotoNet)
        and (start.metadata.task, start.metadata.class_names) == (data.task, names)
        and config.chosen(*_SHAPE, "codebook_init").items() <= start.network.arguments.items()
        and not (
            start.network.fixed_size
            and config.resolutions not in (None, start.metadata.resolutions)
        )
    )


def split_photos(
    path: Path, data: Dataset, targets: Sequence[str] | None = None
) -> tuple[list[Labelled], list[Labelled], tuple[str, ...]]:
    train, val = train_and_val(data.photos, path)
    if targets:
        return train, val, tuple(targets)
    names = tuple(sorted({item.label for item in train}))
    if unseen := sorted({item.label for item in data.photos}.difference(names)):
        raise CbofError(f"class {unseen[0]!r} has no photo to train on in {path}")
    if len(names) < 2:
        raise CbofError(f"a classifier needs two classes, and {path} has only {names[0]!r}")
    return train, val, names


def backbone_arguments(
    config: BackboneConfig, data: Dataset, start: Checkpoint | None, width: int | None = None
) -> tuple[dict[str, Any], tuple[int, ...]]:
    """And the resolutions that suit it."""
    if start:
        arguments = {x: start.network.arguments[x] for x in ("backbone", "channels", "width")}
        return arguments, start.metadata.resolutions
    name = config.backbone or "small"
    if width and name.lower() not in ("small", "strided"):
        raise CbofError(f"--width is for the small backbone or the strided one, not {name}")
    if name.lower() not in OWN_BACKBONES:
        arguments = {"backbone": name, "weights": config.backbone_weights or True}
        return arguments, (128, 176, 224)
    if config.backbone_weights:
        raise CbofError("--backbone-weights is for a timm backbone: for one of ours, use --init")
    digits = data.layout == "MNIST"
    arguments = {"backbone": name.lower(), "channels": 1 if digits else 3}
    arguments |= {"width": width} if width else {}
    return arguments, ((20, 28, 36) if digits else (48, 64, 96))


def pretrained_origin(
    network: PhotoNet | TdpNet, start: Checkpoint | None
) -> tuple[str, str] | None:
    """A timm backbone's name and licence. A checkpoint to start from has named them already."""
    if start or not isinstance(network.backbone, TimmBackbone):
        return None
    return network.arguments["backbone"], timm_licence(network.backbone.features)


def prepare_backbone(
    network: PhotoNet | TdpNet, resolutions: Sequence[int], start: Checkpoint | None
) -> Preprocessing:
    """Check the resolutions, take the start's backbone, and say how it wants its input."""
    backbone: Backbone = network.backbone
    channels, grid = network.arguments["channels"], network.arguments.get("grid", 1)
    if network.fixed_size and len(resolutions) > 1:
        raise CbofError("this network takes one size only: give one in --resolutions")
    for side in resolutions:
        smallest = min(map_side for _, map_side in backbone.map_shapes(channels, side))
        if smallest < grid and network.arguments["pooling"] not in _WHOLE_MAP:
            raise CbofError(
                f"at {side} px the backbone's map is {smallest} x {smallest}, smaller than the "
                f"grid of {grid}: raise --resolutions or lower --grid"
            )
    if start:
        backbone.load_state_dict(start.network.get_submodule("backbone").state_dict())
        return start.metadata.preprocessing
    if isinstance(backbone, TimmBackbone):
        return backbone.preprocessing
    mean, deviation = (0.4,) * channels, (0.25,) * channels
    return Preprocessing("scale", 1.0, "grey" if channels == 1 else "rgb", mean, deviation)
