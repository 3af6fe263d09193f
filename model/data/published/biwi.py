"""BIWI as published: for each frame, the head's rotation and place as the depth camera saw them."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cbof.model.data.faults import read_each
from cbof.model.data.items import PosedFace
from cbof.runtime.errors import CbofError
from cbof.runtime.files import existing_file
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.camera import line_of_sight

# Brow to chin, in millimetres, and its centre from that of BIWI's head model.
_FACE_SIDE, _FACE_CENTRE = 150.0, (0.0, 15.0, -45.0)
_SAME_PERSON = {"15": "03", "18": "05", "21": "02", "22": "07"}  # four people sat twice


def pose_files(folder: Path) -> list[Path]:
    patterns = ("", "*/", "*/*/")
    return sorted(path for above in patterns for path in folder.glob(f"{above}frame_*_pose.txt"))


def read_biwi(folder: Path) -> list[PosedFace]:
    """Poses are to the colour camera's line of sight, so they differ a little from the files'."""
    calibration = cache(lambda sequence: _numbers(sequence / "rgb.cal", 25))

    def face(path: Path) -> PosedFace:
        head, camera = _numbers(path, 12), calibration(path.parent)
        intrinsics, to_colour = camera[:9].reshape(3, 3), camera[13:22].reshape(3, 3)
        turn = to_colour @ head[:9].reshape(3, 3)
        centre = to_colour @ head[9:] + camera[22:] + turn @ _FACE_CENTRE
        if not centre[2] > 0:
            raise CbofError(f"label file {path} puts the head behind the camera")
        x, y, _ = (intrinsics @ centre / centre[2]).tolist()
        pose = rotation.from_6d(turn.T.ravel()[:6].tolist())
        pose = rotation.multiply(rotation.inverse(line_of_sight(*centre.tolist())), pose)
        return PosedFace(
            path.with_name(path.name.replace("_pose.txt", "_rgb.png")),
            rotation.to_angles(pose),
            Square(x, y, float(_FACE_SIDE * intrinsics[0, 0] / centre[2])),
            group=_SAME_PERSON.get(path.parent.name, path.parent.name),
        )

    return list(read_each(face, pose_files(folder)))


def _numbers(path: Path, count: int) -> NDArray[np.float64]:
    words = existing_file(path, "label file").read_bytes().split()
    try:
        return np.array([float(word) for word in words[:count]]).reshape(count)
    except ValueError as error:
        raise CbofError(f"label file {path} does not begin with {count} numbers") from error
