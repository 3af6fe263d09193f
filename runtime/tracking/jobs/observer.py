"""Running the networks on one frame. Every run asks the scheduler here, and nowhere else."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar, cast

from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.head_shape import face_of
from cbof.runtime.geometry.rotation import IDENTITY, Quaternion
from cbof.runtime.images import Image
from cbof.runtime.inference.body_cells import Body, BodyCells
from cbof.runtime.inference.cells import Detection
from cbof.runtime.inference.coverage import HEADS_IN_A_BODY, Shape, Tile
from cbof.runtime.inference.detector import CellDetector
from cbof.runtime.inference.head_row import Distribution
from cbof.runtime.inference.readings import (
    IMPOSSIBLE,
    BodyReading,
    HeadReading,
    log_odds,
    probability,
)
from cbof.runtime.scheduling.ladder import Variant
from cbof.runtime.scheduling.scheduler import Scheduler
from cbof.runtime.tracking.jobs import colours, handover
from cbof.runtime.tracking.networks import Networks, Part
from cbof.runtime.tracking.observation import FAINTEST_SCORE, SURE, Observation, belongs, holds

_SMALLEST_READ_HEAD = 9.0  # pixels; of a smaller one, the body says more
_SMALLEST_SIDE = 6.0  # pixels
_FILLING = 0.7  # of the frame's shorter side
# Times the smallest that a detector finds. It is most exact at the second, and sees further at
# the first.
_SCANNED_SIZES = {"body": (1.5, 2.25), "head": (1.7, 1.7)}
_FINEST_SCALES = {"body": 0.4, "head": 1.0}
_CROPS_SHARE = 0.5
_FAINT_BODY = -1.0  # a detector's logit
_HOPELESS = -2.5  # a logit that no better crop will mend
_SUREST_SCORE = 4.6
_MOST_LOOKS = 4
# The IoU of a crop with what it showed, under which it is cut again.
FOLLOWING, FINDING, IN_A_PHOTO = 0.65, 0.9, 0.95

Answer = TypeVar("Answer")


class Observer:
    """Gathers a frame's `observations`, one for each person. None always means "no time".

    `keep`, `sharers` and `essential` are those of `Scheduler.choose`, for the job in hand.
    """

    def __init__(self, networks: Networks, scheduler: Scheduler, image: Image) -> None:
        self.networks, self.scheduler, self.image = networks, scheduler, image
        self.height, self.width = image.shape[:2]
        self.observations: list[Observation] = []
        self._scans: deque[tuple[Part, Tile, Any]] = deque(maxlen=8)
        self.keep, self.sharers, self.essential = 0.0, 1, False
        self.refusals = 0

    @cached_property
    def _brightness(self) -> float:
        return colours.brightness_of(self.image)

    def add(self, seen: Observation) -> Observation:
        """Joined with whatever else has been seen of that person."""
        (x, _, side), others = seen.head_square, []
        for other in self.observations:
            at = other.head_square
            if abs(at.x - x) < 4 * max(side, at.side) and other.is_same_person(seen):
                seen = other.joined(seen)
            else:
                others.append(other)
        self.observations = [*others, seen]
        self.scheduler.to_report = len(self.observations)
        return seen

    def known_at(self, part: Part, square: Square) -> Observation | None:
        """Whoever has been read there already. A doubtful head may hide a better one."""
        least, overlap = (SURE, 0.6) if part == "head" else (0.0, 0.4)
        there = (
            x for x in self.observations if x.logit > least and self.is_at(x, part, square, overlap)
        )
        return next(there, None)

    def is_on_a_plain_body(self, head: Square) -> bool:
        """Its own head is read from it, so any other candidate there is a hand or a shadow."""
        bodies = (x.body for x in self.observations if x.body and x.body.logit > SURE)
        return any(holds(x.box, head) and head.side < 1.5 * x.head.side for x in bodies)

    def has_time(self) -> bool:
        """For work that runs no network, and to report one more person."""
        fits = (
            self.scheduler.budget == math.inf or self.scheduler.left() > 2 * self.scheduler.closing
        )
        self.refusals += not fits
        return fits

    @staticmethod
    def is_at(seen: Observation, part: Part, square: Square, overlap: float = 0.4) -> bool:
        known = seen.body if part == "body" else seen.head
        width = square.side * (0.2 if part == "body" else 1.0)
        if not known or abs(known.square.x - square.x) > width:
            return False
        return known.square.iou(square) > overlap

    def choose(
        self, costs: Sequence[float], networks: Sequence[str], held: float = math.inf
    ) -> int | None:
        essential, self.essential = self.essential, False
        index = self.scheduler.choose(costs, held, self.keep, self.sharers, essential, networks)
        self.refusals += index is None
        return index

    def choose_tile(self, part: Part, shapes: Sequence[Shape], scale: float) -> int | None:
        costs = [self.networks.tile_cost(part, shape, scale) for shape in shapes]
        return self.choose(costs, [f"{part} detector"] * len(shapes))

    def detect(
        self, part: Part, tile: Tile, least: float | None = None
    ) -> list[tuple[Square, float]]:
        """With their logits, from `least` or the detector's own threshold up."""
        threshold = None if least is None else probability(least)
        found = self.networks.detectors[part].detect(self.image, tile, threshold)
        self.scheduler.done(self.networks.tile_cost(part, tile.shape, tile.scale))
        return [(square, min(log_odds(score), _SUREST_SCORE)) for square, score in found]

    def scan_for_heads(self, square: Square, reach: float = 0.0) -> list[Detection] | None:
        return self._scan("head", square, reach, lambda x: self.detect("head", x, FAINTEST_SCORE))

    def scan_for_bodies(self, square: Square, reach: float = 0.0) -> BodyCells | None:
        return self._scan("body", square, reach, self._body_cells)

    def _body_cells(self, tile: Tile) -> BodyCells:
        cells = cast(CellDetector, self.networks.detectors["body"]).body_cells(self.image, tile)
        self.scheduler.done(self.networks.tile_cost("body", tile.shape, tile.scale))
        return cells

    def _scan(
        self, part: Part, square: Square, reach: float, run: Callable[[Tile], Answer]
    ) -> Answer | None:
        """The detector on one tile around a square, scaled to the size that it finds best."""
        coverage = self.networks.detectors[part].coverage
        smallest = coverage.smallest if part == "body" else coverage.smallest_head
        least, most = (x * smallest for x in _SCANNED_SIZES[part])
        scale, span = max(square.side / most, _FINEST_SCALES[part]), 1.5 * reach + square.side
        for earlier, tile, found in self._scans:  # friends run together
            (x, y), (width, height), room = tile.centre, tile.shape, square.side + reach
            inside = 2 * abs(square.x - x) + room < width * tile.scale
            inside &= 2 * abs(square.y - y) + room < height * tile.scale
            if earlier == part and inside and 0.8 < tile.scale / scale < 1.25:
                return cast(Answer, found) if self.has_time() else None
        # A wide reach takes a larger tile or, where there is no time for that, a coarser one.
        shapes = coverage.tile_shapes
        wanted = next((x for x in shapes if math.sqrt(x[0] * x[1]) * scale > span), shapes[-1])
        shapes = shapes[: shapes.index(wanted) + 1]
        if (index := self.choose_tile(part, shapes, scale)) is None:
            return None
        scale = max(scale, min(span / math.sqrt(math.prod(shapes[index])), square.side / least))
        width, height = shapes[index]
        x, y = min(max(square.x, 0), self.width), min(max(square.y, 0), self.height)
        top = y / scale - height * (0.5 if part == "body" else 0.4)  # a head with its shoulders
        tile = Tile(round(x / scale - width / 2), round(top), (width, height), scale)
        self._scans.append((part, tile, answer := run(tile)))
        return answer

    def read(
        self, body: Body, last: BodyReading | None = None, side: float | None = None
    ) -> Observation | None:
        """By the person model. Most newcomers are nothing, so they start cheaply."""
        if body.reading:
            return Observation.of(body)
        crop = body.square._replace(side=side) if side else body.square
        if not (reading := self._look("person", crop, last and last.variant, not last)):
            return None
        if not last and reading.logit > _HOPELESS:
            reading = self._look("person", crop, None, False, reading.variant) or reading
        reading = reading._replace(embedding=colours.of_body(self.image, reading, self._brightness))
        # Its box is the better one, where it knows a person.
        share = _CROPS_SHARE * probability(reading.logit - 2)
        x0, y0, x1, y1 = (a + share * (b - a) for a, b in zip(body.box, reading.box, strict=True))
        box = x0, y0, x1, y1
        cut_off = min(x0, y0, self.width - x1, self.height - y1) < 0.1 * body.square.side
        body = body._replace(box=box, square=Square.around(box), reading=reading, cut_off=cut_off)
        return Observation.of(body)

    def head(
        self,
        square: Square,
        centred: float,
        last: HeadReading | None = None,
        prior: Distribution | None = None,
    ) -> Observation | None:
        """By the head model, a face model or both."""
        ladders, pose, held = self.networks.ladders, IDENTITY, None
        if last:
            pose, held = last.rotation, last.variant
        # With no shoulders in sight, any bright picture on black looks like a head.
        filling = not last and square.side > _FILLING * min(self.width, self.height)
        face_only = "pose" in ladders and (filling or "head" not in ladders)
        face: HeadReading | None = None
        if face_only or (last and handover.stands_alone(last)):
            face = self._centred("pose", square, pose, centred, held)
            if face_only or not face or handover.stands_alone(face):
                return self._of_head(face)
        head: HeadReading | None = self._centred("head", square, pose, centred, held)
        if not head:
            return self._of_head(face)
        if prior is not None and head.turns:
            head = head.with_prior(prior)
        if not face and "pose" in ladders and handover.may_show_a_face(head):
            square, pose = (head.square, head.rotation) if head.logit > -1 else (square, pose)
            face = self._centred("pose", square, pose, centred, held)
        return self._of_head(handover.combined(head, face) if face else head)

    def head_on(
        self, body: Body, centred: float, last: HeadReading | None, prior: Distribution
    ) -> None:
        """Adds it to the body's observation, if it is where the body says."""
        if body.head.side < _SMALLEST_READ_HEAD or "head" not in self.networks.detectors:
            return
        square = last.square if last and belongs(last.square, body) else body.head
        seen = self.head(square, centred, last, prior)
        if seen and belongs(seen.head_square, body):
            self.add(Observation.of(body).joined(seen))

    def body_under(
        self, head: HeadReading, square: Square | None = None, last: BodyReading | None = None
    ) -> None:
        """Adds it to the head's observation, unless this is a close-up."""
        x, y, side = head.square
        square = square or Square(x, y + (HEADS_IN_A_BODY - 1) / 2 * side, HEADS_IN_A_BODY * side)
        if "person" not in self.networks.ladders or square.y > self.height:
            return
        cells = self.scan_for_bodies(square)
        under = (x for x in cells.people(_FAINT_BODY) if holds(x.box, head.square)) if cells else ()
        body = min(under, key=lambda x: math.dist(x.head[:2], head.square[:2]), default=None)
        seen = body and self.read(body, last)
        if seen and seen.body and seen.logit > 0 and belongs(head.square, seen.body):
            self.add(seen._replace(score=None).joined(Observation(None, head)))

    def _of_head(self, head: HeadReading | None) -> Observation | None:
        return head and Observation(
            None, head, None, colours.of_head(self.image, head.square, self._brightness)
        )

    def _centred(
        self, task: str, square: Square, pose: Quaternion, centred: float, held: Variant | None
    ) -> HeadReading | None:
        """Look until the crop is centred. Most candidates are nothing, so they start cheaply."""
        reading: HeadReading | None = None
        for look in range(2 if held else _MOST_LOOKS):
            crop, cheaply = face_of(square, pose) if task == "pose" else square, not (held or look)
            if not (latest := self._look(task, crop, held, cheaply)):
                break
            reading = cast(HeadReading, latest)
            if not self._in_view(reading.square):
                return reading._replace(logit=IMPOSSIBLE)
            final = not cheaply or len(self.networks.rungs(task, crop.side, held)) == 1
            if reading.logit < _HOPELESS or (final and reading.square.iou(square) > centred):
                break
            square, pose = reading.square, reading.rotation
        return reading

    def _look(
        self,
        task: str,
        crop: Square,
        held: Variant | None,
        cheaply: bool,
        done: Variant | None = None,
    ) -> Any:
        """A reading at the dearest rung that fits, or at the first, unless that one is `done`."""
        networks = self.networks
        rungs = networks.rungs(task, crop.side, held)
        costs = [networks.costs[x] for x in (rungs[:1] if cheaply else rungs)]
        last = networks.costs[held] if held in rungs else math.inf
        index = self.choose(costs, [x.model for x in rungs], last)
        if index is None or rungs[index] == done:
            return None
        reading = networks.readers[rungs[index]].read(self.image, crop, rungs[index])
        self.scheduler.done(costs[index])
        return reading

    def _in_view(self, head: Square) -> bool:
        x, y, side = head
        margin = 0.05 * side
        inside = -margin <= x <= self.width + margin and -margin <= y <= self.height + margin
        return inside and _SMALLEST_SIDE <= side <= 3.5 * min(self.width, self.height)
