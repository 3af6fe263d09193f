"""A head model's error on labelled heads, through the same crop as in flight."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbof.model.data.checksum import checksum
from cbof.model.data.items import PosedHead
from cbof.model.data.layouts import read_data
from cbof.model.data.metrics import angle_errors, measured_rung
from cbof.model.data.splits import to_test, train_and_val
from cbof.model.tasks.crops.review import write_worst
from cbof.model.tasks.head.samples import PREPROCESSING, Sampler
from cbof.model.tasks.head.store import HeadStore
from cbof.model.tasks.testing import Calibration, Infer, Report, some
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.rotation import AngleOrder, Quaternion
from cbof.runtime.inference import head_row
from cbof.runtime.inference.metadata import Metadata, Rung

Column = NDArray[np.float64]

_BATCH = 100
# The aim is two times in three. Validation flatters, as its pictures are like those trained on.
_WITHIN_UNCERTAINTY = 0.75
_YAW_BANDS = (0, 45, 135, 180)
_ELEVATION_BANDS = (-90, 0, 20, 45, 90)
_SIZE_BANDS = (0, 16, 24, 32, 48, 10_000)


class Errors(NamedTuple):
    """Degrees, for each head."""

    yaw: Column
    rotation: Column  # the angle between the true and estimated rotations
    uncertainty: Column

    @classmethod
    def of(
        cls, heads: Sequence[PosedHead], answers: Sequence[tuple[Quaternion, float]]
    ) -> "Errors":
        pairs = [(head.rotation, pose) for head, (pose, _) in zip(heads, answers, strict=True)]
        true, estimated = ([_yaw(pair[side]) for pair in pairs] for side in (0, 1))
        turns = [rotation.degrees_between(*pair) for pair in pairs]
        return cls(
            angle_errors(true, estimated), np.array(turns), np.array([x for _, x in answers])
        )


def _answers(
    infer: Infer, store: HeadStore, resolution: int, scale: float = 1
) -> list[tuple[Quaternion, float]]:
    sampler, answers = Sampler(None), []
    for start in range(0, len(store), _BATCH):
        crops = [
            sampler.cut(store.images[index], store.squares[index], resolution, Random(index))
            for index in range(start, min(start + _BATCH, len(store)))
        ]
        rows = infer(np.stack(list(map(PREPROCESSING.to_input, crops)))[:, None]).tolist()
        answers += [head_row.Turns.of(row, scale).likeliest() for row in rows]
    return answers


def measure_rung(infer: Infer, store: HeadStore, resolution: int) -> Rung:
    errors = Errors.of(store.heads, _answers(infer, store, resolution))
    scale = np.quantile(errors.yaw / (errors.uncertainty + 1e-6), _WITHIN_UNCERTAINTY)
    return measured_rung(resolution, errors.rotation, round(float(scale), 3))


def report(
    infer: Infer, metadata: Metadata, data: Path, sizes: Sequence[int], angles: AngleOrder | None
) -> Report:
    heads, which = to_test(read_data(data, "head", (), angles).heads, metadata.validation)
    store, rows = HeadStore(heads), []
    for side in sizes:
        nearest = min(metadata.ladder, key=lambda rung: abs(rung.resolution - side))
        answers = _answers(infer, store, side, nearest.spread_scale)
        errors = Errors.of(heads, answers)
        rows += [{"resolution": side} | row for row in by_band(heads, errors)]
    worst = errors.yaw if heads[0].yaw_only else errors.rotation
    review = partial(write_worst, heads, [pose for pose, _ in answers], worst)
    units = "errors are in degrees, and shares in percent"
    return Report(f"{len(heads)} heads of {data}, {which}; {units}", rows, review)


def calibration(metadata: Metadata, data: Path, random: Random) -> Calibration:
    train, val = train_and_val(read_data(data, "head").heads, data)
    store, held_out, sides = HeadStore(some(train, random)), HeadStore(val), metadata.resolutions
    inputs = [
        Sampler(None).posed(store, index, side, random).crop[None, None]
        for index in range(len(store))
        for side in sides
    ]
    return Calibration(
        inputs, lambda infer: [measure_rung(infer, held_out, x) for x in sides], checksum(val)
    )


def by_band(heads: Sequence[PosedHead], errors: Errors) -> list[dict[str, Any]]:
    """A row for all the heads, and one for each band of yaw, elevation and size that has any."""
    rows = []
    for band, members in bands(heads):
        yaw, turn, uncertainty = (column[members] for column in errors)
        row = {"group": band, "heads": len(yaw), "yaw": float(yaw.mean())}
        row |= {"median": float(np.median(yaw)), "within_45": float(100 * (yaw <= 45).mean())}
        row |= {"within_uncertainty": float(100 * (yaw <= uncertainty).mean())}
        rows.append(row if heads[0].yaw_only else row | {"rotation": float(turn.mean())})
    return rows


def bands(heads: Sequence[PosedHead]) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    yield "all", np.ones(len(heads), bool)
    for name, unit, edges, values in (
        ("|yaw|", "°", _YAW_BANDS, [abs(_yaw(x.rotation)) for x in heads]),
        ("elevation", "°", _ELEVATION_BANDS, [x.elevation for x in heads]),
        ("height", " px", _SIZE_BANDS, [x.square.side for x in heads]),
    ):
        column = np.minimum(np.array(values, float), edges[-1] - 1e-6)
        for low, high in pairwise(edges):
            if (members := (low <= column) & (column < high)).any():
                span = f"{low} to {high}" if high < _SIZE_BANDS[-1] else f"from {low}"
                yield f"{name} {span}{unit}", members


def _yaw(pose: Quaternion) -> float:
    return rotation.to_angles(pose, "yaw-first")[0]
