"""Detectors: ours, or a YuNet file. Both answer for one tile at a time."""

from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from cbof.runtime.crop import resample
from cbof.runtime.errors import CbofError
from cbof.runtime.files import PathLike
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.head_shape import head_of
from cbof.runtime.geometry.rotation import IDENTITY
from cbof.runtime.images import Floats, Image, to_colour
from cbof.runtime.inference.body_cells import BodyCells
from cbof.runtime.inference.bundled import bundled_path
from cbof.runtime.inference.cells import Detection, decode
from cbof.runtime.inference.coverage import FACE_COVERAGE, Coverage, Tile
from cbof.runtime.inference.metadata import METADATA_KEY, NOT_STATED, Calibration
from cbof.runtime.inference.model_file import Model, model_path, open_onnx
from cbof.runtime.inference.readings import log_odds, probability

_UNCALIBRATED = Calibration()


class Detector(Protocol):
    coverage: Coverage
    terms: str
    takes_any_shape: bool  # with no pause for a new one

    def detect(self, image: Image, tile: Tile, threshold: float | None = None) -> list[Detection]:
        """Heads or bodies in the frame's pixels, by default from the coverage's threshold up."""
        ...


def open_detector(detector: PathLike, threads: int, backend: str) -> Detector:
    if (path := model_path(detector)) != bundled_path(path.stem):
        foreign = open_onnx(path, threads)
        if METADATA_KEY not in foreign.properties:
            if "obj_8" not in foreign.outputs:
                raise CbofError(f"detector {detector} is neither one of cbof's nor a YuNet file")
            return YuNet(path)
    return CellDetector(Model(detector, ("detector",), threads, backend))


class CellDetector:
    def __init__(self, model: Model) -> None:
        assert model.metadata.coverage
        self._model, self.coverage = model, model.metadata.coverage
        self.terms = model.metadata.terms
        self.takes_any_shape = model.run.name == "onnxruntime"

    def detect(self, image: Image, tile: Tile, threshold: float | None = None) -> list[Detection]:
        least = threshold or self.coverage.threshold
        if self.coverage.finds == "body":
            bodies = self.body_cells(image, tile).people(log_odds(least))
            return [(body.square, probability(body.score)) for body in bodies]
        found = decode(self._cells(image, tile), least)
        return [(_in_frame(square, tile, self.coverage), score) for square, score in found]

    def body_cells(self, image: Image, tile: Tile) -> BodyCells:
        return BodyCells(self._cells(image, tile), tile)

    def _cells(self, image: Image, tile: Tile) -> Floats:
        metadata, (width, height) = self._model.metadata, tile.shape
        batch = np.empty((1, metadata.preprocessing.channels, height, width), np.float32)
        metadata.preprocessing.window_into(batch[0], image, tile.centre, tile.scale)
        cells: Floats = self._model.run(batch)[0]
        if metadata.calibration != _UNCALIBRATED:
            cells[0] = metadata.calibration(cells[0])
        return cells


class YuNet:
    coverage, terms = FACE_COVERAGE, NOT_STATED
    takes_any_shape = False

    def __init__(self, path: Path) -> None:
        try:
            # OpenCV plans a network anew at each change of size, so every shape has its own.
            self._networks = {
                shape: cv2.FaceDetectorYN.create(str(path), "", shape, 0.5)
                for shape in self.coverage.tile_shapes
            }
        except cv2.error as error:
            raise CbofError(f"OpenCV {cv2.__version__} cannot load detector {path}") from error

    def detect(self, image: Image, tile: Tile, threshold: float | None = None) -> list[Detection]:
        window = resample(image, tile.centre, tile.scale, tile.shape, convert=to_colour)
        _, rows = self._networks[tile.shape].detect(window)
        found = [
            (Square.below_forehead((x, y, x + width, y + height)), score)
            for x, y, width, height, *_, score in ([] if rows is None else rows.tolist())
        ]
        # A larger face may be cut by the tile's edge, and a coarser level sees it whole.
        return [
            (_in_frame(face, tile, self.coverage), score)
            for face, score in found
            if 4 < face.side < 3 * self.coverage.smallest
        ]


def _in_frame(square: Square, tile: Tile, coverage: Coverage) -> Square:
    x, y, side = head_of(square, IDENTITY) if coverage.finds == "face" else square
    return Square((tile.left + x) * tile.scale, (tile.top + y) * tile.scale, side * tile.scale)
