"""The share of FairFace's close-ups in which a head is found, for each of its groups."""

import csv
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from cbof.benchmarks.papers.report import table
from cbof.runtime.images import read_photo
from cbof.runtime.tracking.tracker import HeadTracker

_SIDES = (96, 20)  # of the picture, in which the head is about as tall
_AGES = {"0-2": "under 10", "3-9": "under 10", "03-Sep": "under 10"}  # a spreadsheet made a date
_AGES |= dict.fromkeys(("50-59", "60-69", "more than 70"), "from 50")


def report(tracker: HeadTracker, labels: Path, folder: Path) -> str:
    found: dict[tuple[int, str], list[list[bool]]] = defaultdict(list)
    with labels.open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if (folder / row["file"]).exists()]
    for row in rows:
        photo = read_photo(folder / row["file"])
        sizes = (cv2.resize(photo, (x, x), interpolation=cv2.INTER_AREA) for x in _SIDES)
        hits = [bool(tracker.photo(image).faces) for image in sizes]
        for group in enumerate(
            ("all", row["race"], row["gender"], _AGES.get(row["age"], "10 to 49"))
        ):
            found[group].append(hits)
    lines = [
        [name, len(hits), *(f"{share:.1%}" for share in np.mean(hits, 0))]
        for (_, name), hits in sorted(found.items())
    ]
    return table("FairFace", ["", "Photos", *(f"Found at {x} px" for x in _SIDES)], lines)
