"""A folder of photos with a CSV of their angles, classes, values or faces."""

import logging
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from cbof.model.data.faults import read_each
from cbof.model.data.items import Labelled, PosedFace, PosedHead, Scene
from cbof.runtime.errors import CbofError
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Box, Square
from cbof.runtime.geometry.head_shape import face_of
from cbof.runtime.geometry.rotation import AngleOrder, Quaternion, Vector
from cbof.runtime.inference.bundled import bundled_models, bundled_path
from cbof.runtime.inference.metadata import Task
from cbof.runtime.inference.model_file import describe
from cbof.runtime.paths import Finder, folded, visible
from cbof.runtime.sources.photos import is_photo, is_video
from cbof.runtime.table import Row, column_name, iter_rows, read_table

_log = logging.getLogger("cbof")

_ANGLES = ("yaw", "pitch", "roll")
_QUATERNION = ("qx", "qy", "qz", "qw")
HEAD_CORNERS = ("head_x0", "head_y0", "head_x1", "head_y1")
_A_HEAD_CORNER = re.compile(r"head_[xy]_?(\d|min|max)")
_LIKE_AN_ANGLE = re.compile(r"(head_)?(yaw|pitch|roll)([\W_].*)?")
_YES_OR_NO = dict.fromkeys(("", "1", "true", "yes"), True) | dict.fromkeys(
    ("0", "false", "no"), False
)
_CORNERS = (
    ("x0", "y0", "x1", "y1"),
    ("x1", "y1", "x2", "y2"),
    ("xmin", "ymin", "xmax", "ymax"),
    ("x_min", "y_min", "x_max", "y_max"),
    ("left", "top", "right", "bottom"),
)
_CORNER_OR_CENTRE = ({"x", "y", "w", "h"}, {"x", "y", "width", "height"})
_PERHAPS_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_BLOCKS = 8  # into which one run of numbered photos is cut, so that neighbours stay together
_ENOUGH_TO_TELL = 8  # rows, to tell radians from degrees
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def unlabelled(cause: str) -> CbofError:
    return CbofError(f"{cause}. To have its heads labelled, run `cbof label FOOTAGE --out DIR`")


def labellers(table: Path) -> list[tuple[str, str]]:
    """The models whose answers a table holds, each with its terms."""
    first = next(iter_rows(table))
    if "labeller" in first.cells and "terms" not in first.cells:  # any other name may be a person's
        named = {row.cells["labeller"] for row in iter_rows(table)}
        return [(x, describe(bundled_path(x)).terms) for x in bundled_models() if x in named]
    if not {"terms", "latency_ms"} & first.cells.keys():
        return []
    if "terms" not in first.cells:
        return [("a cbof model", "those of the model that labelled it, which is not named")]
    origins = ((row.cells.get("model", ""), row.cells["terms"]) for row in iter_rows(table))
    return list(dict.fromkeys((model, terms) for model, terms in origins if model))


def find_labels(data: Path) -> Path | None:
    """The CSV that `data` is or holds: `labels.csv`, or else the folder's only one."""
    if not data.exists():
        raise CbofError(f"data {data} does not exist")
    if not data.is_dir():
        if is_video(data) or is_photo(data):
            raise unlabelled(f"{data} has no labels")
        return data
    tables = [path for path in visible(data) if path.suffix.lower() == ".csv"]
    named = [path for path in tables if path.name.lower() == "labels.csv"]
    tables = named or [path for path in tables if not _holds_our_answers(path)]
    if len(tables) > 1:
        raise CbofError(f"{data} holds several CSV files and no labels.csv: name the one to read")
    return tables[0] if tables else None


def _holds_our_answers(path: Path) -> bool:
    """`cbof predict` writes files and labels too, and must not become its own teacher by chance."""
    with path.open("rb") as file:
        return b"latency_ms" in file.readline(200)


class LabelsCsv:
    def __init__(self, path: Path, order: AngleOrder | None = None) -> None:
        self._path, self.rows, self._finder = path, read_table(path), Finder(path.parent)
        self.columns = set(self.rows[0].cells)
        self._are_answers = {"latency_ms", "yaw"} <= self.columns  # of `cbof predict`, for heads
        self._corners = next((names for names in _CORNERS if set(names) <= self.columns), None)
        self._order, self._find = order, lru_cache(1)(self._finder.find)  # a photo's rows adjoin
        self._of_heads = any(map(_A_HEAD_CORNER.fullmatch, self.columns))
        if self._of_heads:
            self.require(HEAD_CORNERS)
        if len(self.columns.intersection(_QUATERNION)) > 1:
            self.require(_QUATERNION)
        self._has_quaternions = self.columns.issuperset(_QUATERNION)
        self.refuse_thousands([*(self._corners or ()), *self.columns.intersection(HEAD_CORNERS)])

    @property
    def task(self) -> Task:
        """What the columns are evidently for."""
        angles = self._has_quaternions or self.columns.issuperset(_ANGLES)
        classes = "label" in self.columns
        if self._are_answers and all(
            x.cells.get("model", "pose").startswith("pose") for x in self._answered()
        ):
            return "pose"
        unread = sorted(filter(_LIKE_AN_ANGLE.fullmatch, self.columns.difference(_ANGLES)))
        if unread and not (angles or classes or "clear" in self.columns):
            raise CbofError(
                f"{self._path} has a column `{unread[0]}`: name the angles yaw, pitch and roll, in "
                "degrees, or say --task detector"
            )
        if self._of_heads and not classes:
            return "head" if angles and "clear" not in self.columns else "detector"
        if angles and classes:
            raise CbofError(
                f"{self._path} has both angles and labels: say --task pose or --task classification"
            )
        if angles or classes:
            return "pose" if angles else "classification"
        if self._corners and self.columns.isdisjoint(_ANGLES):
            return "detector"
        raise CbofError(
            f"{self._path} has no header row with `label`, with yaw, pitch and roll, or with "
            "x0, y0, x1 and y1; to learn a column of numbers, name it with --target"
        )

    def poses(self) -> list[PosedFace]:
        self.require(_QUATERNION if self._has_quaternions else _ANGLES)
        rows = self._answered() if self._are_answers else self.rows
        faces = list(read_each(self._pose, rows))
        self.refuse_radians(rows, _ANGLES)
        self._refuse_unknown_order(rows)
        return faces

    def heads(self) -> list[PosedHead]:
        """The rows that have a rotation. A table's only box is taken for the whole head's."""
        self.require(HEAD_CORNERS if self._of_heads else self._corners or HEAD_CORNERS)
        yaw_only = not self._has_quaternions and self.columns.isdisjoint(_ANGLES[1:])
        columns = _QUATERNION if self._has_quaternions else _ANGLES[: 1 if yaw_only else 3]
        self.require(columns)

        def posed(row: Row) -> PosedHead:
            if not (box := self._box(row, whole_head=True)):
                raise CbofError(f"{row.place}: a head needs its box")
            return PosedHead(
                self.photo(row),
                rotation.from_angles(degrees_of(row, "yaw"), 0, 0) if yaw_only else self._turn(row),
                Square.around(box),
                split_of(row),
                self._group(row),
                abs(degrees_of(row, "uncertainty")) if row.cells.get("uncertainty") else 0.0,
                degrees_of(row, "elevation") if row.cells.get("elevation") else None,
                yaw_only,
            )

        rows = [
            row for row in self.rows if any(row.cells[x] for x in columns) and is_yes(row, "clear")
        ]
        if not rows:
            raise CbofError(f"{self._path} has no clear head with a rotation")
        heads = list(read_each(posed, rows))
        self.refuse_radians(rows, columns)
        if not yaw_only:
            self._refuse_unknown_order(rows)
        return heads

    def classes(self) -> list[Labelled]:
        self.require(["label"])
        names = _one_spelling_each([row.cells["label"] for row in self.rows], self._path)

        def labelled(row: Row) -> Labelled:
            if not row.cells["label"]:
                raise CbofError(f"{row.place}: the label is empty")
            label = names[row.cells["label"]]
            return Labelled(
                self.photo(row), label, (), self._box(row), split_of(row), self._group(row)
            )

        return list(read_each(labelled, self.rows))

    def values(self, targets: Sequence[str]) -> list[Labelled]:
        columns = list(map(column_name, targets))
        self.require(columns)
        for column in columns:
            self.refuse_thousands([column])

        def labelled(row: Row) -> Labelled:
            values = tuple(map(row.number, columns))
            return Labelled(
                self.photo(row), "", values, self._box(row), split_of(row), self._group(row)
            )

        return list(read_each(labelled, self.rows))

    def scenes(self) -> list[Scene]:
        """A row for each face or head, or one with no box for a photo that has none."""
        self.require(HEAD_CORNERS if self._of_heads else self._corners or _CORNERS[0])
        faces: dict[tuple[Path, str], list[tuple[Square, bool]]] = defaultdict(list)

        groups: dict[Path, str] = {}

        def marked(row: Row) -> tuple[Path, str, Box | None, bool]:
            groups[self.photo(row)] = self._clip(row)
            return (
                self.photo(row),
                split_of(row),
                self._box(row, whole_head=True),
                is_yes(row, "clear"),
            )

        for photo, split, box, clear in read_each(marked, self.rows):
            faces[photo, split] += [(Square.around(box), clear)] if box else []
        if twice := [photo for photo, n in Counter(photo for photo, _ in faces).items() if n > 1]:
            raise CbofError(f"{self._path}: the rows of {twice[0].name} are in different splits")
        return [
            Scene(
                photo,
                tuple(x for x, _ in marks),
                tuple(x for _, x in marks),
                split,
                self._of_heads,
                groups[photo],
            )
            for (photo, split), marks in faces.items()
        ]

    def _answered(self) -> list[Row]:
        """Without the photos in which nobody was found."""
        if not (rows := [row for row in self.rows if row.cells["yaw"]]):
            raise CbofError(f"{self._path} has no face with angles")
        return rows

    def _group(self, row: Row) -> str:
        return self._clip(row) or row.cells.get("person", "")

    def _clip(self, row: Row) -> str:
        return row.cells.get("clip", "") or self._runs.get(row.cells["file"], "")

    @cached_property
    def _runs(self) -> dict[str, str]:
        """`cbof predict` may have been given a clip's frames, whose names differ in a number."""
        names = sorted({x.cells["file"] for x in self.rows}) if "latency_ms" in self.columns else []
        runs = {name: re.sub(r"\d*\.\w+$", "", name) or "." for name in names}
        if len(set(runs.values())) > 1:
            return runs
        return {name: str(index * _BLOCKS // len(names)) for index, name in enumerate(names)}

    def refuse_thousands(self, columns: Sequence[str]) -> None:
        # Semicolons go with decimal commas, and other separators with decimal points.
        mark = "." if self.rows[0].separator == ";" else ","
        marked = [(row, row.cells[x]) for row in self.rows for x in columns if mark in row.cells[x]]
        if marked and all(_PERHAPS_THOUSANDS.fullmatch(cell) for _, cell in marked):
            raise CbofError(
                f"{marked[0][0].place}: {marked[0][1]} may have decimals or thousands: "
                "save it with commas between cells, decimal points and no marks for thousands"
            )

    def refuse_radians(self, rows: Sequence[Row], columns: Sequence[str]) -> None:
        cells = (row.cells[column] for row in rows for column in columns)
        if self._has_quaternions or len(rows) < _ENOUGH_TO_TELL or any("°" in x for x in cells):
            return
        if 0 < max(abs(row.number(column)) for row in rows for column in columns) <= math.tau:
            raise CbofError(
                f"{self._path}: every angle is under 6.3, so they look like radians: give degrees"
            )

    def _refuse_unknown_order(self, rows: Sequence[Row]) -> None:
        if self._order or self._has_quaternions:
            return
        past = next((row for row in rows if 90 < row.number("yaw") % 360 < 270), None)
        if past and any(row.number("pitch") for row in rows):  # the orders agree on level heads
            raise CbofError(
                f"{past.place}: a yaw of {past.cells['yaw']} is past ±90, where AFLW's order "
                "stops: give --angles yaw-first, as cbof prints them, or --angles aflw"
            )

    def require(self, columns: Sequence[str]) -> None:
        if missing := [column for column in columns if column not in self.columns]:
            found = ", ".join(sorted(self.columns))
            raise CbofError(f"{self._path} has no header row with `{missing[0]}`, only: {found}")

    def _pose(self, row: Row) -> PosedFace:
        photo, box = self.photo(row), self._box(row)
        square = Square.around(box) if box else None
        if self._has_quaternions or self._order == "yaw-first" or abs(degrees_of(row, "yaw")) > 90:
            angles = rotation.to_angles(self._turn(row))  # as they are scored
        else:
            angles = _angles(row)
        if self._of_heads and not square and (head := self._box(row, whole_head=True)):
            square = face_of(Square.around(head), self._turn(row))
        return PosedFace(photo, angles, square, split_of(row), self._group(row))

    def _turn(self, row: Row) -> Quaternion:
        if not self._has_quaternions:
            return rotation.from_angles(*_angles(row), self._order or "aflw")
        x, y, z, w = map(row.number, _QUATERNION)
        if not 0.9 < math.hypot(x, y, z, w) < 1.1:
            raise CbofError(f"{row.place}: the quaternion {x, y, z, w} is not of length 1")
        return rotation.normalised(x, y, z, w)

    def photo(self, row: Row) -> Path:
        name = row.cells["file"]
        if photo := self._find(name):
            return photo
        raise CbofError(f"{row.place}: there is no photo {name!r} in {self._finder.folder}")

    def _box(self, row: Row, whole_head: bool = False) -> Box | None:
        corners = HEAD_CORNERS if whole_head and self._of_heads else self._corners
        if corners is None:
            if any(len(self.columns & set(names)) > 2 for names in _CORNERS) or any(
                names <= self.columns for names in _CORNER_OR_CENTRE
            ):
                raise CbofError(f"{self._path}: a box needs the columns x0, y0, x1 and y1")
            return None
        return box_of(row, corners)


def box_of(row: Row, corners: Sequence[str]) -> Box | None:
    if not any(row.cells[corner] for corner in corners):
        return None
    x0, y0, x1, y1 = map(row.number, corners)
    if x1 <= x0 or y1 <= y0:
        raise CbofError(f"{row.place}: the box {x0, y0, x1, y1} is empty")
    if max(x1 - x0, y1 - y0) <= 1:
        raise CbofError(f"{row.place}: boxes are in pixels, not from 0 to 1")
    return x0, y0, x1, y1


def degrees_of(row: Row, column: str) -> float:
    if abs(angle := row.number(column)) > 360:
        raise CbofError(f"{row.place}: angles are degrees within ±360, not {angle:g}")
    return angle


def _angles(row: Row) -> Vector:
    return degrees_of(row, "yaw"), degrees_of(row, "pitch"), degrees_of(row, "roll")


def is_yes(row: Row, column: str) -> bool:
    """An empty cell is."""
    text = row.cells.get(column, "")
    # pandas writes 1.0 in a column that has gaps.
    if (word := re.sub(r"(?<=\d)[.,]0*$", "", text.lower())) not in _YES_OR_NO:
        raise CbofError(f"{row.place}: {column} is {text!r}, not 1 or 0")
    return _YES_OR_NO[word]


def split_of(row: Row) -> str:
    text = row.cells.get("split", "")
    if text and text.lower() not in SPLITS:
        raise CbofError(f"{row.place}: split is {text!r}, not train, val or test")
    return SPLITS.get(text.lower(), "")


def _one_spelling_each(labels: list[str], path: Path) -> dict[str, str]:
    """`Cat` and `cat` are one class, under its commonest spelling. `A` and `a` are two letters."""
    first: dict[str, str] = {}
    names = {
        label: first.setdefault(folded(label) if len(label) > 1 else label, label)
        for label, _ in Counter(labels).most_common()
    }
    for label, name in names.items():
        if label != name:
            _log.info("%s: reading the label %r as %r", path, label, name)
    return names
