"""The real policy and tracker, on a simulated clock, device and scene."""

from random import Random

import numpy as np

from cbof.runtime.crop import samples_per_side
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.inference.estimator import Sighting
from cbof.runtime.inference.metadata import Rung
from cbof.runtime.scheduling.costs import measure_costs
from cbof.runtime.tracking.pipeline import Follower

LADDER = (Rung(32, 4.8), Rung(48, 4.2), Rung(64, 4.0))
LOOK_MS = {32: 0.15, 48: 0.27, 64: 0.42, 96: 0.9}
IMAGE = np.zeros((720, 1280), np.uint8)
PERIOD = 1 / 30


class Device:
    """Stands in for both networks. `faces` maps names to squares, later ones in front."""

    def __init__(self, faces=(), ladder=LADDER, noise=0.04, max_faces=100):
        self.ladder, self.faces = ladder, dict(faces)
        self.now, self.slowdown, self.frame = 0.0, 1.0, 0
        self.rival = None  # the milliseconds that the scheduler gives us, and then a rival
        self.stall = 0.0  # milliseconds that the next step loses to another process
        self._noise, self._random = noise, Random(0)
        costs = measure_costs(self, self, self.clock)
        self.follower = Follower(self, self, ladder, costs, self.clock, max_faces, True)
        self.follower.prepare(1280, 720)

    def clock(self):
        return self.now

    def _spend(self, milliseconds):
        self.now += (
            milliseconds / 1000 * self.slowdown * self._random.lognormvariate(0, self._noise)
        )
        self.now, self.stall = self.now + self.stall / 1000, 0.0
        if self.rival and self.now - self._woke > self.rival[0] / 1000:
            self.now = self._woke = self.now + self.rival[1] / 1000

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

    def look(self, image, squares, resolution):
        self._spend(LOOK_MS[resolution])
        (square,) = squares
        near = [(square.overlap(face), name, face) for name, face in self.faces.items()]
        near = [entry for entry in near if entry[0] > 0.25]
        near = [entry for entry in near if len(near) == 1 or entry[1:] in self._visible()]
        _, name, face = max(near, default=(0, None, square))
        crop = np.random.default_rng(name or 0).integers(0, 255, (8, 8), np.uint8)
        return [Sighting(face, rotation.IDENTITY, float(name is not None), resolution, crop)]

    def detect(self, image, tile):
        width, height = tile.shape
        self._spend(0.04 + width * height * (2.5e-5 + 3e-6 * samples_per_side(tile.step) ** 2))
        return [
            (face, 0.9)
            for face in self.faces.values()
            if 14 <= face.side / tile.step <= 42
            and 10 <= face.x / tile.step - tile.left <= width - 10
            and 10 <= face.y / tile.step - tile.top <= height - 10
        ]

    def run(self, frames, budget_ms=np.inf):
        """For each frame: its milliseconds, and each reported id's square and resolution."""
        log = []
        for _ in range(frames):
            start = self._woke = self.now
            tracks = self.follower.step(IMAGE, self.frame * PERIOD, PERIOD, start, budget_ms / 1000)
            self._spend(0.02 * (len(tracks) + 1))
            spent = (self.follower.finish() - start) * 1000
            log.append((spent, {track.id: (track.square, track.resolution) for track in tracks}))
            self.frame += 1
        return log


def grid(count, side=72.0):
    return {1 + i: Square(100 + 180 * (i % 7), 100 + 170 * (i // 7), side) for i in range(count)}
