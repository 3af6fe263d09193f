"""What the teacher learns from, and the heads that it is asked about."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from random import Random

import cv2
import numpy as np

from cbof.model.data.augment import degraded, log_uniform, shrunk
from cbof.model.data.store import is_marked
from cbof.model.synthetic.backdrops import in_front_of
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Image, read_photo
from cbof.runtime.photo_files import read_layers
from recipes.labelling.features import Place, crop
from recipes.labelling.marks import Mark, Marks

TEACHER = "dinov2-probe"  # as tables name it
SMALLEST_HEAD = 18  # pixels
_MOST_IN_A_PHOTO = 10

_read = lru_cache(1)(read_photo)


def photographed(place: Place) -> Image:
    return crop(_read(place[0]), place[1])


def rendered(place: Place, photos: Sequence[Path]) -> Image:
    """A cut-out, loosely boxed, in front of part of a photo and as a poor camera would see it."""
    random = Random(str(place[0].parts[-2:]))
    head = place[1].moved(*(random.gauss(0, 0.07) for _ in range(3)))
    person = crop(cv2.cvtColor(read_layers(place[0]), cv2.COLOR_RGBA2mRGBA), head)
    behind = photographed(_anywhere(random.choice(photos), random))
    seen = shrunk(in_front_of(person, behind), log_uniform(random, 0.3, 1))
    return degraded(seen, random, blur=1.5)


def largest(marks: Marks, posed: bool) -> list[tuple[Path, Mark]]:
    """Each photo's largest clear heads, of those that the face model has labelled or has not."""
    return [
        (photo, mark)
        for photo, heads in marks.items()
        for mark in sorted(
            (x for x in heads if x.clear and (x.labeller not in ("", TEACHER)) == posed),
            key=lambda mark: -mark.head.side,
        )[:_MOST_IN_A_PHOTO]
        if mark.head.side >= SMALLEST_HEAD
    ]


def non_heads(marks: Marks, count: int) -> list[Place]:
    """Places at random, and beside or below heads."""
    random, photos, places = Random(0), list(marks), []
    for photo in sorted(random.choices(photos, k=count)):
        heads, (_, square) = [mark.head for mark in marks[photo]], _anywhere(photo, random)
        if heads and random.random() < 0.6:
            beside = random.gauss(0, 1), random.gauss(1.2, 1.2), random.gauss(0, 0.3)
            square = random.choice(heads).moved(*beside)
        if not is_marked(square, np.reshape(heads, (-1, 3))):
            places.append((photo, square))
    return places


def _anywhere(photo: Path, random: Random) -> Place:
    height, width = _read(photo).shape[:2]
    side = min(log_uniform(random, 20, 100), min(height, width) / 3)
    x, y = random.uniform(side, width - side), random.uniform(0.7 * side, height - 1.3 * side)
    return photo, Square(x, y, side)
