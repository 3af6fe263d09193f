"""From pixels to network input. Training, evaluation and flight all come through here."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from cbof.runtime.errors import CbofError
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Floats, Image, to_grey
from cbof.runtime.native import cut_window

# Each output pixel averages up to this many bilinear samples a side, each about 1.5 px apart.
_MOST_SAMPLES = 4
_SAMPLE_SPACING = 1.5
_WIDEST_STEP = 32  # of the native window, which reads whole rows; past this, OpenCV is quicker
_WHOLE = math.inf  # as that window's step, it asks for all of the image, stretched to fit
_FLAT_CONTRAST = 4.0  # grey levels; keeps the noise of a blank crop from being blown up


@dataclass(frozen=True)
class Preprocessing:
    """How a model wants its input; stored in its file."""

    normalise: Literal["standardise", "log", "scale"]
    view: float = 1.0  # the crop's side over the face's or head's
    colour: Literal["grey", "rgb"] = "grey"
    # "scale" is (level / 255 - mean) / deviation, with one of each for every channel.
    mean: tuple[float, ...] = ()
    deviation: tuple[float, ...] = ()
    drop: float = 0.0  # of the crop's centre below the box's, in sides, to take in the shoulders

    def __post_init__(self) -> None:
        scales = self.channels if self.normalise == "scale" else 0
        if not (
            self.normalise in ("standardise", "log", "scale")
            and self.colour in (("grey",) if self.normalise == "standardise" else ("grey", "rgb"))
            and 0 < self.view < 10
            and abs(self.drop) < 10
            and len(self.mean) == len(self.deviation) == scales
            and all(map(math.isfinite, self.mean))
            and all(0 < deviation < math.inf for deviation in self.deviation)
        ):
            raise CbofError(f"unknown preprocessing {self}")

    @property
    def channels(self) -> int:
        return 3 if self.colour == "rgb" else 1

    def whole(self, image: Image, resolution: int) -> Image:
        """All of a picture, stretched to a square, in the model's colours."""
        image = stretched(image, resolution)
        if self.colour == "grey":
            return to_grey(image)
        return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB if image.ndim == 2 else cv2.COLOR_BGR2RGB)

    def batch_of_one(self, image: Image, resolution: int) -> Floats:
        """A whole picture as the network takes it: in one native call where it can."""
        step, shape = max(image.shape[:2]) / resolution, (self.channels, resolution, resolution)
        if 1 <= step <= _WIDEST_STEP:
            batch, samples = np.empty((1, *shape), np.float32), samples_per_side(step)
            cut_window(
                image, (0, 0), _WHOLE, samples, shape, None, batch, self._tables, _FLAT_CONTRAST
            )
            return batch
        planes = np.atleast_3d(self.to_input(self.whole(image, resolution))).transpose(2, 0, 1)
        return np.ascontiguousarray(planes[None])

    def cut(
        self,
        image: Image,
        face: Square,
        resolution: int,
        turn: float = 0.0,
        border: int = cv2.BORDER_CONSTANT,
    ) -> Image:
        """The grey view of a face, turned clockwise by `turn` degrees; black beyond the image."""
        step, size = face.side * self.view / resolution, (resolution, resolution)
        return resample(image, self.centre(face, turn), step, size, turn, border)

    def centre(self, face: Square, turn: float = 0.0) -> tuple[float, float]:
        drop, radians = self.drop * face.side, math.radians(turn)
        return face.x + drop * math.sin(radians), face.y + drop * math.cos(radians)

    def cut_into(self, batch_row: Floats, image: Image, face: Square, resolution: int) -> Image:
        """`cut`, which also leaves its `to_input` in the row: in one native call where it can."""
        step = face.side * self.view / resolution
        if self.colour == "grey" and step <= _WIDEST_STEP:
            crop, shape = np.empty((resolution, resolution), np.uint8), (1, resolution, resolution)
            centre, samples = (face.x, face.y + self.drop * face.side), samples_per_side(step)
            cut_window(
                image, centre, step, samples, shape, crop, batch_row, self._tables, _FLAT_CONTRAST
            )
            return crop
        crop = self.cut(image, face, resolution)
        batch_row[:] = self.to_input(crop)
        return crop

    def window_into(
        self, planes: Floats, image: Image, centre: tuple[float, float], step: float
    ) -> None:
        """Fill a dense C x H x W with an upright window, its pixels `step` image pixels apart."""
        shape, samples = (self.channels, *planes.shape[-2:]), samples_per_side(step)
        cut_window(image, centre, step, samples, shape, None, planes, self._tables, _FLAT_CONTRAST)

    @cached_property
    def _tables(self) -> bytes | None:
        """`_table` as the native window takes it: a whole one for each channel."""
        if self.normalise == "standardise":
            return None
        return np.broadcast_to(self._table[:, 0].T, (self.channels, 256)).tobytes()

    @cached_property
    def _table(self) -> Floats:
        levels = np.arange(256)[:, None, None]
        if self.normalise == "log":  # turns a change of exposure into an offset
            return np.asarray(np.log(levels + 16.0) - 4.5, np.float32)
        return np.asarray((levels / 255 - self.mean) / self.deviation, np.float32)

    def to_input(self, picture: Image) -> Floats:
        """What `cut` or `whole` gave, as floats in the same layout."""
        if self.normalise != "standardise":
            return np.asarray(cv2.LUT(picture, self._table), np.float32)
        mean, deviation = cv2.meanStdDev(picture)
        gain = 1 / (deviation.item() + _FLAT_CONTRAST)
        offset = -mean.item() * gain
        return np.asarray(
            cv2.addWeighted(picture, gain, picture, 0, offset, dtype=cv2.CV_32F), np.float32
        )


def samples_per_side(step: float) -> int:
    return min(math.ceil(step / _SAMPLE_SPACING), _MOST_SAMPLES)


def stretched(image: Image, side: int) -> Image:
    """The whole image as a square, in a time that its own size hardly changes."""
    step = max(image.shape[:2]) / side
    fine = side * samples_per_side(step)
    method = cv2.INTER_CUBIC if step < 1 else cv2.INTER_LINEAR
    image = cv2.resize(image, (fine, fine), interpolation=method)
    return image if fine == side else cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)


def resample(
    image: Image,
    centre: tuple[float, float],
    step: float,
    size: tuple[int, int],
    turn: float = 0.0,
    border: int = cv2.BORDER_CONSTANT,
    convert: Callable[[Image], Image] = to_grey,
) -> Image:
    """A window of `size` (width, height) whose pixels lie `step` image pixels apart."""
    samples = samples_per_side(step)
    if not turn and border == cv2.BORDER_CONSTANT and convert is to_grey and step <= _WIDEST_STEP:
        window = np.empty(size[::-1], np.uint8)
        cut_window(image, centre, step, samples, (1, *window.shape), window)
        return window
    width, height = size[0] * samples, size[1] * samples
    cos = math.cos(math.radians(turn)) * step / samples
    sin = math.sin(math.radians(turn)) * step / samples
    # OpenCV puts a pixel's centre at its index, half a pixel from where boxes put it.
    across, down = (width - 1) / 2, (height - 1) / 2
    to_image = np.array(
        [
            [cos, sin, centre[0] - 0.5 - cos * across - sin * down],
            [-sin, cos, centre[1] - 0.5 + sin * across - cos * down],
        ]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    fine = convert(cv2.warpAffine(image, to_image, (width, height), flags=flags, borderMode=border))
    return fine if samples == 1 else cv2.resize(fine, size, interpolation=cv2.INTER_AREA)
