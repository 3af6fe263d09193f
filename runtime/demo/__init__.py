"""The built-in scene: a virtual camera flies over the portrait that matplotlib ships."""

import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import matplotlib

from cbof.runtime.crop import resample
from cbof.runtime.files import atomic_path
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Image, read_photo, to_colour
from cbof.runtime.results import Result
from cbof.runtime.sources.frame import Frame, Source

_PORTRAIT = "sample_data/grace_hopper.jpg"  # a US Navy photograph, in the public domain
PORTRAIT_FACE = Square(266.0, 247.0, 186.0)
_SIZE = (640, 360)
_FRAMES = 300


@cache
def portrait() -> Image:
    return read_photo(Path(matplotlib.get_data_path(), _PORTRAIT))


def banking(time: float) -> float:
    """How far the picture is turned clockwise, in degrees."""
    return 22 * math.sin(2 * math.pi * time / 5)


class Flight(Source):
    """Ten seconds: in from afar, drifting and banking, and out again."""

    length = _FRAMES

    def __iter__(self) -> Iterator[Frame]:
        for index in range(_FRAMES):
            time = index / self.fps
            side = 26 + 130 * math.sin(math.pi * index / _FRAMES) ** 1.5
            step = PORTRAIT_FACE.side / side
            x = PORTRAIT_FACE.x + 150 * step * math.sin(0.9 * time)
            y = PORTRAIT_FACE.y + step * (20 + 40 * math.sin(1.3 * time))
            image = resample(portrait(), (x, y), step, _SIZE, banking(time), convert=to_colour)
            yield Frame(image, index, time, 1 / self.fps)


def tightness(time: float) -> float:
    """The budget's schedule: 0 is ample, and 1 is the least that will do."""
    return min(max(min(time - 2.0, 7.5 - time) / 2.0, 0.0), 1.0)


class Plot:
    """A sink that draws angles, latency and resolution against time when it is closed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._rows: list[tuple[float, ...]] = []

    def write(self, result: Result) -> None:
        face = result.faces[0] if result.faces else None
        pose = (face.yaw, face.pitch, face.roll, face.resolution) if face else (math.nan,) * 4
        self._rows.append((result.time, result.latency_ms, result.budget_ms or math.nan, *pose))

    def close(self) -> None:
        if not self._rows:
            return
        from matplotlib.figure import Figure  # slow to import, and not needed for the portrait

        time, latency, budget, yaw, pitch, roll, resolution = zip(*self._rows, strict=True)
        figure = Figure(figsize=(9, 7), layout="constrained")
        angles, times, sizes = figure.subplots(3, sharex=True, height_ratios=[3, 3, 1.5])
        for name, values in (("yaw", yaw), ("pitch", pitch), ("roll", roll)):
            angles.plot(time, values, label=name)
        angles.plot(time, [banking(t) for t in time], "k:", label="the camera's true bank")
        angles.set_ylabel("degrees")
        times.plot(time, latency, ".", markersize=4, label="latency")
        times.plot(time, budget, "k", label="budget")
        times.set(ylabel="ms", ylim=(0, None))
        sizes.step(time, resolution, where="mid")
        sizes.set(ylabel="resolution, px", xlabel="seconds")
        sizes.set_yticks(sorted({side for side in resolution if not math.isnan(side)}))
        angles.legend(ncols=4, loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
        times.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
        with atomic_path(self._path) as draft:
            figure.savefig(draft, dpi=100)
