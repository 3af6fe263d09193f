"""The drawn video."""

import logging
import shutil
from contextlib import ExitStack
from pathlib import Path

import cv2

from cbof.runtime.errors import CbofError
from cbof.runtime.files import atomic_path
from cbof.runtime.images import Image
from cbof.runtime.results import Result
from cbof.runtime.sinks.background import Background
from cbof.runtime.sinks.drawing import drawn, fitted
from cbof.runtime.sources.capture import opencv_name, silence_opencv
from cbof.runtime.sources.container import is_cut_off

_log = logging.getLogger("cbof")

_CODECS = {".mp4": "mp4v", ".m4v": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
_LONGEST_SIDE = 4096
_RESERVE = 4 * 2**20  # bytes kept free, with some more for each frame, to end the file properly


class VideoWriter:
    """Encodes on its own thread, and gives the file its name only once it is complete.

    A `live` run drops frames that the encoder has no time for. A recording keeps them all.
    """

    def __init__(self, path: Path, fps: float, live: bool = False, overwrite: bool = False) -> None:
        if path.suffix.lower() not in _CODECS:
            raise CbofError(f"video {path} must end in one of: {', '.join(_CODECS)}")
        self._path, self._fps, self._overwrite = path, fps, overwrite
        self._writer: cv2.VideoWriter | None = None
        self._pending = ExitStack()
        self._frames = 0
        self._background = Background(f"video {path}", self._encode, depth=4, lossy=live)

    def write(self, result: Result) -> None:
        # Drawn here, between frames: on the other thread it would take the interpreter's lock
        # from the pose loop.
        self._background.put(drawn(result))

    def _encode(self, image: Image) -> None:
        writer = self._writer = self._writer or self._open(image)
        if not writer.isOpened():
            raise CbofError(f"cannot write video {self._path}")
        if shutil.disk_usage(self._draft.parent).free < _RESERVE + 16 * self._frames:
            raise CbofError(
                f"the disk is full: video {self._path} ends after {self._frames} frames"
            )
        writer.write(fitted(image, *self._size))
        self._frames += 1

    def _open(self, image: Image) -> cv2.VideoWriter:
        silence_opencv()
        height, width = image.shape[:2]
        scale = min(_LONGEST_SIDE / max(width, height), 1.0)
        # The codecs want even sides.
        self._size = (
            (round(width * scale) + 1) // 2 * 2 or 2,
            (round(height * scale) + 1) // 2 * 2 or 2,
        )
        self._draft = self._pending.enter_context(atomic_path(self._path, not self._overwrite))
        codec = cv2.VideoWriter.fourcc(*_CODECS[self._path.suffix.lower()])
        name = opencv_name(self._draft)
        return cv2.VideoWriter(name, cv2.CAP_FFMPEG, codec, round(self._fps, 2), self._size)

    def close(self) -> None:
        try:
            self._background.close()
        finally:
            with self._pending:
                self._finish()
        if self._background.dropped:
            _log.warning("The encoder had no time for %d frames", self._background.dropped)

    def _finish(self) -> None:
        if self._background.busy:
            raise CbofError(f"video {self._path} was given up: its disk stopped answering")
        if self._writer is None:
            return
        self._writer.release()
        # OpenCV does not report a failed write, so look at what arrived.
        written = cv2.VideoCapture(opencv_name(self._draft), cv2.CAP_FFMPEG)
        if (
            not written.isOpened()
            or written.get(cv2.CAP_PROP_FRAME_COUNT) < max(self._frames - 1, 1)
            or is_cut_off(self._draft)
        ):
            raise CbofError(
                f"cannot write video {self._path}: the disk is full, read-only or failing"
            )
