"""What quantising needs from the user's data: sample inputs, and a measure of error."""

from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

from cbof.model.data.faults import read_each
from cbof.model.data.items import Labelled
from cbof.model.data.layouts import read_data
from cbof.model.data.splits import Item, train_and_val
from cbof.model.data.store import FaceStore, SceneSets
from cbof.model.tasks.detector import task as detector_task
from cbof.model.tasks.detector.samples import LESSONS, Mosaics
from cbof.model.tasks.head.evaluation import measure_rung
from cbof.model.tasks.head.samples import Sampler
from cbof.model.tasks.head.store import HeadStore
from cbof.model.tasks.photo.evaluation import evaluate_photos, known_photos
from cbof.model.tasks.pose import samples as pose_samples
from cbof.model.tasks.pose.evaluation import Infer, evaluate
from cbof.runtime.images import Floats
from cbof.runtime.inference.metadata import Metadata, Rung

_SAMPLES = 200


class Calibration(NamedTuple):
    """Inputs come from the training split, and the ladder from the validation split."""

    inputs: list[Floats]  # batches of one
    ladder: Callable[[Infer], list[Rung]]


def read_calibration(data: Path, metadata: Metadata) -> Calibration:
    readers = {"pose": _faces, "head": _heads, "detector": _scenes}
    return readers.get(metadata.task, _photos)(data, metadata, Random(0))


def _faces(data: Path, metadata: Metadata, random: Random) -> Calibration:
    train, val = train_and_val(read_data(data, "pose").faces, data)
    store, sides = FaceStore(_some(train, random)), metadata.resolutions
    inputs = [
        pose_samples.posed_face(store, index, side, random).crop[None, None]
        for index in range(len(store))
        for side in sides
    ]

    def ladder(network: Infer) -> list[Rung]:
        rows = evaluate(network, metadata, val, sides)
        return [Rung(x.resolution, x.mean) for x in rows if x.band == "all"]

    return Calibration(inputs, ladder)


def _heads(data: Path, metadata: Metadata, random: Random) -> Calibration:
    train, val = train_and_val(read_data(data, "head").heads, data)
    store, held_out, sides = (
        HeadStore(_some(train, random)),
        HeadStore(val),
        metadata.resolutions,
    )
    inputs = [
        Sampler(None).posed(store, index, side, random).crop[None, None]
        for index in range(len(store))
        for side in sides
    ]
    return Calibration(inputs, lambda network: [measure_rung(network, held_out, x) for x in sides])


def _scenes(data: Path, metadata: Metadata, random: Random) -> Calibration:
    assert metadata.coverage
    train, val = train_and_val(read_data(data, "detector").scenes, data)
    lesson, prepare = LESSONS[metadata.coverage.finds], metadata.preprocessing
    mosaics = Mosaics(SceneSets([_some(train, random)], lesson.smallest), None, lesson)
    inputs = [prepare.to_input(mosaics.draw(random).grey)[None, None] for _ in range(_SAMPLES)]
    held_out = detector_task.validation_mosaics(SceneSets([val], lesson.smallest), lesson)
    (side,) = metadata.resolutions
    return Calibration(inputs, lambda network: [Rung(side, detector_task.error(network, held_out))])


def _photos(data: Path, metadata: Metadata, random: Random) -> Calibration:
    train, val = train_and_val(known_photos(data, metadata), data)
    prepare, sides = metadata.preprocessing, metadata.resolutions
    pictures = enumerate(read_each(Labelled.picture, _some(train, random)))
    inputs = [prepare.batch_of_one(x, sides[index % len(sides)]) for index, x in pictures]

    def ladder(network: Infer) -> list[Rung]:
        rows = evaluate_photos(network, metadata, val, sides)
        return [Rung(int(row["resolution"]), row["error"]) for row in rows]

    return Calibration(inputs, ladder)


def _some(items: Sequence[Item], random: Random) -> list[Item]:
    return random.sample(items, min(len(items), _SAMPLES))
