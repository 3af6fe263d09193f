"""Three clips from a raised camera, in which people walk away from it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cbof.benchmarks.papers.report import table
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.results import Face, Result
from cbof.runtime.tracking.tracker import HeadTracker

# Model-labelled from the pictures: for each pass, "frame x y" along the head's path while it is
# in full view.
_PASSES = {
    "from-behind": (
        "66 370 190, 69 413 140, 72 446 98, 78 462 60, 181 480 55, 187 610 68, 190 690 76",
        "233 360 170, 236 419 100, 242 435 45, 248 473 32, 434 480 33, 437 566 48, 440 670 44",
        "508 354 190, 511 400 122, 514 420 70, 520 468 38, 678 484 25, 684 522 44, 690 680 48",
        "750 300 234, 753 337 170, 759 392 98, 765 430 60, 843 440 70, 849 484 66, 861 718 82",
        "927 424 245, 930 452 185, 936 468 98, 945 468 50, 1179 484 46, 1185 593 60, 1188 642 60",
        "1240 360 223, 1249 435 76, 1255 473 33, 1338 452 28, 1344 544 35, 1350 690 35",
    ),
    "helmet": ("0 288 168, 10 210 126, 20 174 102, 30 146 84, 40 132 73, 55 113 67, 70 113 66",),
    "aisle": (
        "0 290 80, 24 291 80, 33 298 78, 40 307 77, 48 311 76, 57 301 74, 66 288 72",
        "0 386 103, 12 363 96, 28 367 97, 40 362 97, 48 363 98, 66 365 95",
        "24 398 198, 28 386 186, 33 388 168, 40 372 150, 48 341 132, 57 342 126, 66 324 126",
    ),
}
_NEAR = 0.07  # of the frame's width


class Pass(NamedTuple):
    frames: int
    faces: list[Face]  # one for each frame in which it had a pose

    @property
    def ids(self) -> set[int]:
        return {face.id for face in self.faces}


def follow(tracker: HeadTracker, videos: Path, clip: str) -> tuple[list[Pass], set[int]]:
    """Each pass, and the ids that belong to none."""
    results = []
    for result in tracker.stream(videos / f"{clip}.mp4"):
        near, result.image = _NEAR * result.image.shape[1], result.image[:0].copy()
        results.append(result)
    passes = [_along(results, path, near) for path in _PASSES[clip]]
    ids = {face.id for result in results for face in result.faces}
    return passes, ids.difference(*(x.ids for x in passes))


def report(tracker: HeadTracker, videos: Path) -> str:
    rows = []
    for clip in _PASSES:
        passes, strays = follow(tracker, videos, clip)
        for number, x in enumerate(passes, 1):
            yaws = np.array([face.yaw for face in x.faces] or [np.nan])
            mean = np.angle(np.exp(1j * np.radians(yaws)).sum(), deg=True)
            shares = (
                f"{share:.0%}" for share in (len(x.faces) / x.frames, np.mean(abs(yaws) > 80))
            )
            rows.append([f"{clip} {number}", x.frames, *shares, f"{mean:.0f}°", len(x.ids)])
        rows.append([f"{clip}: nobody", "", "", "", "", len(strays)])
    header = ["Pass", "Frames", "With a pose", "Of those, facing away", "Mean yaw", "Ids"]
    return table("The clips", header, rows)


def _along(results: Sequence[Result], path: str, near: float) -> Pass:
    frames, across, down = np.array([step.split() for step in path.split(",")], int).T
    faces = []
    for result in results[frames[0] : frames[-1] + 1]:
        place = [np.interp(result.frame, frames, column) for column in (across, down)]
        gaps = [np.hypot(*np.subtract(Square.around(x.head_box)[:2], place)) for x in result.faces]
        if min(gaps, default=near) < near:
            faces.append(result.faces[int(np.argmin(gaps))])
    return Pass(int(frames[-1] - frames[0] + 1), faces)
