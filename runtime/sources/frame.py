"""What every source gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2

from cbof.runtime.errors import CbofError
from cbof.runtime.images import Image

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


@dataclass(frozen=True, slots=True)
class Frame:
    image: Image
    index: int
    time: float  # seconds from the first frame
    period: float  # the usual seconds between frames
    independent: bool = False  # a photo, unrelated to its neighbours
    file: str | None = None
    decoded_at: float | None = None  # live only, on `time.perf_counter`'s clock
    dropped: int | None = None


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


class Source(ABC):
    """Frames, as an iterable and a context manager."""

    live = False
    fps = 30.0
    length: int | None = None
    files: tuple[Path, ...] = ()  # what must not be written over

    @abstractmethod
    def __iter__(self) -> Iterator[Frame]: ...

    def close(self) -> None:  # noqa: B027
        """Let go of the device or file."""

    def __enter__(self) -> "Source":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
