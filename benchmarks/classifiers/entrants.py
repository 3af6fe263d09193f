"""The ways to get a classifier: trained as `cbof train` does it, or probed. Work done is kept."""

import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image as Pillow

from cbof.benchmarks.classifiers.sets import Split
from cbof.export import export, export_int8
from cbof.model.data.checksum import checksum
from cbof.model.data.items import Labelled
from cbof.model.data.splits import train_and_val
from cbof.model.networks.backbones import OWN_BACKBONES, create_timm, timm_preprocessing
from cbof.model.tasks import verbs
from cbof.model.tasks.photo.evaluation import evaluate_photos
from cbof.model.tasks.photo.probe import fit_probe
from cbof.model.tasks.photo.task import truths
from cbof.runtime.files import atomic_path, write_atomically
from cbof.runtime.images import Floats, Image
from cbof.runtime.inference.classifier import Classifier
from cbof.runtime.inference.model_file import Model


class Entrant(NamedTuple):
    """One model at one resolution, trained on one split."""

    resolution: int
    accuracy: dict[str, float]  # in percent, on each part of the split that was asked for
    answer: Callable[[Image], object]
    with_timms_resizing: Callable[[Image], object] | None  # a peer's


def trained(options: dict[str, Any], split: Split, parts: Sequence[str]) -> Iterator[Entrant]:
    """Our own networks run in int8, and timm's in float32, which is quicker for them."""
    ours = options.get("backbone", "small").lower() in OWN_BACKBONES
    run = split.table.with_name(f"run-{zlib.crc32(repr(sorted(options.items())).encode()):08x}")
    if not (file := run / "model.onnx").exists():
        if "teacher" in options:  # the splits share its features
            options = {"teacher_cache": run.parent.with_name("teacher")} | options
        verbs.train(split.table, run, **options)
        export_int8(run, file, split.table) if ours else export(run, file)
    classifier, errors = Classifier(file), {}
    model, sides = classifier.model, classifier.resolutions
    for part in parts:
        if not (kept := run / f"{part}.json").exists():
            photos = [x for x in split.photos if x.split == part]
            rows = evaluate_photos(model.run, model.metadata, photos, sides)
            write_atomically(kept, json.dumps([row["error"] for row in rows]).encode())
        errors[part] = json.loads(kept.read_text())
    for index, side in enumerate(sides):
        yield Entrant(
            side,
            {part: 100 - errors[part][index] for part in parts},
            partial(classifier.predict, resolution=side),
            None if ours else partial(_as_timm_resizes, model, side),
        )


def probed(
    name: str, sides: Sequence[int], split: Split, parts: Sequence[str]
) -> Iterator[Entrant]:
    """Logistic regression on what timm's network gives its own classifier."""
    folder, photos = split.table.parent.with_name("probes"), split.photos
    model, names = _extractor(name, folder), sorted({x.label for x in photos})
    features, true = _features(model, photos, sides), truths(photos, names)
    training = _training_photos(tuple(photos), split.table)
    for side in sides:
        probe = fit_probe(features[side][training], true[training])
        right = probe(features[side]).argmax(1) == true
        accuracy = {x: 100 * right[[y.split == x for y in photos]].double().mean() for x in parts}
        # The probe's own few thousand multiplications are left out of its time.
        yield Entrant(
            side,
            {part: float(x) for part, x in accuracy.items()},
            partial(_as_we_resize, model, side),
            partial(_as_timm_resizes, model, side),
        )


@cache
def _training_photos(photos: tuple[Labelled, ...], table: Path) -> list[int]:
    """Those that `cbof train` takes, which leaves out copies of validation photos."""
    taken = set(train_and_val(photos, table)[0])
    return [index for index, photo in enumerate(photos) if photo in taken]


@cache
def _extractor(name: str, folder: Path) -> Model:
    if not (file := folder / f"{name}.onnx").exists():
        network = create_timm(name, True, num_classes=0)
        export(network, file, preprocessing=timm_preprocessing(network))
    return Model(file)


def _features(
    model: Model, photos: Sequence[Labelled], sides: Sequence[int]
) -> dict[int, torch.Tensor]:
    key = checksum(Labelled(x.photo) for x in photos)
    file = model.path.with_name(f"{model.path.stem}-{key}-{'-'.join(map(str, sides))}.npy")
    if not file.exists():
        pictures = map(Labelled.picture, photos)
        rows = [[_as_we_resize(model, side, x)[0] for side in sides] for x in pictures]
        with atomic_path(file) as draft:
            np.save(draft, rows)
    return dict(zip(sides, torch.from_numpy(np.load(file)).unbind(1), strict=True))


def _as_we_resize(model: Model, side: int, image: Image) -> Floats:
    return model.run(model.metadata.preprocessing.batch_of_one(image, side))


def _as_timm_resizes(model: Model, side: int, image: Image) -> Floats:
    """By Pillow's bicubic filter. The rest is done our way, which is quicker than timm's."""
    small = Pillow.fromarray(image).resize((side, side), Pillow.Resampling.BICUBIC)
    return _as_we_resize(model, side, np.asarray(small))
