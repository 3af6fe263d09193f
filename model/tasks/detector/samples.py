"""Mosaics for the detector, with what each cell should answer."""

import math
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from cbof.model.data.augment import degraded, log_uniform, shrunk
from cbof.model.data.store import FaceStore, SceneSets, SceneStore
from cbof.runtime.crop import Preprocessing, resample
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.head_shape import FACE_SHARE, head_of
from cbof.runtime.images import Floats, Image
from cbof.runtime.inference.cells import FIRST_CENTRE, STRIDE
from cbof.runtime.inference.coverage import FACE_COVERAGE, Coverage

PREPROCESSING = Preprocessing("log")
HEAD_COVERAGE = Coverage(
    "head", 10, 2.0, 32, ((64, 64), (128, 80), (256, 144), (208, 208), (352, 208), (272, 304)), 0.4
)


class Lesson(NamedTuple):
    """What the network answers for: a level of the pyramid, and a margin either way."""

    coverage: Coverage
    smallest: float
    largest: float
    background_above: float  # this large, it belongs to the next level
    canvas: int


LESSONS = {
    "face": Lesson(FACE_COVERAGE, 12.0, 44.0, 56.0, 128),
    "head": Lesson(HEAD_COVERAGE, 9.0, 29.0, 42.0, 160),
}


class Mosaic(NamedTuple):
    grey: Image
    faces: list[Square]
    ignored: list[Square]


class Mosaics:
    """Four windows onto scenes make one image. `portraits` add the profiles that scenes lack."""

    def __init__(self, scenes: SceneSets, portraits: FaceStore | None, lesson: Lesson) -> None:
        self._scenes, self._portraits, self._lesson = scenes, portraits, lesson
        angles = portraits.angles if portraits else []
        self._portrait_weights = np.cumsum([20 + abs(yaw) for yaw, _, _ in angles]).tolist()

    def draw(self, random: Random) -> Mosaic:
        canvas = self._lesson.canvas
        mosaic = Mosaic(np.empty((canvas, canvas), np.uint8), [], [])
        x, y = random.randint(40, canvas - 40), random.randint(40, canvas - 40)
        for left, right in ((0, x), (x, canvas)):
            for top, bottom in ((0, y), (y, canvas)):
                window = self._window(right - left, bottom - top, random)
                mosaic.grey[top:bottom, left:right] = window.grey
                for whole, part in zip(mosaic[1:], window[1:], strict=True):
                    whole += [Square(x + left, y + top, side) for x, y, side in part]
        return mosaic

    def _window(self, width: int, height: int, random: Random) -> Mosaic:
        kind, lesson = random.random(), self._lesson
        if kind < 0.6:
            store, index, (x, y, side) = self._scenes.some_marked(random)
            step = max(side / log_uniform(random, lesson.smallest, lesson.largest), 0.75)
            x += random.uniform(-0.4, 0.4) * width * step
            y += random.uniform(-0.3, 0.42) * height * step
        else:
            store, index = self._scenes.some_photo(random)
            rows, columns = store.images[index].shape
            # Now and then the pyramid's top, where the whole photo is no larger than a head.
            across = 50 if random.random() < 0.8 else 0.8 * lesson.smallest
            step = log_uniform(random, 0.7, max(min(rows, columns) / across, 1))
            x, y = random.uniform(0.1, 0.9) * columns, random.uniform(0.1, 0.9) * rows
        # Most are upright, which is also several times quicker to cut.
        turn = random.choices((0.0, random.gauss(0, 10), random.uniform(-45, 45)), (6, 3, 1))[0]
        window = self._view(store, index, (x, y), step, (width, height), turn)
        if self._portraits and kind > 0.88 and not window.faces and not window.ignored:
            self._paste(window, self._portraits, random)
        grey, faces, ignored = window
        if random.random() < 0.5:
            grey = cv2.flip(grey, 1)
            faces, ignored = (
                [s._replace(x=width - s.x) for s in part] for part in (faces, ignored)
            )
        if random.random() < 0.1:
            grey = shrunk(grey, random.uniform(0.55, 0.9))
        return Mosaic(degraded(grey, random, blur=0.7), faces, ignored)

    def _view(
        self,
        store: SceneStore,
        index: int,
        centre: tuple[float, float],
        step: float,
        size: tuple[int, int],
        turn: float,
    ) -> Mosaic:
        window = Mosaic(resample(store.images[index], centre, step, size, turn), [], [])
        cos, sin = math.cos(math.radians(turn)), math.sin(math.radians(turn))
        squares = store.squares[index]
        offsets = (squares[:, :2] - centre) @ np.array([[cos, sin], [-sin, cos]]) / step
        sides = squares[:, 2] / step
        inset = (np.array(size) / 2 - np.abs(offsets)).min(1) / sides
        for face in np.nonzero((inset > -0.4) & (sides < self._lesson.background_above))[0]:
            x, y = (offsets[face] + np.array(size) / 2).tolist()
            square = Square(x, y, float(sides[face]))
            taught = (
                self._lesson.smallest <= square.side <= self._lesson.largest and inset[face] > 0.2
            )
            (window.faces if taught and store.clear[index][face] else window.ignored).append(square)
        return window

    def _paste(self, window: Mosaic, portraits: FaceStore, random: Random) -> None:
        """Blend in a portrait or, so that the blend itself says nothing, a non-face."""
        place = self._scenes.some_unmarked(random) if random.random() < 0.3 else None
        index = random.choices(range(len(portraits)), cum_weights=self._portrait_weights)[0]
        image, source = place or (portraits.images[index], portraits.squares[index])
        height, width = window.grey.shape
        share = FACE_SHARE if self._lesson.coverage.finds == "head" else 1.0
        smallest, largest = self._lesson.smallest * share, self._lesson.largest * share
        side, turn = (
            log_uniform(random, smallest, min(largest, min(height, width) / 1.8)),
            random.gauss(0, 12),
        )
        span = round(side * random.uniform(1.4, 1.75))
        size, step = (span, span), source.side / side
        patch = resample(image, source[:2], step, size, turn, cv2.BORDER_REPLICATE)
        offsets = (np.arange(span) + 0.5) / span - 0.5
        opacity = np.clip(
            (0.55 - np.hypot(offsets, offsets[:, None])) * random.uniform(7, 14), 0, 1
        )
        top, left = random.randint(0, height - span), random.randint(0, width - span)
        behind = window.grey[top : top + span, left : left + span]
        behind[:] = behind + opacity * (patch.astype(float) - behind)
        if place is None:
            face = Square(left + span / 2, top + span / 2, side)
            pose = rotation.multiply(rotation.from_angles(0, 0, turn), portraits.rotations[index])
            window.faces.append(face if share == 1 else head_of(face, pose))


def cell_targets(mosaic: Mosaic) -> Floats:
    """4 x H x W, as the network answers, but with 1, 0 or -1 (ignore) in place of the logit."""
    count = len(mosaic.grey) // STRIDE
    targets = np.zeros((4, count, count), np.float32)
    centres = np.arange(count) * STRIDE + FIRST_CENTRE
    for square in mosaic.faces + mosaic.ignored:
        targets[0][_cells_within(square, max(0.45 * square.side, STRIDE * 0.8))] = -1
    for square in mosaic.faces:
        rows, columns = cells = _cells_within(square, max(0.22 * square.side, STRIDE * 0.55))
        targets[0][cells] = 1
        targets[1][cells] = (square.x - centres[columns]) / STRIDE
        targets[2][cells] = (square.y - centres[rows, None]) / STRIDE
        targets[3][cells] = math.log(square.side / STRIDE)
    return targets


def _cells_within(square: Square, reach: float) -> tuple[slice, slice]:
    def span(centre: float) -> slice:
        low, high = ((centre - FIRST_CENTRE + way * reach) / STRIDE for way in (-1, 1))
        return slice(max(math.ceil(low), 0), max(math.floor(high) + 1, 0))

    return span(square.y), span(square.x)
