"""Between a sensor's own picture and the upright one."""

from dataclasses import dataclass

import cv2

from cbof.runtime.errors import CbofError
from cbof.runtime.images import Image

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


@dataclass(frozen=True)
class Mounting:
    """How to put a camera's picture right: turn it clockwise, then mirror it."""

    rotate: int = 0
    mirror: bool = False

    def __post_init__(self) -> None:
        if self.rotate % 90:
            raise CbofError(f"rotate is 0, 90, 180 or 270 degrees clockwise, not {self.rotate}")

    def upright(self, image: Image) -> Image:
        if self.rotate % 360:
            image = cv2.rotate(image, _TURNS[self.rotate % 360])
        return cv2.flip(image, 1) if self.mirror else image

    def from_sensor(self, right: float, down: float) -> tuple[float, float]:
        """A direction in the sensor's picture, as it is in the upright one."""
        for _ in range(self.rotate // 90 % 4):
            right, down = -down, right
        return -right if self.mirror else right, down

    def to_sensor(self, right: float, down: float) -> tuple[float, float]:
        right = -right if self.mirror else right
        for _ in range(self.rotate // 90 % 4):
            right, down = down, -right
        return right, down
