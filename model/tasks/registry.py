"""From a user's data and choices to a run."""

from cbof.model.data.layouts import Dataset
from cbof.model.tasks.photo import recipe as photos
from cbof.model.tasks.pose import recipe as faces
from cbof.model.training.cluster import Cluster
from cbof.model.training.recipe import Recipe
from cbof.model.training.trainer import Trainer

__all__ = ["Recipe", "make_trainer"]


def make_trainer(recipe: Recipe, data: Dataset, cluster: Cluster) -> Trainer:
    """Decodes every photo, so that a bad one is named before the first step."""
    make = {"pose": faces.pose_trainer, "detector": faces.detector_trainer}
    return make.get(data.task, photos.photo_trainer)(recipe, data, cluster)
