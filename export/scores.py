"""Fitting a model's `Calibration`, so that one threshold gives every model the same false alarms.

The scale is set by the high quantiles of the presence logit on pictures of nobody.
"""

import math
from collections.abc import Sequence
from random import Random

import numpy as np

from cbof.export.clutter import clutter
from cbof.model.tasks.testing import Infer
from cbof.runtime.images import Floats, Image
from cbof.runtime.inference import head_row, person_row, pose_row
from cbof.runtime.inference.metadata import PHOTO_TASKS, Calibration, Metadata

_PRESENCE = {"pose": pose_row.IS_FACE, "head": head_row.IS_HEAD, "person": person_row.IS_PERSON}
_CROP_QUANTILES, _CELL_QUANTILES = (0.8, 0.9, 0.97, 0.99), (0.99, 0.997, 0.999, 0.9995)
# Where those lie on `clutter` for each kind's default model, which so has the identity.
_LEVELS = {
    "pose": (-1.13, -0.77, 0.07, 0.88),
    "head": (-0.53, -0.18, 0.40, 1.00),
    "head detector": (-0.94, -0.60, -0.32, -0.18),
    "person": (-0.91, -0.56, -0.04, 0.44),
}
_CROPS, _BATCH = 4096, 16
_SIDES = (20, 120)  # of a crop, in the picture's pixels
_GAINS = (0.4, 2.0)  # a model that has hardly learnt scores all clutter alike
# Detectors with equal false alarms in real photos lie up to about 0.7 apart on clutter.
_DETECTORS_DOUBT = 1.0


def fitted_calibration(infer: Infer, metadata: Metadata) -> Calibration:
    """From clutter alone.

    That tells a detector's false alarms only roughly. So one keeps any calibration that it has,
    and has the identity unless it is plainly on another scale.
    """
    if kind_of(metadata) not in _LEVELS or (
        metadata.coverage and metadata.calibration != Calibration()
    ):
        return metadata.calibration
    own, wanted = levels(infer, metadata, clutter()), _LEVELS[kind_of(metadata)]
    if metadata.coverage and np.abs(own - wanted).max() < _DETECTORS_DOUBT:
        return Calibration()
    return matching(own, wanted)


def kind_of(metadata: Metadata) -> str:
    """Models of one kind share a scale."""
    return f"{metadata.coverage.finds} detector" if metadata.coverage else metadata.task


def matching(own: Floats, wanted: Sequence[float]) -> Calibration:
    """The line that takes a model's `levels` to those wanted."""
    gain = float(np.clip(np.std(wanted) / (np.std(own) + 1e-6), *_GAINS))
    offset = float(np.mean(wanted) - gain * np.mean(own))
    return Calibration(round(gain, 2), round(offset, 2) + 0.0)


def levels(infer: Infer, metadata: Metadata, pictures: Sequence[Image]) -> Floats:
    """The network's own logits at the quantiles that set the scale."""
    quantiles = _CELL_QUANTILES if metadata.coverage else _CROP_QUANTILES
    return np.asarray(np.quantile(presence_logits(infer, metadata, pictures), quantiles))


def presence_logits(
    infer: Infer, metadata: Metadata, pictures: Sequence[Image], crops: int = _CROPS
) -> Floats:
    """Of every cell or, with the rungs taking turns, of crops at the same places for any model."""
    assert metadata.task not in PHOTO_TASKS
    if metadata.coverage:
        return np.concatenate([_cell_logits(infer, metadata, picture) for picture in pictures])
    random, preprocessing, logits = Random(0), metadata.preprocessing, []
    for turn in range(crops // _BATCH):
        resolution = metadata.resolutions[turn % len(metadata.resolutions)]
        batch = np.empty((_BATCH, preprocessing.channels, resolution, resolution), np.float32)
        for planes in batch:
            height, width = (picture := random.choice(pictures)).shape[:2]
            side = min(math.exp(random.uniform(*map(math.log, _SIDES))), height, width)
            x, y = (random.uniform(side / 2, length - side / 2) for length in (width, height))
            preprocessing.window_into(planes, picture, (x, y), side / resolution)
        logits.append(infer(batch)[:, _PRESENCE[metadata.task]])
    return np.concatenate(logits)


def _cell_logits(infer: Infer, metadata: Metadata, picture: Image) -> Floats:
    """Without the outermost cells, which see the padding."""
    height, width = picture.shape[:2]
    tile = np.empty((1, metadata.preprocessing.channels, height, width), np.float32)
    metadata.preprocessing.window_into(tile[0], picture, (width / 2, height / 2), 1.0)
    return infer(tile)[0, 0, 1:-1, 1:-1].ravel()
