"""From a frame and a box to a rotation."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from cbof.runtime.errors import CbofError
from cbof.runtime.files import PathLike
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Box, Square
from cbof.runtime.geometry.rotation import AngleOrder, Quaternion
from cbof.runtime.images import Image, as_frame
from cbof.runtime.inference.bundled import default_name
from cbof.runtime.inference.crop_reader import CropReader
from cbof.runtime.inference.given_boxes import as_boxes
from cbof.runtime.inference.model_file import Model, model_name
from cbof.runtime.inference.readings import HeadReading, of_face, of_head, probability
from cbof.runtime.scheduling.ladder import Ladder, Variant

HEAD_CROP_GAIN = 1.6  # its crop is wider for its box than a face's, so it has use for more pixels
_BATCH = 16


@dataclass(frozen=True, slots=True)
class Pose:
    """Degrees. Positive yaw is toward the image's left, pitch is up, and roll is clockwise."""

    box: Box  # brow to chin; from behind, where that would be
    yaw: float
    pitch: float
    roll: float
    quaternion: Quaternion  # x, y, z, w
    confidence: float  # that this is a head; from a face model, that it is a face
    resolution: int
    head_box: Box
    uncertainty: float  # the true yaw is within it about two times in three
    model: str


class HeadReader(CropReader):
    """Runs a face or head model on input that is already checked."""

    def read(self, image: Image, square: Square, variant: Variant) -> HeadReading:
        return self.read_all(image, [square], variant)[0]

    def read_all(
        self, image: Image, squares: Sequence[Square], variant: Variant
    ) -> list[HeadReading]:
        side, metadata = variant.resolution, self._metadata
        batch = np.empty((len(squares), 1, side, side), np.float32)
        for index, square in enumerate(squares):
            metadata.preprocessing.cut_into(batch[index], image, square, side)
        rows = zip(self._model.run(batch).tolist(), squares, strict=True)
        if metadata.task == "head":
            scales = metadata.calibration, self._spread_scales[side]
            return [of_head(*row, variant, *scales) for row in rows]
        return [of_face(*row, variant, metadata.calibration) for row in rows]


class PoseEstimator:
    """Head pose for people with their own detector.

    >>> estimator = PoseEstimator("pose")  # boxes of faces; "head" takes whole heads, from any side
    >>> for pose in estimator.estimate(frame, [[412, 96, 530, 221]]):
    ...     print(pose.yaw, pose.pitch, pose.roll)
    """

    def __init__(
        self,
        model: PathLike | None = None,
        threads: int = 1,
        backend: str = "auto",
        angles: AngleOrder = "yaw-first",
    ) -> None:
        if angles not in get_args(AngleOrder):
            raise CbofError(f"angles must be yaw-first or aflw, not {angles!r}")
        model = default_name("pose") if model is None else model
        self._arguments = model, threads, backend, angles
        self.model, self.angles = Model(model, ("pose", "head"), threads, backend), angles
        metadata = self.model.metadata
        self.name, self.takes_heads = model_name(self.model.path), metadata.task == "head"
        self.ladder = tuple(sorted(metadata.ladder, key=lambda rung: rung.resolution))
        self.resolutions = tuple(rung.resolution for rung in self.ladder)
        self.reader = HeadReader(self.model)
        self.variants = self.reader.variants
        self._rungs = Ladder(self.variants.values())
        self.preprocessing = metadata.preprocessing

    def __reduce__(self) -> tuple[type["PoseEstimator"], tuple[object, ...]]:
        """So that it can go to another process, which opens the model again."""
        return type(self), self._arguments

    def estimate(self, frame: Image, boxes: ArrayLike, resolution: int | None = None) -> list[Pose]:
        """A pose for each `[x0, y0, x1, y1]`, by default at the best resolution for its size."""
        image = as_frame(frame)
        squares = [Square.around(box) for box in as_boxes(boxes, image)]
        if resolution is None:
            gain = HEAD_CROP_GAIN if self.takes_heads else 1
            runs = groupby(squares, lambda square: self._rungs.best(square.side * gain))
            return [pose for best, run in runs for pose in self._poses(image, list(run), best)]
        if type(resolution) is not int or resolution not in self.resolutions:
            resolution = self.model.metadata.checked(resolution)
        return self._poses(image, squares, self.variants[resolution])

    def _poses(self, image: Image, squares: list[Square], variant: Variant) -> list[Pose]:
        return [
            Pose(
                seen.face.box,
                *rotation.to_angles(seen.rotation, self.angles),
                seen.rotation,
                probability(seen.logit),
                variant.resolution,
                seen.square.box,
                seen.uncertainty,
                self.name,
            )
            for start in range(0, len(squares), _BATCH)
            for seen in self.reader.read_all(image, squares[start : start + _BATCH], variant)
        ]
