"""Steady rotations that do not lag a turn."""

import math

from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.rotation import Quaternion

_CALMEST_GAIN = 0.22
_DRIFT_GAIN = 0.45
_NOISE_GAIN = 0.08
_LARGEST_SWITCH = 8.0  # degrees; more than this at a change of resolution is a real turn
_SWITCH_FADE = 0.92


class RotationFilter:
    """A constant-velocity filter whose gain rises when its errors stop looking like noise.

    The velocity takes away the lag of a steady turn, and the gain that of a sudden one.
    """

    def __init__(self, first: Quaternion, resolution: int) -> None:
        self._pose, self._resolution = first, resolution
        self._velocity = self._drift = self._error = self._offset = (0.0, 0.0, 0.0)
        self._noise = 0.5  # degrees

    def update(self, measured: Quaternion, resolution: int, frames: float = 1.0) -> Quaternion:
        """Take in a rotation measured `frames` frames after the last one."""
        vx, vy, vz = self._velocity
        predicted = rotation.multiply(
            rotation.from_vector(vx * frames, vy * frames, vz * frames), self._pose
        )
        x, y, z = rotation.to_vector(rotation.multiply(measured, rotation.inverse(predicted)))
        if resolution != self._resolution:
            # Each resolution has its own small bias: let the difference in over a second or so.
            share = min(_LARGEST_SWITCH / (math.hypot(x, y, z) + 1e-9), 1.0)
            self._resolution, self._offset = resolution, (x * share, y * share, z * share)
        ox, oy, oz = self._offset
        self._offset = (ox * _SWITCH_FADE, oy * _SWITCH_FADE, oz * _SWITCH_FADE)
        x, y, z = x - ox, y - oy, z - oz

        dx, dy, dz = self._drift
        self._drift = (
            dx + _DRIFT_GAIN * (x - dx),
            dy + _DRIFT_GAIN * (y - dy),
            dz + _DRIFT_GAIN * (z - dz),
        )
        surprise = (math.hypot(*self._drift) / self._noise) ** 4
        gain = _CALMEST_GAIN + (1 - _CALMEST_GAIN) * surprise / (surprise + 6)
        change = min(math.dist((x, y, z), self._error) / math.sqrt(2), 2 * self._noise)
        self._noise = max(self._noise + _NOISE_GAIN * (change - self._noise), 0.1)
        self._error = (x, y, z)

        push = 0.7 * gain * gain / (2 - gain) / max(frames, 1.0)
        self._velocity = (vx + push * x, vy + push * y, vz + push * z)
        moved = rotation.multiply(rotation.from_vector(gain * x, gain * y, gain * z), predicted)
        self._pose = rotation.normalised(*moved)
        return self._pose
