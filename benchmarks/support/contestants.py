"""Any ONNX file as something to time: one of ours at each resolution, a peer, or a bare network."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cbof.benchmarks.support.peers import recognised
from cbof.runtime.errors import CbofError, first_line
from cbof.runtime.geometry.boxes import Box, Square
from cbof.runtime.geometry.head_shape import head_of
from cbof.runtime.geometry.rotation import IDENTITY, Vector
from cbof.runtime.images import Floats, Image
from cbof.runtime.inference.backends.agreement import sample_input
from cbof.runtime.inference.backends.onnx_runtime import OnnxRuntimeRunner
from cbof.runtime.inference.classifier import Classifier
from cbof.runtime.inference.coverage import Tile
from cbof.runtime.inference.detector import CellDetector
from cbof.runtime.inference.estimator import PoseEstimator
from cbof.runtime.inference.metadata import METADATA_KEY, Metadata
from cbof.runtime.inference.model_file import Model, describe, model_path, open_onnx

Step = Callable[[Image, Box], object]  # on a frame, and a face's box in it
_log = logging.getLogger("cbof")

_USUAL_SIDE = 224


class Entry(NamedTuple):
    model: str
    backend: str
    threads: int


@dataclass(frozen=True)
class Contestant:
    entry: Entry
    path: Path
    backend: str  # the one that runs it
    resolution: int
    batch: Floats  # of one, as the network takes it
    network: Callable[[Floats], Floats]
    whole: Step
    crop: Step | None = None
    angles: Callable[[Image, Box], Vector] | None = None
    metadata: Metadata | None = None  # of one of ours


def open_contestants(entry: Entry, sizes: Sequence[int]) -> list[Contestant]:
    """At those of `sizes` that it takes, or with none given, at all of its own."""
    path = model_path(entry.model)
    runner = open_onnx(path, entry.threads)
    if METADATA_KEY not in runner.properties:
        contestants = _foreign(entry, path, runner, sizes or [_USUAL_SIDE])
    else:
        openers = {"pose": _pose, "head": _pose, "detector": _detector}
        contestants = openers.get(describe(path).task, _classifier)(entry)
    if not (chosen := [x for x in contestants if not sizes or x.resolution in sizes]):
        offered = ", ".join(str(x.resolution) for x in contestants)
        _log.warning("%s has none of those resolutions, so it runs at %s", entry.model, offered)
    return chosen or contestants


def _pose(entry: Entry) -> list[Contestant]:
    estimator = PoseEstimator(entry.model, entry.threads, entry.backend, "aflw")
    prepare = estimator.model.metadata.preprocessing

    def angles(side: int, image: Image, box: Box) -> Vector:
        if estimator.takes_heads:
            box = head_of(Square.around(box), IDENTITY).box
        (pose,) = estimator.estimate(image, [box], side)
        return pose.yaw, pose.pitch, pose.roll

    def crop(side: int, image: Image, box: Box) -> object:
        return prepare.cut_into(np.empty((side, side), np.float32), image, Square.around(box), side)

    return [
        _ours(entry, estimator.model, x, partial(angles, x), partial(crop, x), partial(angles, x))
        for x in estimator.resolutions
    ]


def _classifier(entry: Entry) -> list[Contestant]:
    classifier = Classifier(entry.model, threads=entry.threads, backend=entry.backend)
    prepare = classifier.model.metadata.preprocessing

    def whole(side: int, image: Image, box: Box) -> object:
        return classifier.predict(image, side)

    def crop(side: int, image: Image, box: Box) -> object:
        return prepare.batch_of_one(image, side)

    return [
        _ours(entry, classifier.model, side, partial(whole, side), partial(crop, side))
        for side in classifier.resolutions
    ]


def _detector(entry: Entry) -> list[Contestant]:
    """Its largest tile, which is listed by its width."""
    model = Model(entry.model, ("detector",), entry.threads, entry.backend)
    detector = CellDetector(model)
    tile = Tile(0, 0, detector.coverage.tile_shapes[-1], 1.5)
    return [_ours(entry, model, tile.shape[0], lambda image, box: detector.detect(image, tile))]


def _ours(
    entry: Entry,
    model: Model,
    side: int,
    whole: Step,
    crop: Step | None = None,
    angles: Callable[[Image, Box], Vector] | None = None,
) -> Contestant:
    batch = sample_input(next(shape for shape in model.shapes if shape[2] == side), 1)
    about = model.path, model.run.name, side, batch
    return Contestant(entry, *about, model.run, whole, crop, angles, model.metadata)


def _foreign(
    entry: Entry, path: Path, runner: OnnxRuntimeRunner, sizes: Sequence[int]
) -> list[Contestant]:
    """Always in onnxruntime."""
    inputs, peer = runner.session.get_inputs(), recognised(path, runner, entry.threads)
    if len(inputs) != 1 or inputs[0].type != "tensor(float)" or len(inputs[0].shape) < 2:
        raise CbofError(f"model {path} must have one float32 input, with a batch axis")
    first, *rest = (size if isinstance(size, int) else None for size in inputs[0].shape)
    contestants = []
    for side in sizes[:1] if all(rest) else sizes:
        shape = [first or 1, *(size or side for size in rest)]
        batch = np.random.default_rng(0).standard_normal(shape, np.float32)
        try:
            runner(batch)
        except Exception as error:  # onnxruntime's exceptions share no narrower base
            raise CbofError(f"model {path} cannot take {shape}: {first_line(error)}") from error
        angles = peer.angles if peer else None
        whole = angles or partial(_bare, runner, batch)
        about = path, runner.name, max(shape[1:][-2:]), batch
        contestants.append(Contestant(entry, *about, runner, whole, None, angles))
    return contestants


def _bare(runner: OnnxRuntimeRunner, batch: Floats, image: Image, box: Box) -> object:
    return runner(batch)
