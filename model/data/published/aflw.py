"""AFLW as published: `aflw.sqlite`, and the photos under `flickr`."""

import math
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from cbof.model.data.faults import read_each
from cbof.model.data.items import PosedFace
from cbof.runtime.errors import CbofError
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.paths import Finder

_FACES = """
    SELECT face_id, filepath, yaw, pitch, roll, x, y, w, h
    FROM Faces JOIN FaceImages USING (file_id) JOIN FacePose USING (face_id)
    JOIN FaceRect USING (face_id) GROUP BY face_id ORDER BY filepath, face_id
"""


def find_database(folder: Path) -> Path | None:
    places = (folder / "aflw.sqlite", folder / "data" / "aflw.sqlite")
    return next((path for path in places if path.is_file()), None)


def read_aflw(database: Path) -> list[PosedFace]:
    """Every face that has a pose and a rectangle."""
    try:
        address = f"{database.resolve().as_uri()}?mode=ro"
        with closing(sqlite3.connect(address, uri=True)) as connection:
            rows = connection.execute(_FACES).fetchall()
    except sqlite3.Error as error:
        raise CbofError(f"{database} is damaged or is not AFLW's: {error}") from error
    flickr = database.parent / "flickr"
    finder = Finder(flickr if flickr.is_dir() else database.parent)

    def face(row: tuple[Any, ...]) -> PosedFace:
        number, name, yaw, pitch, roll, x, y, width, height = row
        if None in row or min(width, height) <= 0:
            raise CbofError(f"{database}: face {number} has an empty pose or rectangle")
        if (photo := finder.find(name)) is None:
            raise CbofError(f"{database}: there is no photo {name!r} in {finder.folder}")
        # AFLW's roll is anticlockwise, and its yaw goes on past profile.
        pose = rotation.from_angles(math.degrees(yaw), math.degrees(pitch), -math.degrees(roll))
        square = Square.around((x, y, x + width, y + height))
        return PosedFace(photo, rotation.to_angles(pose), square)

    return list(read_each(face, rows))
