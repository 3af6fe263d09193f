"""AFLW2000-3D and 300W-LP as published: each photo beside a `.mat` file of its fitted face."""

from pathlib import Path

import numpy as np

from cbof.model.data.faults import read_each
from cbof.model.data.items import PosedFace
from cbof.model.data.published.matlab import read_variables, variable_names
from cbof.runtime.errors import CbofError
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.paths import files_under

ANGLE_LIMIT = 99.0  # the field's protocol leaves out faces with any angle past this
_NOT_PHOTOS = ("landmarks", "code")  # folders in both archives, with .mat files of other kinds


def fitted_files(folder: Path) -> list[Path]:
    """The label files, if this is either set."""
    files = [
        path
        for path in files_under(folder)
        if path.suffix == ".mat"
        and not any(part.lower() in _NOT_PHOTOS for part in path.relative_to(folder).parts)
    ]
    first = next((path for path in files if path.with_suffix(".jpg").exists()), None)
    return files if first and "Pose_Para" in variable_names(first) else []


def read_fitted_faces(folder: Path) -> list[PosedFace]:
    """Every face, boxed by its 68 landmarks. AFLW2000's are marked as `test`."""
    files = fitted_files(folder)
    is_aflw2000 = bool(files) and "pt3d_68" in variable_names(files[0])
    return list(read_each(_aflw2000_face if is_aflw2000 else _300w_lp_face, files))


def _aflw2000_face(path: Path) -> PosedFace:
    pose, landmarks = read_variables(path, "Pose_Para", "pt3d_68")
    return _face(path, pose, landmarks, "test", "")


def _300w_lp_face(path: Path) -> PosedFace:
    pose, landmarks = read_variables(path, "Pose_Para", "pt2d")
    turned = path.parent.parent / "landmarks" / path.parent.name / f"{path.stem}_pts.mat"
    if turned.exists():
        landmarks = read_variables(turned, "pts_2d")[0].T
    elif not path.stem.endswith("_0") or "_Flip" in path.stem:
        raise CbofError(
            f"{path} has the landmarks of the photo before it was turned: put 300W-LP's "
            f"`landmarks` folder beside {path.parent.name}"
        )
    # AFW_134212_1_0, _1_1 and AFW_Flip_134212_1_0 are all made from one photo.
    return _face(path, pose, landmarks, "", path.stem.replace("_Flip", "").rpartition("_")[0])


def _face(
    path: Path, pose: np.ndarray, landmarks: np.ndarray, split: str, person: str
) -> PosedFace:
    if pose.size < 3 or len(landmarks) < 2 or not np.isfinite(pose.sum() + landmarks.sum()):
        raise CbofError(f"label file {path} has no usable pose and landmarks")
    pitch, yaw, roll = np.degrees(pose.ravel()[:3].astype(float)).tolist()
    (x0, y0), (x1, y1) = landmarks[:2].min(1).tolist(), landmarks[:2].max(1).tolist()
    square = Square.around((x0, y0, x1, y1))
    return PosedFace(path.with_suffix(".jpg"), (yaw, pitch, roll), square, split, person)
