"""The TDP paper's Table 1 (Flower-17) and Table 5 (Caltech-101)."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from cbof.benchmarks.papers.draws import drawn
from cbof.benchmarks.papers.features import Features
from cbof.benchmarks.papers.report import beside, table
from cbof.benchmarks.papers.tdp_split import Protocol, Split
from cbof.model.data.checksum import checksum
from cbof.model.data.items import Labelled
from cbof.model.data.layouts import read_data
from cbof.model.data.published.listed_sets import read_flower17
from cbof.runtime.errors import CbofError
from cbof.runtime.files import write_atomically

_log = logging.getLogger("cbof")

_VGG = "vgg16.tv_in1k"
_FLOWERS = Protocol((224, 384), 1.0, (5, 10, 15, 20), (0.05, 0.1, 0.2, 1), (0, 1, 2, 3, 4), "train")
_TABLE_1 = {
    "Ave": (87.55, 86.08, 89.61),
    "Max": (87.65, 89.61, 91.08),
    "Gmp": (88.24, 88.92, 90.20),
    "TDP": (92.35, 92.65, 92.74),
    "fc": (92.35, 92.35, 92.35),
    "Ave+fc": (92.75, 92.75, 93.14),
    "Max+fc": (92.65, 93.53, 93.24),
    "Gmp+fc": (92.55, 93.04, 93.33),
    "TDP+fc": (93.73, 93.92, 94.12),
}
_CALTECH = Protocol((256,), 1000.0, (10,), (0.1, 1), (), "train val")
_TABLE_5 = {
    "Ave": (83.69,),
    "Max": (86.04,),
    "Gmp": (85.83,),
    "TDP": (88.72,),
    "fc": (91.90,),
    "Ave+fc": (92.05,),
    "Max+fc": (92.53,),
    "Gmp+fc": (92.13,),
    "TDP+fc": (92.68,),
}


def flowers(data: Path, out: Path, backbone: str = _VGG, splits: int = 3) -> Iterator[str]:
    if splits > 3:
        raise CbofError(f"Flower-17 has 3 splits, not {splits}")
    each_split = [read_flower17(data, fold) for fold in range(1, splits + 1)]
    rows = _rows(each_split, _FLOWERS, backbone, out, _TABLE_1)
    yield table("Table 1: test accuracy, %", ["Method", "224 px", "384 px", "Both"], rows)


def caltech(data: Path, out: Path, backbone: str = _VGG, splits: int = 3) -> Iterator[str]:
    photos = read_data(data, "classification").photos
    each_split = [drawn(photos, seed, train=25, val=5, test=50) for seed in range(splits)]
    rows = _rows(each_split, _CALTECH, backbone, out, _TABLE_5)
    yield table("Table 5: test accuracy, %", ["Method", "256 px"], rows)


def _rows(
    each_split: Sequence[Sequence[Labelled]],
    protocol: Protocol,
    backbone: str,
    out: Path,
    paper: Mapping[str, Sequence[float]],
) -> list[list[str]]:
    features, results = Features(backbone, out / "maps"), []
    for number, photos in enumerate(each_split, 1):
        path, key = out / f"split-{number}.json", repr((backbone, protocol, checksum(photos)))
        saved = json.loads(path.read_text()) if path.exists() else {}
        if saved.get("key") != key:
            _log.info("Split %d of %d", number, len(each_split))
            split = Split(photos, features, protocol)
            saved = {"key": key, "accuracies": split.accuracies(), "chosen": split.chosen}
            write_atomically(path, json.dumps(saved, indent=1).encode())
        results.append(saved["accuracies"])
    return [
        [name, *(beside([x[name][i] for x in results], figure) for i, figure in enumerate(figures))]
        for name, figures in paper.items()
    ]
