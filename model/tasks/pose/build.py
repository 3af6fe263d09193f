"""The recipe for a pose model, and what a head model's shares with it."""

from pathlib import Path

import torch

from cbof.model.data.faults import together
from cbof.model.data.items import Scene
from cbof.model.data.layouts import Dataset, read_data
from cbof.model.data.splits import train_and_val, with_more
from cbof.model.data.store import FaceStore, SceneSets
from cbof.model.networks.crop_nets import PoseNet
from cbof.model.tasks.crops.negatives import false_alarms
from cbof.model.tasks.pose.task import PoseTask
from cbof.model.training.cluster import Cluster
from cbof.model.training.start import CODEBOOK, SCHEDULE, Recipe
from cbof.model.training.trainer import Trainer
from cbof.runtime.errors import CbofError
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Image
from cbof.runtime.inference.detector import open_detector

RATE, FINE_TUNING_RATE = 4e-3, 5e-4
SHAPE = ("width", "pooling", "codewords", "grid", "hidden")
_SMALLEST_FACE = 16


class Negatives:
    """`--scenes`, and `--detector`'s false alarms in them."""

    def __init__(self, recipe: Recipe, of_heads: bool) -> None:
        if recipe.detector and not recipe.scenes:
            raise CbofError("--detector needs --scenes, in which to find its false alarms")
        self._finder = open_detector(recipe.detector, 1, "onnxruntime") if recipe.detector else None
        self._sets = {path: training_scenes(path) for path in recipe.scenes or ()}
        self._of_heads = of_heads
        self.scenes = [scene for scenes in self._sets.values() for scene in scenes]
        for path, scenes in self._sets.items():
            if any(scene.squares and scene.of_heads != of_heads for scene in scenes):
                wanted = "heads, in head_x0 to head_y1" if of_heads else "faces, in x0 to y1"
                raise CbofError(f"--scenes {path} must mark {wanted}")

    def decoded(self, smallest: float) -> tuple[SceneSets | None, list[tuple[Image, Square]]]:
        if not self._sets:
            return None, []
        sets = SceneSets(list(self._sets.values()), smallest)
        return sets, false_alarms(self._finder, sets, self._of_heads) if self._finder else []


def pose_trainer(recipe: Recipe, data: Dataset, cluster: Cluster) -> Trainer:
    start = recipe.start("pose")
    options = (
        "resolutions",
        "scenes",
        "detector",
        "also",
        "angles",
        "blocks",
        "mirrored",
        *SCHEDULE,
    )
    if start:
        recipe.allow("fine-tuning a pose model", *options, "codebook_rate", "sigma_rate")
    else:
        recipe.allow("a pose model", *options, *CODEBOOK, *SHAPE)
    negatives = Negatives(recipe, of_heads=False)
    torch.manual_seed(recipe.seed)
    network = start.network if start else PoseNet(**recipe.chosen(*SHAPE, "blocks"))
    assert isinstance(network, PoseNet)
    network.grow(recipe.blocks or network.arguments["blocks"])
    network.arguments |= recipe.chosen("mirrored")
    train, val = train_and_val(data.faces, recipe.data)
    more = {path: read_data(path, "pose", (), recipe.angles).faces for path in recipe.also or ()}
    train = with_more(train, val, more)[0]
    settings = recipe.settings(
        [*train, *val, *negatives.scenes],
        recipe.resolutions or (start.metadata.resolutions if start else (32, 48, 64)),
        network.arguments | {"codebook_init": recipe.codebook_init or "kmeans"},
        epochs=20 if start else 60,
        batch=96,
        learning_rate=FINE_TUNING_RATE if start else RATE,
    )
    store, alarms = negatives.decoded(_SMALLEST_FACE)
    stores = *together(lambda: FaceStore(train), lambda: FaceStore(val)), store
    task = PoseTask(*stores, settings.resolutions, settings.batch, recipe.seed, cluster, alarms)
    if not start:
        task.start(network, recipe.codebook_init != "random", recipe.seed)
    return Trainer(task, network, settings, recipe.out, recipe.credits(start), cluster)


def training_scenes(data: Path) -> list[Scene]:
    """Those that a detector would train on, which leaves the rest to validate both networks."""
    return train_and_val(read_data(data, "detector").scenes, data)[0]
