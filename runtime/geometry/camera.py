"""From the line of sight, which is all that a crop shows, to the camera's own frame."""

import math
from dataclasses import dataclass

from cbof.runtime.errors import CbofError
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.rotation import AngleOrder, Quaternion


@dataclass(frozen=True, slots=True)
class CameraView:
    """A face's pose to the optical axis, and its bearing from it, in degrees."""

    yaw: float
    pitch: float
    roll: float
    quaternion: Quaternion
    azimuth: float  # positive to the right
    elevation: float  # positive up


def line_of_sight(x: float, y: float, z: float) -> Quaternion:
    """The shortest turn from the optical axis to a point."""
    return rotation.normalised(-y, x, 0.0, z + math.hypot(x, y, z))


class Lens:
    """A pinhole camera whose horizontal field of view is `fov` degrees."""

    def __init__(self, fov: float) -> None:
        if not 0 < fov < 180:
            raise CbofError(f"the field of view is degrees between 0 and 180, not {fov:g}")
        self._focal_widths = 0.5 / math.tan(math.radians(fov) / 2)

    def view(
        self, face: Square, pose: Quaternion, width: int, height: int, order: AngleOrder
    ) -> CameraView:
        x, y, z = face.x - width / 2, face.y - height / 2, self._focal_widths * width
        turned = rotation.normalised(*rotation.multiply(line_of_sight(x, y, z), pose))
        azimuth, elevation = math.atan2(x, z), math.atan2(-y, math.hypot(x, z))
        return CameraView(
            *rotation.to_angles(turned, order),
            turned,
            math.degrees(azimuth),
            math.degrees(elevation),
        )
