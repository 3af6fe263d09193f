"""JSON Lines, CSV and tracks, a whole frame at a time."""

import csv
import io
import json
import logging
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cbof.runtime.errors import CbofError
from cbof.runtime.files import open_for_writing
from cbof.runtime.results import Result
from cbof.runtime.sinks.background import Background
from cbof.runtime.sinks.motchallenge import check_is_of_one_video, track_lines
from cbof.runtime.table import inert

_log = logging.getLogger("cbof")

_FRAME_COLUMNS = ("frame", "time", "latency_ms", "budget_ms", "file", "age_ms", "dropped")
_ROTATION = ("yaw", "pitch", "roll", "qx", "qy", "qz", "qw")
_FACE_COLUMNS = ("id", "x0", "y0", "x1", "y1", *_ROTATION, "confidence", "resolution")
_CAMERA_COLUMNS = (*(f"camera_{name}" for name in _ROTATION), "azimuth", "elevation")
# Last, so that a reader that counts columns finds the others where they were.
_HEAD_COLUMNS = ("head_x0", "head_y0", "head_x1", "head_y1", "uncertainty", "model")
_WORLD_COLUMNS = ("distance", "heading")
_LAST_COLUMNS = ("subject", "wall_time")
_BODY_ANGLES = ("body_yaw", "body_uncertainty", "body_heading")
_BODY_COLUMNS = ("body_x0", "body_y0", "body_x1", "body_y1", *_BODY_ANGLES)
_AXES = ("north", "east", "down")
_MOTION_COLUMNS = (
    *(*_AXES, "position_uncertainty"),
    *(*(f"velocity_{axis}" for axis in _AXES), "velocity_uncertainty"),
)
_PLACE_COLUMNS = (
    *(f"camera_{axis}" for axis in _AXES),
    *("unseen", *(f"expected_{name}" for name in _MOTION_COLUMNS)),
)
_OF_A_CLASS = ("label", "confidence")
_LIVE_BACKLOG = 1000  # frames


def json_line(record: dict[str, Any]) -> bytes:
    # A file name that is not valid Unicode comes out as JSON's own escapes.
    text = json.dumps(record, ensure_ascii=False, allow_nan=False)
    return text.encode(errors="backslashreplace") + b"\n"


def csv_rows(
    record: dict[str, Any],
    header: bool,
    origin: Mapping[str, str] | None = None,
    targets: Sequence[str] | None = None,
) -> bytes:
    """A prediction's row, a row for each face, or one with empty face cells.

    Answers for photos may become labels, so those rows end with their `origin`. Where faces have
    predictions, `targets` are a regression's, or empty for a classifier.
    """
    if "faces" in record:
        columns: Sequence[str] = _FACE_COLUMNS + _CAMERA_COLUMNS + _HEAD_COLUMNS + _WORLD_COLUMNS
        rows = [_face_cells(face) for face in record["faces"]] or [[]]
    elif "values" in record:
        columns = [*map(inert, record["values"]), "resolution"]
        rows = [[*record["values"].values(), record["resolution"]]]
    else:
        columns = ("label", "confidence", "resolution")
        rows = [[inert(record["label"]), record["confidence"], record["resolution"]]]
    last = _LAST_COLUMNS if "faces" in record else _LAST_COLUMNS[1:]
    origin = origin if origin and "file" in record else {}
    later = (*_BODY_COLUMNS, *_MOTION_COLUMNS, *_PLACE_COLUMNS) if "faces" in record else ()
    predicted = [] if targets is None else [f"prediction_{x}" for x in targets or _OF_A_CLASS]
    text = io.StringIO()
    writer = csv.writer(text)
    if header:
        writer.writerow([*_FRAME_COLUMNS, *columns, *last, *later, *predicted, *origin])
    if "file" in record:
        record = record | {"file": inert(record["file"], "./")}  # which is still the same file
    frame = [record.get(column) for column in _FRAME_COLUMNS]
    for row, face in zip(rows, record.get("faces") or [{}], strict=True):
        cells = frame + row + [""] * (len(columns) - len(row)) + [record.get(x) for x in last]
        cells += _body_cells(face) + _place_cells(face, record) if later else []
        cells += _prediction_cells(face) or [""] * len(predicted)
        writer.writerow([*cells, *map(inert, origin.values())])
    return text.getvalue().encode(errors="backslashreplace")


def _body_cells(face: dict[str, Any]) -> list[object]:
    return [*face.get("body_box", [""] * 4), *map(face.get, _BODY_ANGLES)]


def _prediction_cells(face: dict[str, Any]) -> list[object]:
    if not (prediction := face.get("prediction")):
        return []
    if "values" in prediction:
        return list(prediction["values"].values())
    return [inert(prediction["label"]), prediction["confidence"]]


def _place_cells(face: dict[str, Any], record: dict[str, Any]) -> list[object]:
    def motion(person: dict[str, Any]) -> list[object]:
        return [
            cell
            for name in ("position", "velocity")
            for cell in (*person.get(name, [""] * 3), person.get(f"{name}_uncertainty"))
        ]

    expected, camera = record.get("expected", {}), record.get("camera_position", [""] * 3)
    return [*motion(face), *camera, expected.get("unseen"), *motion(expected)]


def _face_cells(face: dict[str, Any]) -> list[object]:
    def turn(pose: dict[str, Any]) -> list[object]:
        return [pose["yaw"], pose["pitch"], pose["roll"], *pose["quaternion"]]

    cells = [face["id"], *face["box"], *turn(face), face["confidence"], face["resolution"]]
    if "camera" in face:
        cells += [*turn(face["camera"]), *face["bearing"].values()]
    else:
        cells += [""] * len(_CAMERA_COLUMNS)
    cells += [*face["head_box"], face["uncertainty"], inert(face["model"], "./")]
    return cells + [face.get(column) for column in _WORLD_COLUMNS]


class RecordWriter:
    """Writes to `path`, or to standard output. A file always ends with a whole frame.

    The file is opened at the first result, so a run that cannot start leaves an older one alone.
    A `live` run never waits for the reader: past a backlog, the oldest records are dropped.
    """

    def __init__(
        self,
        path: Path | None,
        live: bool = False,
        overwrite: bool = False,
        origin: Mapping[str, str] | None = None,
        targets: Sequence[str] | None = None,
    ) -> None:
        self._origin, self._targets = origin, targets
        ending = path.suffix.lower() if path else ""
        if ending not in ("", ".jsonl", ".ndjson", ".json", ".txt", ".log", ".csv"):
            raise CbofError(f"output {path} must end in .jsonl or .csv, or in .txt for tracks")
        self._path, self._ending, self._overwrite = path, ending, overwrite
        self._name = f"output {path}" if path else "standard output"
        self._file: io.FileIO | None = None
        self._length = 0
        self._background = (
            Background(self._name, self._append, _LIVE_BACKLOG, True) if live else None
        )

    def write(self, result: Result) -> None:
        if self._ending == ".txt" and not result.prediction:
            check_is_of_one_video(result, self._name)
        (self._background.put if self._background else self._append)(result.to_record())

    def _encoded(self, record: dict[str, Any]) -> bytes:
        if self._ending == ".csv":
            return csv_rows(record, self._length == 0, self._origin, self._targets)
        if self._ending == ".txt" and "faces" in record:
            return track_lines(record)
        return json_line(record)

    def _append(self, record: dict[str, Any]) -> None:
        content, written = self._encoded(record), 0
        try:
            file = self._file = self._file or self._open()
            while written < len(content):
                written += os.write(file.fileno(), content[written:])
        except BaseException as error:
            if self._file and 0 < written < len(content) and self._file.seekable():
                self._file.truncate(self._file.tell() - written)
            if isinstance(error, OSError):
                cause = (
                    "its reader closed it" if isinstance(error, BrokenPipeError) else error.strerror
                )
                raise CbofError(f"cannot write {self._name}: {cause}") from error
            raise
        self._length += written

    def _open(self) -> io.FileIO:
        if self._path is None:
            return io.FileIO(sys.stdout.fileno(), "w", closefd=False)
        return open_for_writing(self._path, keep_earlier=not self._overwrite)

    def close(self) -> None:
        if self._background:
            self._background.close()
            if self._background.dropped:
                _log.warning("%s was too slow for %d records", self._name, self._background.dropped)
        if self._file:
            self._file.close()
