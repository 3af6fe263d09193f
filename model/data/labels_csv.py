"""A folder of photos with a CSV of their angles."""

from pathlib import Path

from cbof.model.data.faces import PosedFace
from cbof.model.data.table import Row, read_table
from cbof.runtime.boxes import Square
from cbof.runtime.errors import CbofError

_ANGLES = ("yaw", "pitch", "roll")
_CORNERS = ("x0", "y0", "x1", "y1")
_SPLITS = {
    "": "",
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
}


def find_labels(data: Path) -> Path | None:
    """The CSV that `data` is or holds: `labels.csv`, or else the folder's only one."""
    if not data.exists():
        raise CbofError(f"data {data} does not exist")
    if not data.is_dir():
        return data
    tables = sorted(
        path for path in data.iterdir() if path.suffix.lower() == ".csv" and path.name[0] != "."
    )
    tables = [path for path in tables if path.name.lower() == "labels.csv"] or tables
    if len(tables) > 1:
        raise CbofError(f"{data} holds several CSV files and no labels.csv: name the one to read")
    return tables[0] if tables else None


def read_labels(path: Path) -> list[PosedFace]:
    return [_face(row, path.parent) for row in read_table(path, ("file", *_ANGLES))]


def _face(row: Row, folder: Path) -> PosedFace:
    photo = folder / row.cells["file"].replace("\\", "/")
    if not photo.is_file():
        raise CbofError(f"{row.place}: there is no photo {row.cells['file']!r} in {folder}")
    yaw, pitch, roll = map(row.number, _ANGLES)
    if max(abs(yaw), abs(pitch), abs(roll)) > 360:
        raise CbofError(f"{row.place}: angles are degrees within ±360, not {yaw, pitch, roll}")
    split = _SPLITS.get(row.cells.get("split", "").lower())
    if split is None:
        raise CbofError(f"{row.place}: split is {row.cells['split']!r}, not train, val or test")
    return PosedFace(photo, (yaw, pitch, roll), _square(row), split)


def _square(row: Row) -> Square | None:
    if not any(row.cells.get(corner) for corner in _CORNERS):
        return None
    if missing := [corner for corner in _CORNERS if corner not in row.cells]:
        raise CbofError(f"{row.place}: a box also needs the column {missing[0]}")
    x0, y0, x1, y1 = map(row.number, _CORNERS)
    if x1 <= x0 or y1 <= y0:
        raise CbofError(f"{row.place}: the box {x0, y0, x1, y1} is empty")
    return Square.around((x0, y0, x1, y1))
