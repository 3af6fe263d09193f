"""Pointing'04 as published: the angles are in each photo's name, and the box in its `.txt`."""

import re
from pathlib import Path

from cbof.model.data.faults import read_each
from cbof.model.data.items import PosedFace
from cbof.runtime.errors import CbofError
from cbof.runtime.files import existing_file
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square

_NAME = re.compile(r"person(?:ne)?(\d\d)\d{3}([-+]\d+)([-+]\d+)\.jpg", re.IGNORECASE)


def pointing_photos(folder: Path) -> list[Path]:
    photos = (path for above in ("", "*/", "*/*/") for path in folder.glob(f"{above}[pP]erson*"))
    return sorted(path for path in photos if _NAME.fullmatch(path.name))


def read_pointing04(folder: Path) -> list[PosedFace]:
    return list(read_each(_face, pointing_photos(folder)))


def _face(photo: Path) -> PosedFace:
    ((person, tilt, pan),) = _NAME.findall(photo.name)
    path = existing_file(photo.with_suffix(".txt"), "label file")
    try:
        x, y, width, height = map(float, path.read_bytes().split()[-4:])
    except ValueError as error:
        raise CbofError(f"label file {path} does not end with a box's four numbers") from error
    # People turned to a marker and then tilted to it: yaw comes first.
    pose = rotation.from_angles(int(pan), int(tilt), 0, "yaw-first")
    square = Square(x, y, max(width, height))
    return PosedFace(photo, rotation.to_angles(pose), square, group=person)
