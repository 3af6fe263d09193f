"""From pixels to network input. Training, evaluation and flight all come through here."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from cbof.runtime.boxes import Square
from cbof.runtime.images import Floats, Image, to_grey

# Each output pixel averages up to this many bilinear samples a side, each about 1.5 px apart.
_MOST_SAMPLES = 4
_SAMPLE_SPACING = 1.5
_FLAT_CONTRAST = 4.0  # grey levels; keeps the noise of a blank crop from being blown up
_LOG_GREY = (np.log(np.arange(256) + 16.0) - 4.5).astype(np.float32)


@dataclass(frozen=True)
class Preprocessing:
    """How a model wants its input; stored in its file."""

    normalise: Literal["standardise", "log"]
    view: float = 1.0  # the crop's side over the face's
    colour: Literal["grey"] = "grey"

    def cut(
        self,
        image: Image,
        face: Square,
        resolution: int,
        turn: float = 0.0,
        border: int = cv2.BORDER_CONSTANT,
    ) -> Image:
        """The grey view of a face, turned clockwise by `turn` degrees; black beyond the image."""
        step = face.side * self.view / resolution
        return resample(image, (face.x, face.y), step, (resolution, resolution), turn, border)

    def to_input(self, grey: Image) -> Floats:
        if self.normalise == "log":  # turns a change of exposure into an offset
            return np.asarray(cv2.LUT(grey, _LOG_GREY), np.float32)
        mean, deviation = cv2.meanStdDev(grey)
        gain = 1 / (deviation.item() + _FLAT_CONTRAST)
        offset = -mean.item() * gain
        return np.asarray(
            cv2.addWeighted(grey, gain, grey, 0, offset, dtype=cv2.CV_32F), np.float32
        )


def samples_per_side(step: float) -> int:
    return min(math.ceil(step / _SAMPLE_SPACING), _MOST_SAMPLES)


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
