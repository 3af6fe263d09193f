"""From the camera's frame to the compass.

The world's axes here are east, down and north, which are those of a level camera that looks north.
"""

import math
from collections.abc import Sequence

from cbof.runtime.errors import CbofError
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.rotation import Quaternion


def from_attitude(attitude: Sequence[float]) -> Quaternion:
    """From roll, pitch and yaw in degrees, as an autopilot gives them: north, east, down."""
    try:
        roll, pitch, yaw = map(float, attitude)
    except (TypeError, ValueError):
        roll = pitch = yaw = math.nan
    if not math.isfinite(roll + pitch + yaw):
        raise CbofError(f"an attitude is roll, pitch and yaw in degrees, not {attitude!r}")
    # A camera looks along +z, and a nose points along -z, so their pitches have opposite signs.
    return rotation.from_angles(yaw, -pitch, roll, "yaw-first")


def from_ned(w: float, north: float, east: float, down: float) -> Quaternion:
    return rotation.normalised(east, down, north, w)


def heading(camera: Quaternion, head: Quaternion = (0.0, 1.0, 0.0, 0.0)) -> float:
    """The nose's compass direction, given its pose in the camera's frame; or else the camera's."""
    east, _, north = rotation.apply(rotation.multiply(camera, head), (0.0, 0.0, -1.0))
    return (math.degrees(math.atan2(east, north)) + 360) % 360
