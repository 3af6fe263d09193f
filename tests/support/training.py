"""Training in this process, as `cbof train` does it."""

from cbof.model.data.layouts import read_data
from cbof.model.tasks.registry import make_trainer
from cbof.model.training.cluster import Cluster
from cbof.model.training.start import Recipe


def trainer(data, out, **options):
    recipe = Recipe(data, out, **options)
    return make_trainer(recipe, read_data(data, targets=recipe.target or ()), Cluster())


def train(data, out, **options):
    """Every step's progress."""
    return list(trainer(data, out, **options).run())
