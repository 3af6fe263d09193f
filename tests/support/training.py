"""Training in this process, as `cbof train` does it."""

from cbof.model.data.layouts import read_data
from cbof.model.tasks.registry import make_trainer
from cbof.model.training.cluster import Cluster


def trainer(data, out, **options):
    dataset = read_data(data, targets=options.get("target", ()))
    return make_trainer({"data": data, "out": out} | options, dataset, Cluster())


def train(data, out, **options):
    """Every step's progress."""
    return list(trainer(data, out, **options).run())
