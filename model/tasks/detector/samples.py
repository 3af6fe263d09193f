"""Mosaics for the detector, with what each cell should answer."""

import math
from random import Random
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cbof.model.data.augment import degraded, log_uniform, shrunk
from cbof.model.data.store import FaceStore, SceneStore
from cbof.model.tasks.pose.samples import non_face_place
from cbof.runtime.crop import Preprocessing, resample
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Floats, Image
from cbof.runtime.inference.cells import FIRST_CENTRE, STRIDE

PREPROCESSING = Preprocessing("log")
SMALLEST_FACE = 16  # the network answers for a level of the pyramid, and a margin either way
CANVAS = 128
_TAUGHT = (12.0, 44.0)
_BACKGROUND_ABOVE = 56.0  # a face this large belongs to the next level of the pyramid
_CENTRES = np.arange(CANVAS // STRIDE) * STRIDE + FIRST_CENTRE


class Mosaic(NamedTuple):
    grey: Image
    faces: list[Square]
    ignored: list[Square]


class Mosaics:
    """Four windows onto scenes make one image. `portraits` add the profiles that scenes lack."""

    def __init__(self, scenes: SceneStore, portraits: FaceStore | None) -> None:
        self._scenes, self._portraits = scenes, portraits
        self._faces = scenes.clear_faces(smallest=12)
        # Large faces are few but sharp, and can be shown at any size.
        self._face_weights = np.cumsum([min(face.side, 80) for _, face in self._faces]).tolist()
        angles = portraits.angles if portraits else []
        self._portrait_weights = np.cumsum([20 + abs(yaw) for yaw, _, _ in angles]).tolist()

    def draw(self, random: Random) -> Mosaic:
        mosaic = Mosaic(np.empty((CANVAS, CANVAS), np.uint8), [], [])
        x, y = random.randint(40, CANVAS - 40), random.randint(40, CANVAS - 40)
        for left, right in ((0, x), (x, CANVAS)):
            for top, bottom in ((0, y), (y, CANVAS)):
                window = self._window(right - left, bottom - top, random)
                mosaic.grey[top:bottom, left:right] = window.grey
                for whole, part in zip(mosaic[1:], window[1:], strict=True):
                    whole += [Square(x + left, y + top, side) for x, y, side in part]
        return mosaic

    def _window(self, width: int, height: int, random: Random) -> Mosaic:
        kind = random.random()
        if kind < 0.5:
            index, (x, y, side) = random.choices(self._faces, cum_weights=self._face_weights)[0]
            step = max(side / log_uniform(random, *_TAUGHT), 0.6)
            x += random.uniform(-0.38, 0.38) * width * step
            y += random.uniform(-0.38, 0.38) * height * step
        else:
            index, step = random.randrange(len(self._scenes)), log_uniform(random, 0.7, 7)
            rows, columns = self._scenes.images[index].shape
            x, y = random.uniform(0, columns), random.uniform(0, rows)
        turn = random.gauss(0, 8) if random.random() < 0.75 else random.uniform(-45, 45)
        window = self._view(index, (x, y), step, (width, height), turn)
        if self._portraits and kind > 0.72 and not window.faces and not window.ignored:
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
        index: int,
        centre: tuple[float, float],
        step: float,
        size: tuple[int, int],
        turn: float,
    ) -> Mosaic:
        window = Mosaic(resample(self._scenes.images[index], centre, step, size, turn), [], [])
        cos, sin = math.cos(math.radians(turn)), math.sin(math.radians(turn))
        squares = self._scenes.squares[index]
        offsets = (squares[:, :2] - centre) @ np.array([[cos, sin], [-sin, cos]]) / step
        sides = squares[:, 2] / step
        inset = (np.array(size) / 2 - np.abs(offsets)).min(1) / sides
        for face in np.nonzero((inset > -0.4) & (sides < _BACKGROUND_ABOVE))[0]:
            x, y = (offsets[face] + np.array(size) / 2).tolist()
            square = Square(x, y, float(sides[face]))
            taught = _TAUGHT[0] <= square.side <= _TAUGHT[1] and inset[face] > 0.25
            (window.faces if taught and self._scenes.clear[index][face] else window.ignored).append(
                square
            )
        return window

    def _paste(self, window: Mosaic, portraits: FaceStore, random: Random) -> None:
        """Blend in a portrait or, so that the blend itself says nothing, a non-face."""
        place = non_face_place(self._scenes, random) if random.random() < 0.3 else None
        index = random.choices(range(len(portraits)), cum_weights=self._portrait_weights)[0]
        image, source = place or (portraits.images[index], portraits.squares[index])
        height, width = window.grey.shape
        side = log_uniform(random, _TAUGHT[0], min(_TAUGHT[1], min(height, width) / 1.45))
        span = round(side * 1.4)
        patch = resample(
            image,
            source[:2],
            source.side / side,
            (span, span),
            random.gauss(0, 12),
            cv2.BORDER_REPLICATE,
        )
        fade = np.minimum((span / 2 - np.abs(np.arange(span) + 0.5 - span / 2)) / (0.15 * span), 1)
        top, left = random.randint(0, height - span), random.randint(0, width - span)
        behind = window.grey[top : top + span, left : left + span]
        behind[:] = behind + np.outer(fade, fade) * (patch.astype(float) - behind)
        if place is None:
            window.faces.append(Square(left + span / 2, top + span / 2, side))


def cell_targets(mosaic: Mosaic) -> Floats:
    """4 x H x W, as the network answers, but with 1, 0 or -1 (ignore) in place of the logit."""
    targets = np.zeros((4, len(_CENTRES), len(_CENTRES)), np.float32)
    for square in mosaic.faces + mosaic.ignored:
        targets[0][_cells_within(square, max(0.45 * square.side, STRIDE * 0.8))] = -1
    for square in mosaic.faces:
        rows, columns = cells = _cells_within(square, max(0.22 * square.side, STRIDE * 0.55))
        targets[0][cells] = 1
        targets[1][cells] = (square.x - _CENTRES[columns]) / STRIDE
        targets[2][cells] = (square.y - _CENTRES[rows]) / STRIDE
        targets[3][cells] = math.log(square.side / STRIDE)
    return targets


def _cells_within(square: Square, reach: float) -> tuple[NDArray[np.intp], ...]:
    rows, columns = (np.flatnonzero(np.abs(_CENTRES - at) <= reach) for at in (square.y, square.x))
    return rows[:, None], columns[None]
