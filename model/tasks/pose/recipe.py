"""Recipes for a pose model and for a face detector."""

from collections.abc import Sequence
from pathlib import Path

import torch

from cbof.model.data.faults import together
from cbof.model.data.items import PosedFace, Scene
from cbof.model.data.layouts import Dataset, read_data
from cbof.model.data.splits import train_and_val
from cbof.model.data.store import FaceStore, SceneStore
from cbof.model.networks.crop_nets import DetectorNet, PoseNet
from cbof.model.tasks.detector.false_alarms import false_alarms
from cbof.model.tasks.detector.task import DetectorTask
from cbof.model.tasks.pose.task import PoseTask
from cbof.model.training.cluster import Cluster
from cbof.model.training.recipe import CODEBOOK, SCHEDULE, Recipe
from cbof.model.training.trainer import Trainer
from cbof.runtime.errors import CbofError
from cbof.runtime.inference.detector import open_detector

_RATE, _FINE_TUNING_RATE = 4e-3, 5e-4
_POSE_SHAPE = ("width", "pooling", "codewords", "grid", "hidden")


def pose_trainer(recipe: Recipe, data: Dataset, cluster: Cluster) -> Trainer:
    start = recipe.start("pose")
    options = ("resolutions", "scenes", "detector", "also", "blocks", "mirrored", *SCHEDULE)
    if start:
        recipe.allow("fine-tuning a pose model", *options, "codebook_rate", "sigma_rate")
    else:
        recipe.allow("a pose model", *options, *CODEBOOK, *_POSE_SHAPE)
    if recipe.detector and not recipe.scenes:
        raise CbofError("--detector needs --scenes, in which to find its false alarms")
    finder = open_detector(recipe.detector, 1, "onnxruntime") if recipe.detector else None
    torch.manual_seed(recipe.seed)
    network = start.network if start else PoseNet(**recipe.chosen(*_POSE_SHAPE, "blocks"))
    assert isinstance(network, PoseNet)
    network.grow(recipe.blocks or network.arguments["blocks"])
    network.arguments |= recipe.chosen("mirrored")
    train, val = train_and_val(data.faces, recipe.data)
    train += [face for more in recipe.also or () for face in _unheld_faces(more)]
    scenes = training_scenes(recipe.scenes) if recipe.scenes else []
    settings = recipe.settings(
        [*train, *val, *scenes],
        recipe.resolutions or (start.description.resolutions if start else (32, 48, 64)),
        network.arguments | {"codebook_init": recipe.codebook_init or "kmeans"},
        epochs=20 if start else 60,
        batch=96,
        learning_rate=_FINE_TUNING_RATE if start else _RATE,
    )
    store = SceneStore(scenes) if scenes else None
    alarms = false_alarms(finder, store) if finder and store else []
    stores = *together(lambda: FaceStore(train), lambda: FaceStore(val)), store
    task = PoseTask(*stores, settings.resolutions, settings.batch, recipe.seed, cluster, alarms)
    if not start:
        task.start(network, recipe.codebook_init != "random", recipe.seed)
    return Trainer(task, network, settings, recipe.out, recipe.credits(start), cluster)


def detector_trainer(recipe: Recipe, data: Dataset, cluster: Cluster) -> Trainer:
    start = recipe.start("detector")
    recipe.allow("this detector", "portraits", *SCHEDULE, *(() if start else ("width",)))
    torch.manual_seed(recipe.seed)
    network = start.network if start else DetectorNet(**recipe.chosen("width"))
    train, val = train_and_val(data.scenes, recipe.data)
    if not any(scene.squares for scene in val):
        raise CbofError(f"{recipe.data} has no face to validate on: mark some rows' split as val")
    faces: Sequence[PosedFace] = []
    if recipe.portraits:
        faces = train_and_val(read_data(recipe.portraits, "pose").faces, recipe.portraits)[0]
    settings = recipe.settings(
        [*train, *val, *faces],
        (),
        network.arguments,
        epochs=50,
        batch=24,
        learning_rate=_FINE_TUNING_RATE if start else _RATE,
    )
    portraits = FaceStore(faces) if faces else None
    stores = together(lambda: SceneStore(train), lambda: SceneStore(val))
    task = DetectorTask(*stores, portraits, settings.batch, cluster)
    return Trainer(task, network, settings, recipe.out, recipe.credits(start), cluster)


def training_scenes(data: Path) -> list[Scene]:
    """Those that a detector would train on, which leaves the rest to validate both networks."""
    return train_and_val(read_data(data, "detector").scenes, data)[0]


def _unheld_faces(data: Path) -> list[PosedFace]:
    faces = [face for face in read_data(data, "pose").faces if face.split in ("train", "")]
    if not faces:
        raise CbofError(f"{data} is for testing only: it has nothing to train on")
    return faces
