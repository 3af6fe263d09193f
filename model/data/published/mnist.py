"""MNIST's four idx files, zipped or not."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np

from cbof.model.data.items import Labelled
from cbof.runtime.errors import CbofError
from cbof.runtime.images import Image
from cbof.runtime.paths import named

_VALIDATION = 6  # the last sixth of the training file: the CBoF paper's 10,000


def _file(folder: Path, part: str, kind: str, rank: int) -> Path | None:
    stems = [f"{part}-{kind}{joint}idx{rank}-ubyte" for joint in "-."]
    path = named(folder, *stems, *(f"{stem}.gz" for stem in stems))
    return path if path and path.is_file() else None


def is_mnist(folder: Path) -> bool:
    return _file(folder, "train", "images", 3) is not None


def read_mnist(folder: Path) -> list[Labelled]:
    items = []
    for part in ("train", "t10k"):
        (path, images), (_, labels) = (
            _read(folder, part, "images", 3),
            _read(folder, part, "labels", 1),
        )
        if len(images) != len(labels):
            raise CbofError(f"{path} holds {len(images)} digits for {len(labels)} labels")
        first_val = len(images) - len(images) // _VALIDATION
        for index, label in enumerate(labels.tolist()):
            split = "test" if part == "t10k" else "train" if index < first_val else "val"
            items.append(Labelled(path, str(label), split=split, pixels=images[index]))
    return items


def _read(folder: Path, part: str, kind: str, rank: int) -> tuple[Path, Image]:
    if (path := _file(folder, part, kind, rank)) is None:
        raise CbofError(f"{folder} lacks MNIST's {part}-{kind}-idx{rank}-ubyte")
    try:
        content = path.read_bytes()
        content = gzip.decompress(content) if path.suffix.lower() == ".gz" else content
        magic, *shape = np.frombuffer(content, ">u4", 1 + rank).tolist()
        values = np.frombuffer(content, np.uint8, offset=4 * (1 + rank))
        if magic != 0x800 + rank or values.size != math.prod(shape):
            raise ValueError("its header does not match its contents")
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise CbofError(f"{path} is damaged: {error}") from error
    return path, values.reshape(shape)
