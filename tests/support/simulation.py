"""The tracker as it ships, on a simulated clock, device and scene.

Only the networks are made up. Their ladders and tiles are those of the bundled files, and their
costs are about those of one desktop core whose caches a decoder empties between frames.
"""

import math
from contextlib import ExitStack, contextmanager
from functools import cache
from random import Random
from typing import NamedTuple
from unittest.mock import patch

import cv2
import numpy as np

from cbof.runtime.crop import samples_per_side
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.head_shape import face_of
from cbof.runtime.geometry.rotation import IDENTITY
from cbof.runtime.inference import body_cells, head_row, person_row, pose_row
from cbof.runtime.inference.bundled import default_models
from cbof.runtime.inference.cells import FIRST_CENTRE, STRIDE
from cbof.runtime.inference.coverage import HEADS_IN_A_BODY
from cbof.runtime.inference.metadata import Calibration
from cbof.runtime.inference.model_file import describe
from cbof.runtime.inference.readings import of_body, of_face, of_head, probability
from cbof.runtime.tracking import tracker
from cbof.runtime.tracking.camera_motion import CameraMotion
from cbof.runtime.tracking.networks import Networks
from cbof.runtime.tracking.tracks.population import Population

# Milliseconds: fixed, for each thousand pixels, and more for the first run in a frame.
COSTS = {
    "person": (0.04, 0.049, 0.12),
    "head": (0.08, 0.03, 0.2),
    "head-large": (0.09, 0.09, 0.35),
    "pose": (0.045, 0.016, 0.12),
    "pose-large": (0.08, 0.05, 0.25),
    "detector": (0.05, 0.005, 0.15),
    "body-detector": (0.05, 0.006, 0.15),
}
_SAMPLES_MS, _CAMERA_MS, _REPORT_MS = 0.0002, 0.2, 0.04  # a thousand; a frame; a person
_COLD = 1.2  # and the rest of a first run takes this many times longer
_NOISE = 0.1  # of the log of a step's time
_MS_BETWEEN_HICCUPS, _FRAMES_BETWEEN_STALLS = 40, 1000
_SWAY = 40  # pixels
_PLAIN = Calibration()


class Person(NamedTuple):
    """Who stands on the ground, which sways in the picture. A close-up has no body."""

    head: Square
    body: Square | None = None
    facing: bool = True


def whole(x, y, height, facing=True):
    side = height / HEADS_IN_A_BODY
    return Person(Square(x, y - (height - side) / 2, side), Square(x, y, height), facing)


def close_ups(count, side=100.0):
    places = [(130 + 170 * (i % 7), 150 + 210 * (i // 7)) for i in range(count)]
    return {i: Person(Square(*place, side)) for i, place in enumerate(places)}


def athletes(count, height=55.0):
    return {i: whole(*x.head[:2], height) for i, x in close_ups(count).items()}


metadata = cache(describe)


@cache
def _ground(width, height):
    shades = np.random.default_rng(0).integers(100, 130, (height // 30, width // 30), np.uint8)
    return cv2.resize(shades, (width + 2 * _SWAY, height + 2 * _SWAY))


class Device:
    """A clock that moves only as work is done."""

    def __init__(self, seed=0, stalls=True):
        self.now, self.slowdown, self.stall_ms = 0.0, 1.0, 0.0  # the next step loses `stall_ms`
        self._random, self._stalls, self._warm = Random(seed), stalls, set()

    def clock(self):
        return self.now

    def next_frame(self):
        self._warm.clear()
        if self._stalls and self._random.random() < 1 / _FRAMES_BETWEEN_STALLS:
            self.stall_ms = 4.0

    def spend(self, ms):
        ms *= self.slowdown * self._random.lognormvariate(0, _NOISE)
        if self._random.random() < ms / _MS_BETWEEN_HICCUPS:
            ms += self._random.uniform(0.02, 0.15)
        self.now, self.stall_ms = self.now + (ms + self.stall_ms) / 1000, 0.0

    def run_network(self, name, pixels, samples=0):
        fixed, per_thousand, cold = COSTS[name]
        ms = fixed + pixels / 1000 * (per_thousand + samples * _SAMPLES_MS)
        self.spend(ms if name in self._warm else _COLD * ms + cold)
        self._warm.add(name)


class Simulation:
    """`people` maps numbers to `Person`s, and may change between frames.

    `clutter` is how many false candidates a detector gives in 100,000 pixels. `runs` lists every
    network and input shape so far. A `gpu` takes no tile of a new shape.
    """

    def __init__(
        self, people=(), size=(1280, 720), fps=30, clutter=0.3, gpu=False, device=None, **options
    ):
        self.people, self.size, self.fps, self.clutter = dict(people), size, fps, clutter
        self.device, self.random, self.runs = device or Device(), Random(0), set()
        self.frame, self.shift, self._in_view = 0, (0, 0), {}
        readers = {"pose": [], "head": [], "person": []}
        for name in sorted({"person", *(path.stem for path in default_models())}):
            readers[metadata(name).task].append(_Reader(self, name))
        detectors = {
            "body": _Detector(self, "body-detector", gpu),
            "head": _Detector(self, "detector", gpu),
        }
        with self._timed():
            networks = Networks(readers, detectors, self.device.clock)
        with (
            patch.object(tracker, "open_networks", return_value=(networks, "")),
            patch.object(tracker, "perf_counter", self.device.clock),
        ):
            self.tracker = tracker.HeadTracker(fps=fps, **options)

    def run(self, frames, budget_ms=None):
        """Each frame's result."""
        self.tracker.budget_ms = budget_ms
        with self._timed():
            return [self._next_frame() for _ in range(frames)]

    def in_view(self, part):
        """Each person's number, with that part's square in the picture."""
        if part not in self._in_view:
            squares = (
                (i, face_of(x.head, IDENTITY) if x.facing else None)
                if part == "face"
                else (i, getattr(x, part))
                for i, x in self.people.items()
            )
            self._in_view[part] = {i: x.shifted(*self.shift) for i, x in squares if x}
        return self._in_view[part]

    def _next_frame(self):
        time, (width, height) = self.frame / self.fps, self.size
        right, down = (round(_SWAY * math.sin(rate * time)) for rate in (2.0, 1.3))
        self.shift, self._in_view, self.frame = (right, down), {}, self.frame + 1
        self.device.next_frame()
        image = _ground(width, height)[_SWAY - down :, _SWAY - right :][:height, :width]
        return self.tracker(image, time)

    @contextmanager
    def _timed(self):
        """The work that is no network's takes simulated time too."""

        def charged(method, ms):
            def call(owner, *arguments, **options):
                answer = method(owner, *arguments, **options)
                self.device.spend(ms(owner, *arguments))
                return answer

            return call

        with ExitStack() as stack:
            for owner, ms in (
                (CameraMotion, lambda camera, *_: _CAMERA_MS * (camera.effort or 0.05)),
                (Population, lambda _, seen, *__: _REPORT_MS * (len(seen) + 1)),
            ):
                stack.enter_context(patch.object(owner, "update", charged(owner.update, ms)))
            yield


class _Reader:
    def __init__(self, world, name):
        self._world, self._name, self._task = world, name, metadata(name).task
        self.variants = {x.resolution: x for x in metadata(name).variants(name)}

    def read(self, image, square, variant):
        world, gauss = self._world, self._world.random.gauss
        world.device.run_network(self._name, variant.resolution**2)
        world.runs.add((self._name, variant.resolution))
        squares = world.in_view({"person": "body", "pose": "face"}.get(self._task, "head"))
        near = [(square.iou(x), i) for i, x in squares.items() if abs(x.x - square.x) < x.side]
        overlap, who = max(near, default=(0, None))
        there = overlap > 0.25
        true, logit = (squares[who], gauss(8, 1)) if there else (square, gauss(-5, 1.5))
        right, down = ((true[i] - square[i]) / square.side + gauss(0, 0.02) for i in (0, 1))
        growth = math.log(true.side / square.side) + gauss(0, 0.02)
        if self._task == "pose":
            row = [*pose_row.FRONTAL[pose_row.ROTATION], right, down, growth, logit]
            return of_face(row, square, variant, _PLAIN)
        turns = np.cos(head_row.TWISTS) * (20 if there and world.people[who].facing else -20)
        if self._task == "head":
            row = [*turns.tolist(), 0, 1, 0, right, down, growth, logit]
            return of_head(row, square, variant, _PLAIN, 1.0)
        row = np.zeros(person_row.WIDTH, np.float32)
        row[person_row.YAW], row[person_row.IS_PERSON] = turns, logit
        row[person_row.BOX] = right, down, growth - 1, growth
        above = (1 - 1 / HEADS_IN_A_BODY) / 2 * math.exp(growth)
        row[person_row.HEAD] = right, down - above, growth - math.log(HEADS_IN_A_BODY)
        row[person_row.EMBEDDING][who % (person_row.EMBEDDING_WIDTH - 1) if there else -1] = 1
        return of_body(row, square, variant, _PLAIN, 1.0)


class _Detector:
    terms = ""

    def __init__(self, world, name, gpu):
        self._world, self._name = world, name
        self.coverage, self.takes_any_shape = metadata(name).coverage, not gpu

    def detect(self, image, tile, threshold=None):
        least = threshold or self.coverage.threshold
        found = ((x, probability(logit)) for _, x, logit in self._found(tile))
        return [(x, score) for x, score in found if score >= least]

    def body_cells(self, image, tile):
        """Different people look nothing alike, and clutter looks like nobody."""
        columns, rows = (-(-x // STRIDE) for x in tile.shape)
        cells = np.zeros((body_cells.WIDTH, rows, columns), np.float32)
        cells[[body_cells.IS_PERSON, body_cells.IS_THING]] = -6
        for who, square, logit in reversed(self._found(tile)):
            x, y, side = (x / tile.scale / STRIDE for x in square)
            x, y = x - (tile.left + FIRST_CENTRE) / STRIDE, y - (tile.top + FIRST_CENTRE) / STRIDE
            column, row = min(max(round(x), 0), columns - 1), min(max(round(y), 0), rows - 1)
            looks = np.zeros(body_cells.EMBEDDING_WIDTH)
            looks[-1 if who is None else who % (len(looks) - 1)] = 1
            box = x - column, y - row, math.log(side) - 1, math.log(side)
            cells[:, row, column] = logit, *box, -2, *looks
        return body_cells.BodyCells(cells, tile)

    def _found(self, tile):
        world, random, coverage = self._world, self._world.random, self.coverage
        (width, height), edge = tile.shape, coverage.overlap / 4
        world.device.run_network(self._name, width * height, samples_per_side(tile.scale) ** 2)
        world.runs.add((self._name, tile.shape))
        left, top = (edge if x else 0 for x in (tile.left, tile.top))
        found = [
            (who, x.moved(*(random.gauss(0, 0.06) for _ in range(3))), random.gauss(2, 0.7))
            for who, x in world.in_view(coverage.finds).items()
            if 0.9 <= x.side / tile.scale / coverage.smallest <= 2.7
            and left <= x.x / tile.scale - tile.left <= width - edge
            and top <= x.y / tile.scale - tile.top <= height - edge
        ]
        for _ in range(int(world.clutter * width * height / 100_000 + random.random())):
            x, y = tile.left + random.uniform(0, width), tile.top + random.uniform(0, height)
            side = coverage.smallest * random.uniform(1, 2)
            square = Square(x * tile.scale, y * tile.scale, side * tile.scale)
            found.append((None, square, random.expovariate(1.5) - 0.4))
        return found
