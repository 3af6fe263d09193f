"""A few clips made into many: cut into parts that are each locked anew, and made harder.

One run through a clip turns on a few close calls. These show whether a change helps in general.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby

import cv2

from cbof.benchmarks.flights.clips import Clip, Truth
from cbof.runtime.geometry.boxes import Box
from cbof.runtime.images import Image

_FRAMES, _FEWEST = 100, 40  # of a part
_SHRINK = 0.5

View = tuple[Callable[[Image], Image], Callable[[Box, int], Box], int]
# What is done to a frame, and to a box in a frame of some height; and which way time runs.
VIEWS: dict[str, View] = {
    "backward": (lambda image: image, lambda box, _: box, -1),
    "half size": (
        lambda image: cv2.resize(image, None, None, _SHRINK, _SHRINK, cv2.INTER_AREA),
        lambda x, _: (x[0] * _SHRINK, x[1] * _SHRINK, x[2] * _SHRINK, x[3] * _SHRINK),
        1,
    ),
    "upside down": (
        lambda image: cv2.flip(image, 0),
        lambda box, rows: (box[0], rows - box[3], box[2], rows - box[1]),
        1,
    ),
}


@dataclass(frozen=True)
class _Part(Clip):
    images: tuple[Image, ...] = ()

    def frames(self, every: int = 1) -> Iterator[tuple[int, Image]]:
        return iter(list(enumerate(self.images))[::every])


def parts(clip: Clip) -> Iterator[tuple[str, Clip]]:
    """Each in every view. They have no `travel`."""
    for _, group in groupby(clip.frames(), lambda frame: frame[0] // _FRAMES):
        frames = list(group)
        for name, (change, move, way) in VIEWS.items():
            people = {
                step: {1: Truth(move(truth.box, len(image)))}
                for step, (index, image) in enumerate(frames[::way])
                if (truth := clip.subject(index))
            }
            if len(people) >= _FEWEST:
                images = tuple(change(image) for _, image in frames[::way])
                yield name, _Part(clip.path, clip.fps, people, images=images)
