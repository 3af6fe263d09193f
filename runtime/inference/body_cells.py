"""The meaning of a body detector's output cells.

Each says whether a person is there. It also says what the thing there looks like, whatever it is,
so someone who is known by their looks is found even where they hardly pass for a person.
"""

import math
from typing import NamedTuple

import numpy as np

from cbof.runtime.geometry.boxes import Box, Square
from cbof.runtime.images import Floats
from cbof.runtime.inference.cells import FIRST_CENTRE, STRIDE
from cbof.runtime.inference.coverage import HEADS_IN_A_BODY, Tile
from cbof.runtime.inference.readings import BodyReading
from cbof.runtime.native import gather_bodies

EMBEDDING_WIDTH = 24

IS_PERSON = 0  # a logit
BOX = slice(1, 5)  # the centre's offset, right and down, and the log width and height, in cells
IS_THING = 5  # the logit of a match, for a cosine of `EVEN_COSINE`
EMBEDDING = slice(6, 6 + EMBEDDING_WIDTH)
WIDTH = EMBEDDING.stop

EVEN_COSINE, SHARPNESS = 0.6, 14.0  # a match's logit rises by the second for each unit of cosine

_SAME_BODY = 0.5  # IoU; people side by side overlap by less
_FAINTEST_MATCH, _NEAR_THE_BEST = -7.0, 4.5  # logits
_FIT = 8.0  # log-odds for each side by which a cell misses a box that the user gave


class Body(NamedTuple):
    box: Box
    square: Square  # on the box's longer side
    score: float  # the logit that it is a person
    thing: float
    embedding: Floats  # of length 1
    reading: BodyReading | None = None  # the person model's, once it has looked
    cut_off: bool = False  # by the frame's edge, if it has been read

    @property
    def logit(self) -> float:
        return self.reading.logit if self.reading else self.score

    @property
    def head(self) -> Square:
        """Where it should be."""
        if self.reading:
            return self.reading.head
        side = self.square.side / HEADS_IN_A_BODY
        return Square(self.square.x, self.box[1] + side / 2, side)

    def match(self, cosine: float) -> float:
        """The logit that it is someone whose embedding has this cosine with its own."""
        return self.thing + SHARPNESS * (cosine - EVEN_COSINE)

    def box_at(self, x: float, y: float, side: float) -> Box:
        """Of the same shape, with this centre and longer side."""
        (x0, y0, x1, y1), half = self.box, side / self.square.side / 2
        across, up = half * (x1 - x0), half * (y1 - y0)
        return x - across, y - up, x + across, y + up


class BodyCells:
    """The answer for one tile. Bodies come best first, in the frame's pixels."""

    def __init__(self, cells: Floats, tile: Tile | None = None) -> None:
        left, top, _, scale = tile or (0, 0, None, 1.0)
        self._cells = np.ascontiguousarray(cells)
        self._grid = (left + FIRST_CENTRE) * scale, (top + FIRST_CENTRE) * scale, STRIDE * scale

    def people(self, least: float) -> list[Body]:
        """From this logit up."""
        return self._bodies(self._cells[IS_PERSON], None, least, math.inf)

    def like(self, embedding: Floats) -> list[Body]:
        """The best match, and those that are nearly as good."""
        return self._bodies(self._cells[IS_THING], embedding, _FAINTEST_MATCH, _NEAR_THE_BEST)

    def in_box(self, box: Box) -> Body | None:
        """Whatever fills it best."""
        (left, top, step), (x, y, side) = self._grid, Square.around(box)
        (right, down, *log_sizes), (rows, columns) = (
            self._cells[BOX],
            np.indices(self._cells.shape[1:]),
        )
        across, up = (left - x + step * columns) / side, (top - y + step * rows) / side
        shifts = np.hypot(across + right * step / side, up + down * step / side)
        growths = np.abs(np.maximum(*log_sizes) - math.log(side / step))
        logits = self._cells[IS_THING] / 2 - _FIT * (np.hypot(across, up) + shifts + growths / 2)
        return next(iter(self._bodies(logits.astype(np.float32), None, -math.inf, 2.0)), None)

    def _bodies(
        self, logits: Floats, like: Floats | None, least: float, within: float
    ) -> list[Body]:
        settings = *self._grid, -SHARPNESS * EVEN_COSINE, SHARPNESS, least, within, _SAME_BODY
        rows = gather_bodies(self._cells, logits, like, settings)
        return [
            Body(box := (x0, y0, x1, y1), Square.around(box), score, thing, rows[index, EMBEDDING])
            for index, (x0, y0, x1, y1, score, thing) in enumerate(
                rows[:, : EMBEDDING.start].tolist()
            )
        ]
