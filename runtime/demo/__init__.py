"""The built-in clip, in which the camera circles a rendered runner and pulls away."""

import json
import math
from importlib import resources
from pathlib import Path

from cbof.runtime.files import atomic_path
from cbof.runtime.results import Result

# Its credits, and the command that made it, are in the file of true yaws.
CLIP = Path(str(resources.files("cbof.runtime.demo") / "orbit.mp4"))


def true_yaws() -> list[float]:
    """For each frame."""
    yaws: list[float] = json.loads(CLIP.with_suffix(".json").read_bytes())["yaws"]
    return yaws


def tightness(time: float) -> float:
    """The budget's schedule: 0 is ample, and 1 is the least that will do."""
    return min(max((time - 2.0) / 6.0, 0.0), 1.0)


class Plot:
    """A sink that draws yaw, latency and resolution against time when it is closed."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self._path, self._overwrite, self._yaws = path, overwrite, true_yaws()
        self._rows: list[tuple[float, ...]] = []

    def write(self, result: Result) -> None:
        true, pose = self._yaws[result.frame], (math.nan,) * 4
        for face in result.faces[:1]:
            near = true + (face.yaw - true + 180) % 360 - 180  # so that ±180 draws no spike
            pose = near, face.uncertainty, face.resolution, face.head_box[3] - face.head_box[1]
        budget = result.budget_ms or math.nan
        self._rows.append((result.time, result.latency_ms, budget, true, *pose))

    def close(self) -> None:
        if not self._rows:
            return
        import numpy as np
        from matplotlib.figure import Figure  # slow to import

        time, latency, budget, true, yaw, doubt, resolution, height = np.array(self._rows).T
        wraps = np.abs(np.diff(true, append=true[-1])) > 180
        true[wraps] = yaw[wraps] = np.nan
        figure = Figure(figsize=(9, 7.5), layout="constrained")
        angles, times, sizes = figure.subplots(3, sharex=True, height_ratios=[4, 2.5, 2])
        angles.plot(time, yaw, label="our yaw")
        angles.fill_between(time, yaw - doubt, yaw + doubt, alpha=0.25, label="its uncertainty")
        angles.plot(time, true, "k:", label="the true yaw")
        angles.set(ylabel="degrees", yticks=range(-180, 181, 90))
        times.plot(time, latency, ".", markersize=4, label="latency")
        times.plot(time, budget, "k", label="budget")
        times.set(ylabel="ms", ylim=(0, None))
        sizes.step(time, resolution, where="mid", label="the network's resolution")
        sizes.plot(time, height, "k", label="the head's height")
        sizes.set(ylabel="px", xlabel="seconds", ylim=(0, None))
        for axes in (angles, times, sizes):
            axes.legend(ncols=3, loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
        with atomic_path(self._path, not self._overwrite) as draft:
            figure.savefig(draft, dpi=100)
