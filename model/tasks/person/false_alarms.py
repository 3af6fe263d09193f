"""What a body detector mistakes for people, which is what a person model is asked about most."""

import torch

from cbof.model.tasks.bodies import camera
from cbof.model.tasks.bodies.bank import Bank
from cbof.model.tasks.bodies.pixels import Windows
from cbof.model.tasks.person.samples import may_be_empty
from cbof.runtime.errors import CbofError
from cbof.runtime.inference.body_cells import BodyCells
from cbof.runtime.inference.model_file import Model

_TILE, _BATCH, _MOST_BATCHES = 128, 100, 300
_FAINTEST = -0.85  # logit


def false_alarms(bank: Bank, detector: str, seed: int) -> Windows:
    """Their squares, from random tiles of the photos in which everyone is marked."""
    model = Model(detector, ["detector"])
    if not (model.metadata.coverage and model.metadata.coverage.finds == "body"):
        raise CbofError(f"--detector {detector} does not find bodies")
    torch.manual_seed(seed)
    batches = min(-(-len(bank.everyone) * 2 // _BATCH), _MOST_BATCHES)
    parts = [_in_tiles(bank, model) for _ in range(batches)]
    return Windows(*(torch.cat(columns) for columns in zip(*parts, strict=True)))


def _in_tiles(bank: Bank, model: Model) -> Windows:
    tiles = bank.anywhere(_BATCH, 0.6 * _TILE, 5 * _TILE)
    inputs = camera.as_input(bank.pixels.cut(tiles, _TILE)).contiguous().cpu().numpy()
    rows = [
        (index, *body.square)
        for index, cells in enumerate(model.run(inputs))
        for body in BodyCells(cells).people(_FAINTEST)
    ]
    index, centre, side = torch.split(tiles.centre.new_tensor(rows).view(-1, 4), [1, 2, 1], 1)
    alarms = tiles.taken(index[:, 0].long()).shifted(centre / _TILE - 0.5).widened(side / _TILE)
    inside = ((alarms.centre > 0) & (alarms.centre < bank.pixels.sizes[alarms.photo])).all(1)
    return alarms.taken(inside & bank.everyone[alarms.photo] & may_be_empty(bank, alarms))
