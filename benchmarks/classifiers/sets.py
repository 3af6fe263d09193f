"""The splits on which classifiers are compared."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cbof.benchmarks.papers.draws import drawn
from cbof.model.data.checksum import checksum
from cbof.model.data.items import Labelled
from cbof.model.data.layouts import read_data
from cbof.model.data.published.listed_sets import is_flower17, read_flower17
from cbof.runtime.errors import CbofError
from cbof.runtime.files import write_atomically


class Split(NamedTuple):
    photos: Sequence[Labelled]  # in the same order in every split of a set
    table: Path  # the same, for `cbof train`, in a folder that takes this split's runs


def splits_of(data: Path, out: Path, count: int, train: int, val: int) -> list[Split]:
    """Flower-17's official ones. Any other set has this many of each class drawn at random,
    and the rest are its test, as 15-Scene's protocol asks."""
    if is_flower17(data):
        if count > 3:
            raise CbofError(f"Flower-17 has 3 splits, not {count}")
        each = [read_flower17(data, fold + 1) for fold in range(count)]
    else:
        photos = read_data(data, "classification").photos
        each = [drawn(photos, x, train=train, val=val, test=len(photos)) for x in range(count)]
    if not all(any(x.split == "test" for x in photos) for photos in each):
        raise CbofError(f"{data} has no photos left to test on: lower --train or --val")
    return [Split(photos, _listed(photos, out)) for photos in each]


def _listed(photos: Sequence[Labelled], out: Path) -> Path:
    text, table = io.StringIO(), out / f"split-{checksum(photos)}" / "labels.csv"
    rows = [(x.photo.resolve(), x.label, x.split) for x in photos]
    csv.writer(text).writerows([("file", "label", "split"), *rows])
    write_atomically(table, text.getvalue().encode())
    return table
