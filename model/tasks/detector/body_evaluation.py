"""A body detector's error on tiles of labelled photos."""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import torch

from cbof.model.data.checksum import checksum
from cbof.model.data.items import BodyScene
from cbof.model.data.metrics import average_precision, match_detections
from cbof.model.data.splits import to_test, train_and_val
from cbof.model.tasks.bodies.bank import Bank
from cbof.model.tasks.bodies.sets import bodies_in
from cbof.model.tasks.detector.body_samples import BODY_COVERAGE, TILE, tiles
from cbof.model.tasks.testing import CALIBRATION_SAMPLES, Calibration, Infer, Report, some
from cbof.runtime.geometry.boxes import Box, iou
from cbof.runtime.images import Floats
from cbof.runtime.inference.body_cells import BodyCells
from cbof.runtime.inference.metadata import Metadata, Rung

_TILES_PER_BODY, _MOST_TILES, _BATCH = 4, 1500, 100
_FAINTEST = -1.7  # logit that counts as a detection


class MarkedTile(NamedTuple):
    planes: Floats
    bodies: list[Box]
    ignored: list[Box]
    everyone: bool


def validation_tiles(bank: Bank, most: int = _MOST_TILES) -> list[MarkedTile]:
    """The same ones every time, on one kind of device."""
    torch.manual_seed(0)
    inputs, people, everyone, *_ = tiles(bank, min(bank.clear_bodies * _TILES_PER_BODY, most))
    boxes = torch.cat([people.centre - people.size / 2, people.centre + people.size / 2], 2)
    ignored = ~people.clear & (boxes[..., :2] < TILE).all(2) & (boxes[..., 2:] > 0).all(2)
    parts = (x.contiguous().cpu().numpy() for x in (inputs, boxes, people.clear, ignored, everyone))
    return [
        MarkedTile(planes, each[clear].tolist(), each[unclear].tolist(), bool(marked))
        for planes, each, clear, unclear, marked in zip(*parts, strict=True)
    ]


def measure_rung(infer: Infer, marked: Sequence[MarkedTile]) -> Rung:
    """Its error is one less the average precision."""
    matches = []
    for start in range(0, len(marked), _BATCH):
        part = marked[start : start + _BATCH]
        for tile, cells in zip(part, infer(np.stack([x.planes for x in part])), strict=True):
            people = [(x.box, x.score) for x in BodyCells(cells).people(_FAINTEST)]
            found = match_detections(people, tile.bodies, tile.ignored, iou)
            matches += [(score, hit) for score, hit in found if hit or tile.everyone]
    precision = average_precision(matches, sum(len(tile.bodies) for tile in marked))
    return Rung(BODY_COVERAGE.smallest, round(1 - precision, 4))


def report(infer: Infer, metadata: Metadata, data: Path) -> Report:
    scenes, which = to_test(bodies_in(data), metadata.validation)
    marked = validation_tiles(_on_the_cpu(scenes))
    row = {"tiles": len(marked), "bodies": sum(len(tile.bodies) for tile in marked)}
    precision = {"average precision": 1 - measure_rung(infer, marked).error}
    return Report(f"Tiles of {len(scenes)} photos of {data}, {which}", [row | precision])


def calibration(data: Path, random: Random) -> Calibration:
    train, val = train_and_val(bodies_in(data), data)
    samples = validation_tiles(_on_the_cpu(some(train, random)), CALIBRATION_SAMPLES)
    inputs, held_out = [x.planes[None] for x in samples], validation_tiles(_on_the_cpu(val))
    return Calibration(inputs, lambda infer: [measure_rung(infer, held_out)], checksum(val))


def _on_the_cpu(scenes: Sequence[BodyScene]) -> Bank:
    return Bank([scenes], torch.device("cpu"))
