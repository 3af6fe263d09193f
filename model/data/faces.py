"""What the readers return."""

from dataclasses import dataclass
from pathlib import Path

from cbof.runtime.boxes import Square
from cbof.runtime.rotation import Vector


@dataclass(frozen=True)
class PosedFace:
    photo: Path
    angles: Vector  # yaw, pitch and roll in degrees
    square: Square | None = None  # None: the photo is a crop, √2 times the face's side
    split: str = ""

    def square_in(self, height: int, width: int) -> Square:
        return self.square or Square(width / 2, height / 2, max(height, width) / 2**0.5)


@dataclass(frozen=True)
class Scene:
    """A photo with every face in it marked."""

    photo: Path
    squares: tuple[Square, ...]
    clear: tuple[bool, ...]  # false for a face too hidden or indistinct to learn from
