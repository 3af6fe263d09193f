"""The real policy and tracker, on a simulated clock, device and scene."""

import json
from dataclasses import replace
from itertools import cycle
from random import Random
from types import SimpleNamespace

import numpy as np

from cbof.runtime.crop import Preprocessing, samples_per_side
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.inference.coverage import FACE_COVERAGE
from cbof.runtime.inference.model_file import describe
from cbof.runtime.inference.observation import Observation
from cbof.runtime.scheduling.ladder import Variant
from cbof.runtime.tracking.frame_work import Rig
from cbof.runtime.tracking.networks import Networks
from cbof.runtime.tracking.pipeline import Moment, Pipeline
from support.tools import ROOT


def variant(resolution, error):
    return Variant("simulated", resolution, error, resolution**2)


LADDER = (variant(32, 4.8), variant(48, 4.2), variant(64, 4.0))
LOOK_MS = {32: 0.15, 48: 0.27, 64: 0.42, 96: 0.9}
IMAGE = np.zeros((720, 1280), np.uint8)
PERIOD = 1 / 30
HEAD_COVERAGE = describe("detector").coverage


class Device:
    """Stands in for both networks. `faces` maps names to squares, later ones in front.

    A `rough` one errs as real networks do: in boxes, in confidence and with false candidates.
    """

    name, takes_heads, coverage = "simulated", True, replace(FACE_COVERAGE, finds="head")
    model = SimpleNamespace(metadata=SimpleNamespace(validation=None), run=SimpleNamespace(name=""))
    takes_any_shape = False
    terms, preprocessing = "", Preprocessing("standardise")

    def __init__(self, faces=(), ladder=LADDER, noise=0.04, max_faces=100, rough=False):
        self.faces, self.variants = dict(faces), dict(enumerate(ladder))
        self.resolutions = tuple(x.resolution for x in ladder)
        self.now, self.slowdown, self.frame, self.free = 0.0, 1.0, 0, 0.0
        self.rival = None  # the milliseconds that the scheduler gives us, and then a rival
        self.stall = 0.0  # milliseconds that the next step loses to another process
        self._noise, self._random, self._rough = noise, Random(0), rough
        self.rig = Rig(Networks([self]), self, self.clock, free=lambda: self.free)
        self.pipeline = Pipeline(self.rig, max_faces, smooth=True, min_size=24)

    def cheapest_plan(self, faces):
        return self.rig.scheduler.budget_for(self.rig.cheapest_plan(faces))

    def clock(self):
        return self.now

    def _spend(self, milliseconds):
        seconds = milliseconds / 1000 * self.slowdown * self._luck()
        self.now, self.free = self.now + seconds, self.free + seconds
        self.now, self.stall = self.now + self.stall / 1000, 0.0
        if self.rival and self.now - self._woke > self.rival[0] / 1000:
            self.now = self._woke = self.now + self.rival[1] / 1000

    def _luck(self):
        return self._random.lognormvariate(0, self._noise)

    def _inference_ms(self, variant):
        return LOOK_MS[variant.resolution]

    def _tile_ms(self, tile):
        width, height = tile.shape
        return 0.04 + width * height * (2.5e-5 + 3e-6 * samples_per_side(tile.scale) ** 2)

    def _logit(self, name):
        return -9 if name is None else 9

    def _score(self):
        return 0.9

    def _visible(self):
        squares = list(self.faces.items())
        return [
            (name, square)
            for index, (name, square) in enumerate(squares)
            if all(
                square.shared_area(front) < 0.5 * square.side**2
                for _, front in squares[index + 1 :]
            )
        ]

    def observe(self, image, squares, variant):
        self._spend(self._inference_ms(variant))
        (square,) = squares
        near = [(square.iou(face), name, face) for name, face in self.faces.items()]
        near = [entry for entry in near if entry[0] > 0.25]
        near = [entry for entry in near if len(near) == 1 or entry[1:] in self._visible()]
        _, name, face = max(near, default=(0, None, square))
        logit = self._logit(name)
        if self._rough:
            face, logit = self._jittered(face, 0.02), self._random.gauss(0.85 * logit, 2)
        crop = np.random.default_rng(name or 0).integers(0, 255, (8, 8), np.uint8)
        return [Observation(face, face, rotation.IDENTITY, logit, 4, variant, crop, square)]

    def detect(self, image, tile, threshold=None):
        width, height = tile.shape
        self._spend(self._tile_ms(tile))
        found = [
            (face, self._score())
            for face in self.faces.values()
            if 0.87 <= face.side / tile.scale / self.coverage.smallest <= 2.63
            and 10 <= face.x / tile.scale - tile.left <= width - 10
            and 10 <= face.y / tile.scale - tile.top <= height - 10
        ]
        if not self._rough:
            return found
        if self._random.random() < width * height / 100_000:
            found.append((Square(*tile.centre, 20 * tile.scale), 0.6))
        return [
            (self._jittered(x, 0.08), score * self._random.uniform(0.7, 1)) for x, score in found
        ]

    def _jittered(self, square, share):
        return square.moved(*(self._random.gauss(0, share) for _ in range(3)))

    def run(self, frames, budget_ms=np.inf):
        """For each frame: its milliseconds, and each reported id's square and resolution."""
        log = []
        for _ in range(frames):
            self.now += PERIOD
            self.free += PERIOD * (not self.rival)
            start = self._woke = self.now
            tracks = self.pipeline.process(
                Moment(IMAGE, self.frame * PERIOD, PERIOD), start, budget_ms / 1000
            )
            self._spend(0.02 * (len(tracks) + 1))
            spent = (self.rig.scheduler.finish() - start) * 1000
            log.append(
                (
                    spent,
                    {track.id: (track.head, track.latest.variant.resolution) for track in tracks},
                )
            )
            self.frame += 1
        return log


def grid(count, side=72.0):
    return {1 + i: Square(100 + 180 * (i % 7), 100 + 170 * (i // 7), side) for i in range(count)}


class Replay(Device):
    """Real costs, boxes and confidences, from `tests/traces`, played forward and back."""

    def __init__(self, name):
        trace = json.loads((ROOT / "tests" / "traces" / f"{name}.json").read_text())
        self._frames = trace["heads"] + trace["heads"][-2:0:-1]
        self._costs = {
            Variant(self.name, side, error, cost): cost
            for _, side, error, cost in trace["variants"]
        }
        self._tiles = {(width, height): cost for width, height, cost in trace["tiles"]}
        self._extra_sample, self._logits = trace["extra_sample"], {}
        self._scores, self._extras, self._warm = cycle(trace["scores"]), None, set()
        self.coverage = replace(HEAD_COVERAGE, tile_shapes=tuple(self._tiles))
        self.heads, self.best = len(self._frames[0]), max(self._costs, key=self._costs.get)
        super().__init__(ladder=list(self._costs))
        self._extras = {kind: cycle(each) for kind, each in trace["steps"].items()}

    def _luck(self):
        return 1.0

    def _in_flight(self, kind, cost):
        """What the next such step took beyond its cost when it was recorded."""
        if not self._extras:
            return cost
        name = kind if kind in self._warm and kind in self._extras else f"first {kind}"
        self._warm.add(kind)
        factor, extra = next(self._extras[name])
        return max(cost * factor + extra, cost / 2)

    def _inference_ms(self, variant):
        return self._in_flight("inference", self._costs[variant])

    def _tile_ms(self, tile):
        extra = (samples_per_side(tile.scale) ** 2 - 1) * tile.shape[0] * tile.shape[1]
        return self._in_flight("tile", self._tiles[tile.shape] + extra * self._extra_sample)

    def _logit(self, name):
        return self._logits.get(name, -9)

    def _score(self):
        return next(self._scores)

    def run(self, frames, budget_ms=np.inf):
        log = []
        for _ in range(frames):
            self._warm.clear()
            rows = self._frames[self.frame % len(self._frames)]
            self.faces = {int(name): Square(*square) for name, *square, _ in rows}
            self._logits = {int(name): logit for name, *_, logit in rows}
            log += super().run(1, budget_ms)
        return log
