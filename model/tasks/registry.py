"""Each task's way from a recipe to a trainer."""

from cbof.model.data.layouts import Dataset
from cbof.model.tasks.detector.build import detector_trainer
from cbof.model.tasks.head.build import head_trainer
from cbof.model.tasks.photo.build import photo_trainer
from cbof.model.tasks.pose.build import pose_trainer
from cbof.model.training.cluster import Cluster
from cbof.model.training.start import Recipe
from cbof.model.training.trainer import Trainer

_TRAINERS = {"pose": pose_trainer, "head": head_trainer, "detector": detector_trainer}


def make_trainer(recipe: Recipe, data: Dataset, cluster: Cluster) -> Trainer:
    """Decodes every photo, so that a bad one is named before the first step."""
    return _TRAINERS.get(data.task, photo_trainer)(recipe, data, cluster)
