"""Recipes for a classifier or a regression, by gradient descent or by TDP."""

from collections.abc import Sequence
from typing import Any

import torch

from cbof.model.data.faults import read_each
from cbof.model.data.items import Labelled
from cbof.model.data.layouts import Dataset
from cbof.model.data.splits import train_and_val
from cbof.model.networks.backbones import OWN_BACKBONES, Backbone, TimmBackbone
from cbof.model.networks.photo_net import PhotoNet
from cbof.model.tasks.photo.task import PhotoTask, Pictures, truths
from cbof.model.tasks.tdp.fit import fit_network
from cbof.model.tdp.network import TdpNet
from cbof.model.tdp.pooling import TaskDrivenPooling
from cbof.model.training import run_folder
from cbof.model.training.checkpoint import BEST, Checkpoint
from cbof.model.training.cluster import Cluster
from cbof.model.training.start import CODEBOOK, SCHEDULE, Recipe, checksum, given
from cbof.model.training.trainer import Trainer, same_run
from cbof.runtime.crop import Preprocessing
from cbof.runtime.errors import CbofError
from cbof.runtime.inference.metadata import PHOTO_TASKS, Metadata

_BACKBONE = ("backbone", "backbone_weights", "width")
_SHAPE = ("pooling", "codewords", "grid", "depths", "hidden", "dropout")
_TDP = ("lam", "gamma", "mu")
_WHOLE_MAP = ("flatten", "max", "average", "conv-max")
# The default length of a run, in photos seen, and its bounds in epochs.
_FROM_SCRATCH, _PRETRAINED = (60_000, 10, 150), (10_000, 5, 30)


def photo_trainer(recipe: Recipe, data: Dataset, cluster: Cluster) -> Trainer:
    options = ("resolutions", "target", "augment", *_SHAPE, *CODEBOOK, *SCHEDULE)
    recipe.allow(f"this {data.task}", *options, *(() if recipe.init else _BACKBONE))
    start = recipe.start(*PHOTO_TASKS)
    train, val, names = _split(recipe, data)
    arguments, resolutions = _backbone_arguments(recipe, data, start)
    if recipe.pooling == "flatten" and not recipe.resolutions:
        resolutions = resolutions[len(resolutions) // 2 :][:1]
    torch.manual_seed(recipe.seed)
    shape = arguments | recipe.chosen(*_SHAPE)
    network = PhotoNet(len(names), resolution=resolutions[0], **shape)
    preprocessing = _prepare(network, resolutions, start)
    pretrained = start is not None or isinstance(network.backbone, TimmBackbone)
    photos, fewest, most = _PRETRAINED if pretrained else _FROM_SCRATCH
    # Any change to a photo might change the number that a regression should learn.
    augmentation = recipe.augment or ("crop" if data.task == "classification" else "none")
    choices = {"augment": augmentation, "codebook_init": recipe.codebook_init or "kmeans"}
    settings = recipe.settings(
        [*train, *val],
        resolutions,
        network.arguments | choices,
        epochs=min(max(-(-photos // len(train)), fewest), most),
        batch=32,
        learning_rate=2e-3 if pretrained else 3e-3,
        backbone_share=0.02 if pretrained else 1.0,
        warm_up=int(pretrained),
        optimiser="adam" if pretrained else "muon",
    )
    sizes = resolutions, augmentation, settings.batch, recipe.seed
    task = PhotoTask(train, val, names, preprocessing, *sizes, cluster)
    task.start(network.to(cluster.device), recipe.codebook_init != "random", recipe.seed)
    return Trainer(task, network, settings, recipe.out, recipe.credits(start), cluster)


def fit_tdp(recipe: Recipe, data: Dataset, cluster: Cluster) -> Metadata:
    """Fit a TDP classifier and save it, unless the run's folder holds it already."""
    if data.task != "classification" or cluster.processes > 1:
        raise CbofError("TDP fits a classifier, in one process")
    options = ("resolutions", "pooling", "svm_cost", *_TDP)
    recipe.allow("this TDP classifier", *options, *(() if recipe.init else _BACKBONE[:2]))
    start = recipe.start(*PHOTO_TASKS)
    if not start and (recipe.backbone or "small").lower() in OWN_BACKBONES:
        raise CbofError("TDP needs a trained backbone: give one of timm's as --backbone, or --init")
    train, val, names = _split(recipe, data)
    arguments, resolutions = _backbone_arguments(recipe, data, start)
    tdp, cost = TaskDrivenPooling(**recipe.chosen(*_TDP)), given(recipe.svm_cost, 1.0)
    settings = {"pooling": "tdp", "resolutions": list(resolutions), "svm_cost": cost}
    settings |= {name: getattr(tdp, name) for name in _TDP} | {"backbone": arguments["backbone"]}
    settings |= {"data_checksum": checksum([*train, *val])} | recipe.starting_files()
    if done := same_run(recipe.out, settings):
        return done.metadata
    network = TdpNet(
        len(names), resolution=resolutions[0], lam=tdp.lam, gamma=tdp.gamma, **arguments
    )
    preprocessing = _prepare(network, resolutions, start)
    pictures = read_each(lambda part: Pictures(part, preprocessing, resolutions), (train, val))
    parts = list(zip(pictures, (truths(train, names), truths(val, names)), strict=True))
    network.to(cluster.device).eval()
    ladder = fit_network(network, tdp, parts[0], parts[1], resolutions, cost)
    parameters = sum(x.numel() for x in (*network.parameters(), network.weights, network.bias))
    metadata = Metadata(
        data.task, preprocessing, ladder, *recipe.credits(start), names, parameters, settings
    )
    Checkpoint(network, metadata).save(recipe.out / BEST)
    run_folder.write_settings(recipe.out, metadata)
    return metadata


def _split(recipe: Recipe, data: Dataset) -> tuple[list[Labelled], list[Labelled], tuple[str, ...]]:
    train, val = train_and_val(data.photos, recipe.data)
    if recipe.target:
        return train, val, tuple(recipe.target)
    names = tuple(sorted({item.label for item in train}))
    if unseen := sorted({item.label for item in data.photos}.difference(names)):
        raise CbofError(f"class {unseen[0]!r} has no photo to train on in {recipe.data}")
    if len(names) < 2:
        raise CbofError(f"a classifier needs two classes, and {recipe.data} has only {names[0]!r}")
    return train, val, names


def _backbone_arguments(
    recipe: Recipe, data: Dataset, start: Checkpoint | None
) -> tuple[dict[str, Any], tuple[int, ...]]:
    """And the resolutions, whose default depends on the backbone."""
    if start:
        arguments = {x: start.network.arguments[x] for x in ("backbone", "channels", "width")}
        return arguments, recipe.resolutions or start.metadata.resolutions
    name = recipe.backbone or "small"
    if recipe.width and name.lower() != "small":
        raise CbofError(f"--width is for the small backbone, not {name}")
    if name.lower() not in OWN_BACKBONES:
        arguments = {"backbone": name, "weights": recipe.backbone_weights or True}
        return arguments, recipe.resolutions or (128, 176, 224)
    if recipe.backbone_weights:
        raise CbofError("--backbone-weights is for a timm backbone: for one of ours, use --init")
    digits = data.layout == "MNIST"
    arguments = {"backbone": name.lower(), "channels": 1 if digits else 3, **recipe.chosen("width")}
    return arguments, recipe.resolutions or ((20, 28, 36) if digits else (48, 64, 96))


def _prepare(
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
