"""Photos decoded once, and kept on disk so that memory does not grow with the data."""

import math
import mmap
import tempfile
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from random import Random

import numpy as np
from numpy.typing import NDArray

from cbof.model.data.augment import log_uniform
from cbof.model.data.faults import read_each
from cbof.model.data.items import PosedFace, Scene
from cbof.runtime.crop import resample
from cbof.runtime.errors import CbofError
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.rotation import from_angles
from cbof.runtime.images import Image, read_photo, to_grey

Place = tuple[Image, Square]

_CONTEXT = 2.4  # face sides kept around a boxed face: more than any augmented crop reaches
_LARGEST_FACE = 160
_CROWD = 12  # more heads than this in one photo teach little more
_EMPTY_WORTH = 9  # a photo of nobody is all varied background
_MOST_MAPPED, _MAPPED_AROUND_A_READ = 2**25, 2**16  # bytes


class ImageStore:
    def __init__(self, images: Iterable[Image]) -> None:
        self._offsets, self._shapes, self._mapped = array("q"), list[tuple[int, ...]](), 0
        known: dict[tuple[int, ...], tuple[int, ...]] = {}
        with tempfile.TemporaryFile() as file:
            for image in images:
                self._offsets.append(file.tell())
                self._shapes.append(known.setdefault(image.shape, image.shape))
                file.write(image.tobytes())
            file.flush()
            self._pixels = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, index: int) -> Image:
        image = np.ndarray(self._shapes[index], np.uint8, self._pixels, self._offsets[index])
        self._mapped += max(image.size, _MAPPED_AROUND_A_READ)
        if self._mapped > _MOST_MAPPED and len(self._pixels) > _MOST_MAPPED:
            # Hands the pages back to the system's cache. Images already given out stay valid.
            self._pixels.madvise(mmap.MADV_DONTNEED)
            self._mapped = 0
        return image


class FaceStore:
    """Faces with angles, each with the part of its photo that surrounds it."""

    def __init__(self, faces: Sequence[PosedFace]) -> None:
        self.squares: list[Square] = []
        self.angles = [face.angles for face in faces]
        self.rotations = [from_angles(*face.angles) for face in faces]
        self._read_grey = lru_cache(1)(lambda photo: to_grey(read_photo(photo)))  # group photos
        self.images = ImageStore(read_each(self._surroundings, faces))

    def __len__(self) -> int:
        return len(self.squares)

    def _surroundings(self, face: PosedFace) -> Image:
        grey = self._read_grey(face.photo)
        kept, square = surroundings(grey, face.square_in(*grey.shape), _CONTEXT, _LARGEST_FACE)
        self.squares.append(square)
        return kept


def surroundings(
    image: Image, square: Square, context: float, largest: float
) -> tuple[Image, Square]:
    """The `context` sides around a square, shrunk until it is at most `largest`, and its place."""
    (x, y, side), (height, width) = square, image.shape[:2]
    x0, y0, x1, y1 = Square(x, y, side * context).box
    left, top = max(int(x0), 0), max(int(y0), 0)
    right, bottom = min(int(x1) + 1, width), min(int(y1) + 1, height)
    step = max(side / largest, 1.0)
    size = (max(round((right - left) / step), 1), max(round((bottom - top) / step), 1))
    centre = ((left + right) / 2, (top + bottom) / 2)
    x, y = (x - centre[0]) / step + size[0] / 2, (y - centre[1]) / step + size[1] / 2
    return resample(image, centre, step, size), Square(x, y, side / step)


class SceneStore:
    """Whole photos, from which to draw faces and things that are not faces."""

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self.images = ImageStore(read_each(_grey_scene, scenes))
        self.squares = [np.array(scene.squares, float).reshape(-1, 3) for scene in scenes]
        self.clear = [np.array(scene.clear, bool) for scene in scenes]

    def __len__(self) -> int:
        return len(self.images)

    def clear_faces(self, smallest: float) -> list[tuple[int, Square]]:
        """Each clear face from `smallest` pixels up, with its photo's index."""
        return [
            (index, Square(*square))
            for index, (squares, clear) in enumerate(zip(self.squares, self.clear, strict=True))
            for square in squares[clear & (squares[:, 2] >= smallest)].tolist()
        ]


class SceneSets:
    """Several sets of scenes. A large one is drawn more often, but does not drown the others."""

    def __init__(self, sets: Sequence[Sequence[Scene]], smallest: float) -> None:
        self.stores = list(read_each(SceneStore, sets))
        self.marked = [store.clear_faces(smallest) for store in self.stores]
        if not any(self.marked):
            raise CbofError(f"the scenes hold no clear face or head of {smallest:g} px or more")
        # Large ones are few but sharp, and can be shown at any size.
        self._sharpness = [
            list(accumulate(min(square.side, 80) for _, square in marked)) for marked in self.marked
        ]
        self._marked_shares = [
            math.sqrt(sum(min(n, _CROWD) for n in Counter(index for index, _ in marked).values()))
            for marked in self.marked
        ]
        self._photo_shares = [
            math.sqrt(sum(1 if scene.squares else _EMPTY_WORTH for scene in scenes))
            for scenes in sets
        ]

    def some_marked(self, random: Random) -> tuple[SceneStore, int, Square]:
        """A clear face or head, with its photo's store and index."""
        (which,) = random.choices(range(len(self.stores)), self._marked_shares)
        ((index, square),) = random.choices(self.marked[which], cum_weights=self._sharpness[which])
        return self.stores[which], index, square

    def some_photo(self, random: Random) -> tuple[SceneStore, int]:
        (store,) = random.choices(self.stores, self._photo_shares)
        return store, random.randrange(len(store))

    def some_unmarked(self, random: Random) -> Place | None:
        """A random square, often on or beside a person; None if it landed on a mark."""
        scenes, index = self.some_photo(random)
        image, squares = scenes.images[index], scenes.squares[index]
        height, width = image.shape
        if len(squares) and random.random() < 0.5:
            x, y, side = squares[random.randrange(len(squares))].tolist()
            x, y = x + side * random.gauss(0, 1), y + side * random.gauss(0.7, 1.5)
            side = max(side * log_uniform(random, 0.3, 2), 14)
        else:
            x, y = random.uniform(0, width), random.uniform(0, height)
            side = log_uniform(random, 14, 300)
        square, inside = Square(x, y, side), 0 <= x <= width and 0 <= y <= height
        return (image, square) if inside and not is_marked(square, squares) else None


def is_marked(square: Square, marks: NDArray[np.float64]) -> bool:
    """Whether it is too near some row (x, y, side) to be called background."""
    x, y, side = square
    reach = np.abs(marks[:, :2] - (x, y)).max(1) / np.maximum(marks[:, 2], side)
    return bool(((reach < 0.6) & (np.abs(np.log(marks[:, 2] / side)) < 0.85)).any())


def _grey_scene(scene: Scene) -> Image:
    grey = to_grey(read_photo(scene.photo))
    height, width = grey.shape
    for square in scene.squares:
        x0, y0, x1, y1 = square.box
        if x1 < 0 or y1 < 0 or x0 > width or y0 > height:
            raise CbofError(f"a box of {scene.photo} is outside the photo")
    return grey
