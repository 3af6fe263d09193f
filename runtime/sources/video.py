"""A recording: every frame, in order."""

from collections.abc import Iterator

import cv2

from cbof.runtime.errors import CbofError
from cbof.runtime.images import Image
from cbof.runtime.sources.capture import Address, stated_fps
from cbof.runtime.sources.container import is_cut_off
from cbof.runtime.sources.frame import Frame, Mounting, Source

_MOST_BAD_FRAMES = 300  # in a row; OpenCV reports one as it does the end
_TEXT_AS_VIDEO = {cv2.VideoWriter.fourcc(*name) for name in ("ansi", "bint", "xbin")}


class Video(Source):
    def __init__(self, address: Address, capture: cv2.VideoCapture, mounting: Mounting) -> None:
        if capture.get(cv2.CAP_PROP_FOURCC) in _TEXT_AS_VIDEO:  # FFmpeg will film a text file
            raise CbofError(f"source {address.name} is text, not a video or photo")
        self._address, self._capture, self._mounting = address, capture, mounting
        self.fps = stated_fps(capture)
        self.length = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0) or None
        self.files = (address.file,) if address.file else ()
        self._skipped = 0

    def __iter__(self) -> Iterator[Frame]:
        count, period, time, origin = 0, 1 / self.fps, 0.0, 0.0
        while (image := self._read(count)) is not None:
            stamp = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if count == 0:
                origin = stamp
            else:
                time = stamp - origin if stamp - origin > time else time + period
            yield Frame(self._mounting.upright(image), count, time, period)
            count += 1
        name, file = self._address.name, self._address.file
        if count == 0:
            raise CbofError(f"source {name} is cut off or damaged: no frame can be decoded")
        if file and is_cut_off(file):
            raise CbofError(f"source {name} is cut off after {count} frames")
        if self._skipped:
            raise CbofError(f"source {name} is damaged: {self._skipped} frame(s) cannot be decoded")
        # A download cannot be inspected, so only its stated length shows that it broke off.
        if not file and self.length and time + 1 < 0.9 * self.length * period:
            raise CbofError(f"source {name} is cut off after {count} of {self.length} frames")

    def _read(self, count: int) -> Image | None:
        may_follow = (self.length or 0) - count - self._skipped if self._address.file else 0
        for failures in range(min(max(may_follow, 1), _MOST_BAD_FRAMES)):
            decoded, image = self._capture.read()
            if decoded:
                self._skipped += failures
                return image
        return None

    def close(self) -> None:
        self._capture.release()
