"""A recording: every frame, in order."""

from collections.abc import Iterator

from cbof.runtime.errors import CbofError
from cbof.runtime.geometry.mounting import Mounting
from cbof.runtime.sources.capture import Address, Capture
from cbof.runtime.sources.frame import Frame, Sensor, Source


class Video(Source):
    def __init__(self, address: Address, capture: Capture, mounting: Mounting) -> None:
        self._name, self._capture, self._mounting = address.name, capture, mounting
        self.fps, self.length = capture.fps, capture.length
        self.files = (address.file,) if address.file else ()

    def __iter__(self) -> Iterator[Frame]:
        capture, name = self._capture, self._name
        count, period, time, origin = 0, 1 / self.fps, 0.0, 0.0
        while (image := capture.read()) is not None:
            if count:
                time = capture.stamp - origin if capture.stamp - origin > time else time + period
            else:
                origin = capture.stamp
            yield Frame(
                self._mounting.upright(image), count, time, period, sensor=Sensor(self._mounting)
            )
            count += 1
        if count == 0:
            raise CbofError(f"source {name} is cut off or damaged: no frame can be decoded")
        if capture.cut_off:
            raise CbofError(f"source {name} is cut off after {count} frames")
        if capture.skipped:
            raise CbofError(
                f"source {name} is damaged: {capture.skipped} frame(s) cannot be decoded"
            )

    def close(self) -> None:
        self._capture.release()
