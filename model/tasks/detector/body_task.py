"""Training a body detector: its batches, loss and validation."""

from functools import partial
from random import Random

import torch
from torch import Tensor, nn

from cbof.model.tasks.bodies.bank import Bank
from cbof.model.tasks.bodies.pixels import Windows
from cbof.model.tasks.detector.body_evaluation import measure_rung, validation_tiles
from cbof.model.tasks.detector.body_matching import matching_loss
from cbof.model.tasks.detector.body_samples import (
    BODY_COVERAGE,
    PREPROCESSING,
    anywhere,
    cell_targets,
    plain_tiles,
    tiles,
)
from cbof.model.tasks.detector.task import focal_losses
from cbof.model.tasks.testing import inferring
from cbof.model.training.cluster import Cluster
from cbof.runtime.inference.body_cells import BOX, IS_PERSON
from cbof.runtime.inference.metadata import Rung, Task

_BOX_WEIGHT, _MATCHING_WEIGHT = 0.3, 0.25
_TRIES, _AS_THEY_COME = 3, 0.15  # places for each tile that is not on a person, and a share of them
_PERHAPS_SOMEONE = -0.6  # a logit, in a photo where not everyone is marked


class BodyDetectorTask:
    name: Task = "detector"
    preprocessing, coverage = PREPROCESSING, BODY_COVERAGE
    class_names: tuple[str, ...] = ()

    def __init__(self, train: Bank, val: Bank, batch: int, cluster: Cluster) -> None:
        self._bank, self._val = train, validation_tiles(val)
        self._batch = -(-batch // (4 * cluster.processes)) * 4
        self.steps_per_epoch = -(-train.clear_bodies // batch)

    def loss(self, network: nn.Module, step: int, done: float, random: Random) -> Tensor:
        device = self._bank.side.device.type
        places = partial(_hard_places, network, torch.is_autocast_enabled(device))
        with torch.autocast(device, enabled=False):
            batch = tiles(self._bank, self._batch, places)
            targets = cell_targets(batch.all_shown)
        # A cell sees further than one tile, so it must learn both a tile's edge and a wide view.
        cells = _parted(network(_joined(batch.inputs))) if step % 2 else network(batch.inputs)
        logits = cells[:, IS_PERSON]
        fires = targets.fires & ~targets.owners[:, -1].view_as(logits)  # a thing is no person
        marked = targets.fires | batch.everyone[:, None, None] | (logits < _PERHAPS_SOMEONE)
        with torch.autocast(device, enabled=False):
            focal = (focal_losses(logits, fires.float()) * (targets.counts & marked)).sum()
            slips = ((cells[:, BOX] - targets.box).abs().sum(1) * targets.box_weight).sum()
            matching = matching_loss(cells, targets, batch.identities, batch.apart)
        finding: Tensor = (focal + _BOX_WEIGHT * slips) / targets.fires.sum().clamp_min(1)
        return finding + _MATCHING_WEIGHT * matching

    def validate(self, network: nn.Module) -> tuple[Rung, ...]:
        return (measure_rung(inferring(network), self._val),)


@torch.no_grad()
def _hard_places(network: nn.Module, mixed: bool, bank: Bank, count: int) -> Windows:
    """Of many, the places with nobody in them that most fool the network."""
    tries = anywhere(bank, 2 * _TRIES * count)
    seen = bank.seen(tries, 4)
    empty = bank.everyone[tries.photo] & ((seen.centre.abs() - seen.size / 2).amax(2) > 0.45).all(1)
    unchosen = round(count * _AS_THEY_COME)
    empty, order = empty.float().topk(_TRIES * count)
    hopeful = tries.taken(order)
    inputs = plain_tiles(bank, hopeful)
    with torch.autocast(inputs.device.type, torch.bfloat16, mixed, cache_enabled=False):
        hardness = network.eval()(inputs)[:, 0].amax((1, 2)) + 100 * empty
    network.train()
    return hopeful.taken(hardness.topk(count - unchosen).indices).then(anywhere(bank, unchosen))


def _joined(pictures: Tensor) -> Tensor:
    """Four to a mosaic."""
    mosaics = torch.unflatten(pictures, 0, (2, 2, -1)).permute(2, 0, 4, 1, 5, 3)
    return mosaics.flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)


def _parted(mosaics: Tensor) -> Tensor:
    parts = torch.unflatten(torch.unflatten(mosaics, 3, (2, -1)), 2, (2, -1))
    return parts.permute(2, 4, 0, 1, 3, 5).flatten(0, 2)
