"""From a user's data and choices to a detector's run."""

from collections.abc import Sequence

import torch

from cbof.model.data.faults import together
from cbof.model.data.items import PosedFace, Scene
from cbof.model.data.layouts import Dataset, read_data
from cbof.model.data.splits import train_and_val
from cbof.model.data.store import FaceStore, SceneSets
from cbof.model.networks.detector_nets import DetectorNet
from cbof.model.tasks.detector.samples import LESSONS
from cbof.model.tasks.detector.task import DetectorTask
from cbof.model.tasks.pose.build import FINE_TUNING_RATE, RATE
from cbof.model.training.cluster import Cluster
from cbof.model.training.start import SCHEDULE, Recipe
from cbof.model.training.trainer import Trainer
from cbof.runtime.errors import CbofError


def detector_trainer(recipe: Recipe, data: Dataset, cluster: Cluster) -> Trainer:
    start, of_heads = recipe.start("detector"), data.scenes[0].of_heads
    finds = "head" if of_heads else "face"
    options = ("also", "portraits", "angles", *SCHEDULE)
    recipe.allow("this detector", *options, *(() if start else ("width",)))
    torch.manual_seed(recipe.seed)
    network = start.network if start else DetectorNet(**recipe.chosen("width"))
    sets: list[tuple[list[Scene], list[Scene]]] = [train_and_val(data.scenes, recipe.data)]
    for path in recipe.also or ():
        scenes = read_data(path, "detector").scenes
        if any(scene.squares and scene.of_heads != of_heads for scene in scenes):
            raise CbofError(f"{recipe.data} marks each {finds}, and {path} does not")
        sets.append(train_and_val(scenes, path))
    train, val = zip(*sets, strict=True)
    if not any(scene.squares for scenes in val for scene in scenes):
        raise CbofError(
            f"{recipe.data} has no {finds} to validate on: mark some rows' split as val"
        )
    faces: Sequence[PosedFace] = []
    if recipe.portraits:
        posed = read_data(recipe.portraits, "pose", (), recipe.angles).faces
        faces = train_and_val(posed, recipe.portraits)[0]
    settings = recipe.settings(
        [*(scene for scenes in train + val for scene in scenes), *faces],
        (),
        network.arguments,
        epochs=50,
        batch=24,
        learning_rate=FINE_TUNING_RATE if start else RATE,
    )
    lesson, portraits = LESSONS[finds], FaceStore(faces) if faces else None
    stores = together(
        lambda: SceneSets(train, lesson.smallest), lambda: SceneSets(val, lesson.smallest)
    )
    task = DetectorTask(*stores, lesson, portraits, settings.batch, cluster)
    return Trainer(task, network, settings, recipe.out, recipe.credits(start), cluster)
