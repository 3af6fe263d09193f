"""Heads with rotations, decoded once."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import cv2

from cbof.model.data.faults import read_each
from cbof.model.data.items import PosedHead
from cbof.model.data.store import ImageStore, surroundings
from cbof.runtime.errors import CbofError
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Image, to_grey
from cbof.runtime.photo_files import read_layers

_CONTEXT = 4.0  # head sides kept: more than any augmented crop reaches
_LARGEST_HEAD = 40


class HeadStore:
    """A cut-out, as `cbof synth` renders, has two channels: grey times opacity, and opacity."""

    def __init__(self, heads: Sequence[PosedHead]) -> None:
        self.heads, self.squares = heads, list[Square]()
        self._read = lru_cache(1)(_planes)  # group photos
        self.images = ImageStore(read_each(self._surroundings, heads))

    def __len__(self) -> int:
        return len(self.heads)

    def _surroundings(self, head: PosedHead) -> Image:
        planes = self._read(head.photo)
        (x, y, _), (height, width) = head.square, planes[0].shape
        if not (0 <= x <= width and 0 <= y <= height):
            raise CbofError(f"a box of {head.photo} is centred outside the photo")
        kept = [surroundings(plane, head.square, _CONTEXT, _LARGEST_HEAD) for plane in planes]
        self.squares.append(kept[0][1])
        return cv2.merge([plane for plane, _ in kept])


def _planes(photo: Path) -> list[Image]:
    picture = read_layers(photo)
    if picture.shape[2] == 3:
        return [to_grey(picture)]
    return [to_grey(cv2.cvtColor(picture, cv2.COLOR_RGBA2mRGBA)), picture[..., 3]]
