"""Tables of marked heads and of faces, which the steps of the labelling hand on."""

import csv
import os
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from cbof.model.data.layouts import read_data
from cbof.runtime.files import atomic_path
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.rotation import Quaternion

LABELS = "labels.csv"
_HELD_OUT = 20  # one photo in this many
_BOX, _POSE = ("head_x0", "head_y0", "head_x1", "head_y1"), ("qx", "qy", "qz", "qw")
FACE_BOX = ("x0", "y0", "x1", "y1")
_HEAD_COLUMNS = (*_BOX, "clear", *_POSE, "uncertainty", "model", "terms")


@dataclass
class Mark:
    head: Square
    clear: bool = True
    pose: Quaternion | None = None
    uncertainty: float = 0.0  # degrees
    labeller: str = ""  # the model that gave the pose
    terms: str = ""  # that model's


Marks = dict[Path, list[Mark]]  # by photo


def held_out(photo: Path) -> bool:
    """By name, so that no network trains on what another validates on."""
    return zlib.crc32(photo.name.encode()) % _HELD_OUT == 0


def write_table(
    path: Path, header: Sequence[str], rows: Iterable[tuple[Path, str, Sequence[object]]]
) -> None:
    """Each row is a photo, its split, and the cells under `header`."""
    with atomic_path(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["file", "split", *header])
        table.writerows([os.path.relpath(x, path.parent), split, *row] for x, split, row in rows)


def write_marks(path: Path, marks: Marks) -> None:
    rows = (
        (photo, "val" if held_out(photo) else "train", cells)
        for photo, heads in marks.items()
        for cells in list(map(_cells, heads)) or [[]]
    )
    write_table(path, _HEAD_COLUMNS, rows)


def write_faces(
    path: Path,
    faces: Iterable[tuple[Path, str, Quaternion, Square]],
    origin: tuple[str, str] = ("", ""),  # the model that labelled them, and its terms
) -> None:
    rows = (
        (photo, split, [*(f"{x:.5f}" for x in pose), *(f"{x:.2f}" for x in square.box), *origin])
        for photo, split, pose, square in faces
    )
    write_table(path, [*_POSE, *FACE_BOX, "model", "terms"], rows)


def join_heads(out: Path, tables: Sequence[Path]) -> None:
    """The heads of several sets that have a rotation, each in the split that its set gave it."""
    rows = (
        (x.photo, x.split, _cells(Mark(x.square, True, x.rotation, x.uncertainty)))
        for table in tables
        for x in read_data(table, "head").heads
    )
    write_table(out / LABELS, _HEAD_COLUMNS, rows)


def read_marks(path: Path, split: str | None = None) -> Marks:
    marks: Marks = {}
    with path.open(newline="", encoding="utf-8") as file:
        for row in (x for x in csv.DictReader(file) if split in (None, x["split"])):
            heads = marks.setdefault(path.parent / row["file"], [])
            if row["head_x0"]:
                x0, y0, x1, y1 = (float(row[name]) for name in _BOX)
                heads.append(Mark(Square.around((x0, y0, x1, y1)), row.get("clear") != "0"))
                if row["qx"]:
                    x, y, z, w = (float(row[name]) for name in _POSE)
                    heads[-1].pose, heads[-1].terms = (x, y, z, w), row.get("terms", "")
                    heads[-1].labeller = row.get("model") or row.get("labeller", "")
                    heads[-1].uncertainty = float(row.get("uncertainty", 0))
    return marks


def _cells(mark: Mark) -> list[object]:
    cells: list[object] = [*(f"{x:.1f}" for x in mark.head.box), int(mark.clear)]
    if mark.pose:
        cells += [*(f"{x:.4f}" for x in mark.pose), f"{mark.uncertainty:.1f}"]
        cells += [mark.labeller, mark.terms]
    return cells
