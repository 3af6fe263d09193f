"""Training in this process, as `cbof train` does it."""

from cbof.model.cluster import Cluster
from cbof.model.data.layouts import read_data
from cbof.model.recipes import Recipe, make_trainer


def trainer(data, out, **options):
    recipe = Recipe(data, out, **options)
    return make_trainer(recipe, read_data(data, targets=recipe.target or ()), Cluster())


def train(data, out, **options):
    """Every step's progress."""
    return list(trainer(data, out, **options).run())
