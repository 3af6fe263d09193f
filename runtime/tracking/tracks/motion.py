"""Where a body or a head is: a Kalman filter, with the camera's motion as its input."""

import math

from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.camera import Point
from cbof.runtime.tracking.camera_motion import Warp
from cbof.runtime.tracking.parameters import Parameters

_MOST_VARIANCE = 64.0  # square sides; by then they could be anywhere
_TAIL = 3.0  # Student's degrees of freedom: athletes and drones both jerk
_MOST_ACCELERATION = 3.5  # sides a second, in one second
_HELD_COST = 0.7  # log-odds against a camera that follows them exactly
_MOST_SIZE_COST = 3.0  # a zoom may come unannounced


class Motion:
    """Velocity is in pixels a second over the ground. Both axes share one covariance, in sides."""

    __slots__ = (
        "_is_new",
        "_last",
        "_pp",
        "_pv",
        "_sides",
        "_vv",
        "held",
        "side",
        "unseen",
        "vx",
        "vy",
        "x",
        "y",
    )

    def __init__(self, square: Square, sides: float, p: Parameters, like: "Motion | None") -> None:
        """`sides` is how many of this square's make one of `Parameters`."""
        (self.x, self.y, self.side), self._sides, self.unseen = square, sides, 0.0
        self.vx: float = like.vx if like else 0.0
        self.vy: float = like.vy if like else 0.0
        self._pp, self._pv, self._is_new = p.box_noise**2, 0.0, like is None
        self._last = square.x, square.y
        self.held: Point | None = None  # where they are if the camera has been kept on them
        self._vv: float = like._vv if like else p.first_speed**2

    @property
    def square(self) -> Square:
        return Square(self.x, self.y, self.side)

    @property
    def reach(self) -> float:
        """In pixels: two standard deviations."""
        return 2 * math.sqrt(self._pp) * self.side * self._sides

    def region(self) -> tuple[Square, float]:
        """A square and a reach that take in both places where they may be."""
        x, y = self.held or (self.x, self.y)
        apart = math.hypot(x - self.x, y - self.y) / 2
        return Square((x + self.x) / 2, (y + self.y) / 2, self.side), self.reach + apart

    def predict(self, seconds: float, warp: Warp, p: Parameters, filmed: bool = False) -> None:
        """Velocity fades to rest or, if the camera is kept on them, to the camera's own."""
        (x, y), unit = warp(self.x, self.y), self.side * self._sides
        pan = [(a * warp.zoom - b) / (seconds or math.inf) for a, b in ((self.x, x), (self.y, y))]
        if self._is_new and seconds:  # they may be standing, or the camera may be following them
            self._vv, self._is_new = self._vv + (pan[0] ** 2 + pan[1] ** 2) / unit**2 / 2, False
        kept = math.exp(-seconds / p.coasting_seconds)
        speed = math.hypot(self.vx, self.vy) / unit
        change = min(p.acceleration + speed, _MOST_ACCELERATION)  # the fast also turn fast
        ahead, noise = p.coasting_seconds * (1 - kept), change**2 * seconds
        rest_x, rest_y = pan if filmed and warp.zoom == 1 else (0.0, 0.0)
        vx, vy = self.vx * warp.zoom - rest_x, self.vy * warp.zoom - rest_y
        self.x, self.y = x + ahead * vx + seconds * rest_x, y + ahead * vy + seconds * rest_y
        self.vx, self.vy = rest_x + kept * vx, rest_y + kept * vy
        self.held = self._last if filmed and warp.zoom == 1 else None
        self.side, self.unseen = self.side * warp.zoom, self.unseen + seconds
        jolt = p.camera_doubt * warp.change / (self.side * self._sides)
        self._pp += ahead * (2 * self._pv + ahead * self._vv) + noise * ahead**2 / 3 + jolt**2
        self._pv = kept * (self._pv + ahead * self._vv) + noise * ahead / 2
        self._vv = min(kept**2 * self._vv + noise, max(p.first_speed**2, self._vv))
        self._pv = min(self._pv, math.sqrt(self._pp * self._vv))  # or it is no covariance
        if self._pp > _MOST_VARIANCE:
            self._pp, self._pv = _MOST_VARIANCE, 0.0

    def cost(self, square: Square, p: Parameters) -> float:
        """The log-odds that it is a newcomer, and not this one."""
        variance, unit = self._pp + p.box_noise**2, self.side * self._sides
        miss = math.dist(square[:2], (self.x, self.y)) ** 2 / (variance * unit**2)
        still = (
            math.dist(square[:2], self.held) ** 2 / (variance * unit**2) if self.held else math.inf
        )
        growth = math.log(square.side / self.side) ** 2 / (p.size_noise**2 * (1 + 3 * self.unseen))
        place = min(_surprise(miss), _surprise(still) + _HELD_COST)
        size = min(_surprise(growth), _MOST_SIZE_COST)
        return place + math.log(math.tau * variance * p.newcomers) + size

    def update(
        self, square: Square, p: Parameters, trust: float = 1.0, weight: float = 1.0
    ) -> None:
        """`trust` is in its size: 1 for a body's usual reading. `weight` is for the velocity."""
        right, down, unit = square.x - self.x, square.y - self.y, self.side * self._sides
        variance = self._pp + p.box_noise**2
        # The tails again: a miss far past the covariance was a jolt, which says little of speed.
        jolt = max((right**2 + down**2) / unit**2 / 4 - variance, 0.0)
        gain, push = (self._pp + jolt) / (variance + jolt), self._pv / (variance + jolt)
        self.x, self.y = self.x + gain * right, self.y + gain * down
        self.vx, self.vy = self.vx + weight * push * right, self.vy + weight * push * down
        self._vv -= push * self._pv
        self._pp, self._pv = (1 - gain) * (self._pp + jolt), (1 - gain) * self._pv
        self.side += (1 - math.exp(-trust * self.unseen / p.size_seconds)) * (
            square.side - self.side
        )
        self.unseen, self._last = 0.0, (self.x, self.y)


def _surprise(squared_deviations: float) -> float:
    return (_TAIL / 2 + 1) * math.log1p(squared_deviations / _TAIL)
