"""AFLW2000-3D as published: each photo beside a `.mat` file."""

from pathlib import Path

import numpy as np

from cbof.model.data.faces import PosedFace
from cbof.model.data.matlab import read_variables
from cbof.runtime.boxes import Square

ANGLE_LIMIT = 99.0  # the field's protocol leaves out faces with any angle past this


def read_aflw2000(folder: Path) -> list[PosedFace]:
    """Every face in the folder, boxed by its 68 landmarks."""
    return [_face(path) for path in sorted(folder.glob("[!.]*.mat"))]


def _face(path: Path) -> PosedFace:
    pose, landmarks = read_variables(path, "Pose_Para", "pt3d_68")
    pitch, yaw, roll = np.degrees(pose.ravel()[:3].astype(float)).tolist()
    (x0, y0), (x1, y1) = landmarks[:2].min(1).tolist(), landmarks[:2].max(1).tolist()
    square = Square.around((x0, y0, x1, y1))
    return PosedFace(path.with_suffix(".jpg"), (yaw, pitch, roll), square, "test")
