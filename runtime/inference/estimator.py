"""From a frame and a box to a rotation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from cbof.runtime.errors import CbofError
from cbof.runtime.files import PathLike
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Box, Square
from cbof.runtime.geometry.rotation import AngleOrder, Quaternion
from cbof.runtime.images import Image, as_frame
from cbof.runtime.inference.model_file import Model
from cbof.runtime.limits import MAX_FACES

# A resolution over the face's side. On validation faces made small, error rises past this.
MOST_UPSCALING = 3.0
_BATCH = 16
_DOUBLES = np.dtype(np.float64)
_FURTHEST_CORRECTION = 0.5  # training shows the network nothing further off


@dataclass(frozen=True, slots=True)
class Pose:
    """Degrees. Positive yaw is toward the image's left, pitch is up, and roll is clockwise."""

    box: Box  # brow to chin, where the network sees the face
    yaw: float
    pitch: float
    roll: float
    quaternion: Quaternion  # x, y, z, w
    confidence: float  # that this is a face
    resolution: int


class Sighting(NamedTuple):
    """What one run of the network saw."""

    square: Square
    rotation: Quaternion
    confidence: float
    resolution: int
    crop: Image


class PoseEstimator:
    """Head pose for people with their own detector.

    >>> estimator = PoseEstimator("pose")
    >>> for pose in estimator.estimate(frame, [[412, 96, 530, 221]]):
    ...     print(pose.yaw, pose.pitch, pose.roll)
    """

    def __init__(
        self,
        model: PathLike = "pose",
        threads: int = 1,
        backend: str = "auto",
        angles: AngleOrder = "aflw",
    ) -> None:
        if angles not in get_args(AngleOrder):
            raise CbofError(f"angles must be aflw or yaw-first, not {angles!r}")
        self.model = Model(model, ("pose",), threads, backend)
        self.angles = angles
        self.ladder = tuple(sorted(self.model.description.ladder, key=lambda rung: rung.resolution))
        self.resolutions = tuple(rung.resolution for rung in self.ladder)
        self._best_first = sorted(self.ladder, key=lambda rung: rung.error)
        self._preprocessing = self.model.description.preprocessing

    def estimate(self, frame: Image, boxes: ArrayLike, resolution: int | None = None) -> list[Pose]:
        """A pose for each `[x0, y0, x1, y1]`, by default at the best resolution for its size."""
        image = as_frame(frame)
        squares = _squares(boxes, image)
        if resolution is None:
            runs = groupby(squares, self._best_resolution)
            return [pose for best, run in runs for pose in self._poses(image, list(run), best)]
        if type(resolution) is not int or resolution not in self.resolutions:
            resolution = self.model.description.checked(resolution)
        return self._poses(image, squares, resolution)

    def _best_resolution(self, square: Square) -> int:
        limit = max(square.side * MOST_UPSCALING, self.resolutions[0])
        return next(rung.resolution for rung in self._best_first if rung.resolution <= limit)

    def _poses(self, image: Image, squares: list[Square], resolution: int) -> list[Pose]:
        poses = []
        for start in range(0, len(squares), _BATCH):
            for seen in self.look(image, squares[start : start + _BATCH], resolution):
                angles = rotation.to_angles(seen.rotation, self.angles)
                poses.append(
                    Pose(seen.square.box, *angles, seen.rotation, seen.confidence, resolution)
                )
        return poses

    def look(self, image: Image, squares: Sequence[Square], resolution: int) -> list[Sighting]:
        """Run the network on input that is already checked."""
        batch, crops = np.empty((len(squares), 1, resolution, resolution), np.float32), []
        for index, square in enumerate(squares):
            crops.append(self._preprocessing.cut_into(batch[index], image, square, resolution))
        return list(map(_sighting, self.model.run(batch).tolist(), squares, crops))


def _sighting(row: list[float], square: Square, crop: Image) -> Sighting:
    if not math.isfinite(sum(row)):
        return Sighting(square, rotation.IDENTITY, 0.0, len(crop), crop)
    correction = row[6:9]
    if math.hypot(*correction) > _FURTHEST_CORRECTION:
        correction = [min(max(x, -_FURTHEST_CORRECTION), _FURTHEST_CORRECTION) for x in correction]
    confidence = (1 + math.tanh(row[9] / 2)) / 2
    return Sighting(
        square.moved(*correction), rotation.from_6d(row[:6]), confidence, len(crop), crop
    )


def _squares(boxes: ArrayLike, image: Image) -> list[Square]:
    try:
        corners = np.asarray(boxes, _DOUBLES)
    except (TypeError, ValueError) as error:
        raise CbofError("boxes must be rows of four numbers: x0, y0, x1, y1") from error
    shape = corners.shape
    if 0 in shape:
        return []
    if len(shape) not in (1, 2) or shape[-1] != 4:
        raise CbofError(f"boxes must be N x 4 (x0, y0, x1, y1), not {shape}")
    if shape[0] > MAX_FACES:
        raise CbofError(f"{shape[0]} boxes is past the limit of {MAX_FACES} a frame")
    height, width = image.shape[:2]
    squares = []
    for box in corners.tolist() if len(shape) == 2 else [corners.tolist()]:
        x0, y0, x1, y1 = box
        if not (x0 < x1 and y0 < y1 and math.isfinite(x1 - x0 + y1 - y0)):
            raise CbofError(f"box {box} is empty or not finite: boxes are x0, y0, x1, y1")
        if x1 <= 0 or y1 <= 0 or x0 >= width or y0 >= height:
            raise CbofError(f"box {box} is wholly outside the {width} x {height} frame")
        squares.append(Square.around(box))
        if squares[-1].side <= 1:
            raise CbofError(f"box {box} is at most a pixel wide: boxes are in pixels, not 0 to 1")
    return squares
