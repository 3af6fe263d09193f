"""From a user's data and choices to a head model's run."""

import torch

from cbof.model.data.faults import together
from cbof.model.data.layouts import Dataset, read_data
from cbof.model.data.splits import train_and_val, with_more
from cbof.model.networks.head_net import HeadNet
from cbof.model.tasks.head.store import HeadStore
from cbof.model.tasks.head.task import HeadTask
from cbof.model.tasks.pose.build import FINE_TUNING_RATE, RATE, SHAPE, Negatives
from cbof.model.training.batches import Batches
from cbof.model.training.cluster import Cluster
from cbof.model.training.start import CODEBOOK, SCHEDULE, Recipe
from cbof.model.training.trainer import Trainer
from cbof.runtime.errors import CbofError

_SMALLEST_IN_A_SCENE = 15  # pixels; many of the smaller marks are no more than smudges


def head_trainer(recipe: Recipe, data: Dataset, cluster: Cluster) -> Trainer:
    start = recipe.start("head")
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
        recipe.allow("fine-tuning a head model", *options, "codebook_rate", "sigma_rate")
    else:
        recipe.allow("a head model", *options, *CODEBOOK, *SHAPE)
    negatives = Negatives(recipe, of_heads=True)
    torch.manual_seed(recipe.seed)
    network = start.network if start else HeadNet(**recipe.chosen(*SHAPE, "blocks"))
    assert isinstance(network, HeadNet)
    network.grow(recipe.blocks or network.arguments["blocks"])
    network.arguments |= recipe.chosen("mirrored")
    more = {path: read_data(path, "head", (), recipe.angles).heads for path in recipe.also or ()}
    train, val = with_more(*train_and_val(data.heads, recipe.data), more)
    if any(head.yaw_only for head in train):
        raise CbofError("training needs each head's pitch and roll too, or its quaternion")
    settings = recipe.settings(
        [*train, *val, *negatives.scenes],
        recipe.resolutions or (start.metadata.resolutions if start else (24, 32, 48)),
        network.arguments | {"codebook_init": recipe.codebook_init or "kmeans"},
        epochs=10 if start else 30,
        batch=160,
        learning_rate=FINE_TUNING_RATE if start else RATE,
    )
    batches = Batches(len(train), settings.resolutions, settings.batch, recipe.seed, cluster)
    stores = together(lambda: HeadStore(train), lambda: HeadStore(val))
    sets, alarms = negatives.decoded(_SMALLEST_IN_A_SCENE)
    task = HeadTask(*stores, sets, settings.resolutions, batches, alarms)
    if not start and recipe.codebook_init != "random":
        task.start(network, recipe.seed)
    return Trainer(task, network, settings, recipe.out, recipe.credits(start), cluster)
