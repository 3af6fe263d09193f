"""The picture of a head or a body that a classifier sees. Labelling and flight cut it alike."""

import re
from pathlib import Path
from typing import NamedTuple

from cbof.runtime.geometry.boxes import Box
from cbof.runtime.images import Image

# The crop's sides over the box's. A far head's box is rough, and a helmet lies outside it.
VIEWS = {"head": 1.5, "body": 1.15}
_SMALLEST = 6  # pixels, of the longer side
_LEAST_IN_VIEW = 0.5
_NAME = re.compile(r"(.+)-\d+\.(head|body)\b.*")  # a copy's name may go on after the part


class CropName(NamedTuple):
    """A crop's file says what it shows and whose it is, wherever the user moves it."""

    track: str
    part: str

    def file(self, frame: int) -> str:
        return f"{self.track}-{frame:06d}.{self.part}.png"

    @classmethod
    def of(cls, file: Path) -> "CropName | None":
        match = _NAME.fullmatch(file.stem.lower())
        return cls(match[1], match[2]) if match else None


def person_crop(image: Image, box: Box, view: float) -> Image | None:
    """The frame's own pixels. None if they are too few, or the box is mostly outside the frame."""
    x0, y0, x1, y1 = box
    across, down = (view - 1) / 2 * (x1 - x0), (view - 1) / 2 * (y1 - y0)
    left, top, right, bottom = map(round, (x0 - across, y0 - down, x1 + across, y1 + down))
    crop = image[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
    height, width = crop.shape[:2]
    in_view = height * width > _LEAST_IN_VIEW * (right - left) * (bottom - top)
    return crop if in_view and max(height, width) >= _SMALLEST else None
