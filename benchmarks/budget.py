"""Does the budget hold? Beside an oracle, and a rival process."""

import logging
import math
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import pairwise, product
from pathlib import Path
from statistics import mean, median
from typing import Annotated, Any
from unittest.mock import patch

import cv2
import typer

from cbof.benchmarks.support.oracle import least_error
from cbof.benchmarks.support.scenes import crowd, scene
from cbof.benchmarks.support.timing import hardware
from cbof.runtime.geometry import rotation
from cbof.runtime.images import Image
from cbof.runtime.inference.detector import CellDetector
from cbof.runtime.inference.estimator import PoseEstimator
from cbof.runtime.results import Result
from cbof.runtime.scheduling.ladder import Ladder, Variant
from cbof.runtime.scheduling.planner import SEARCH_FLOOR
from cbof.runtime.sources import open_source
from cbof.runtime.tracking.tracker import HeadTracker

_SETTLING = 60  # frames, before the faces are counted
_MODEL = "pose"
_SHARES = {"Half": 0.5, "¾": 0.75, "1½": 1.5}  # of what the tracker spends unhindered


class Footage:
    """Decoded beforehand, and played forward and back for as long as needed."""

    def __init__(self, name: str, frames: list[Image], fps: float) -> None:
        self.name, self.fps, self._frames = name, fps, frames + frames[-2:0:-1]

    def play(
        self, tracker: HeadTracker, count: int, start: int = 0, paced: bool = False
    ) -> list[Result]:
        results, began = [], time.perf_counter()
        for index in range(count):
            if paced:
                time.sleep(max(began + index / self.fps - time.perf_counter(), 0))
            # The copy stands in for decoding, which empties the caches between frames.
            results.append(tracker(self._frames[(start + index) % len(self._frames)].copy()))
            results[-1].image = results[-1].image[:0].copy()
        return results


@contextmanager
def stopwatch(**methods: tuple[type, str]) -> Iterator[dict[str, list[float]]]:
    """The milliseconds of every call to these methods."""
    times: dict[str, list[float]] = defaultdict(list)

    def timed(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            start = time.perf_counter()
            answer = method(*arguments, **options)
            times[name].append((time.perf_counter() - start) * 1000)
            return answer

        return call

    with ExitStack() as patches:
        for name, (owner, method) in methods.items():
            patches.enter_context(patch.object(owner, method, timed(name, getattr(owner, method))))
        yield times


def compare(footage: Footage, frames: int) -> None:
    """The choice is judged on one model's ladder, whose errors are of one kind."""
    variants = PoseEstimator(_MODEL).variants
    ladder, errors = Ladder(variants.values()), {x: x.error for x in variants.values()}
    single, default = HeadTracker(model=_MODEL, fps=footage.fps), HeadTracker(fps=footage.fps)
    costs = {}
    for side, variant in variants.items():
        with stopwatch(look=(PoseEstimator, "observe")) as times:
            footage.play(HeadTracker(model=_MODEL, resolution=side, fps=footage.fps), _SETTLING)
        costs[variant] = median(times["look"][-_SETTLING:])
    with stopwatch(look=(PoseEstimator, "observe"), tile=(CellDetector, "detect")) as times:
        spend = mean(x.latency_ms for x in footage.play(single, frames))
    look, search = (sum(times[name]) / frames for name in ("look", "tile"))

    @cache
    def oracle(options: tuple[tuple[Variant, ...], ...], budget: float) -> float:
        allowance = budget - (spend - look - search) - SEARCH_FLOOR * search
        return least_error(options, costs, errors, allowance) if options else 0.0

    cells = [footage.name]
    for budget, free, results in _under_budgets(default, footage, frames):
        share = sum(len(x.faces) for x in results) / sum(len(x.faces) for x in free)
        cells.append(f"{budget:.2f} ms: {mean(x.late for x in results):.1%}, {share:.0%}")
    gaps = [
        sum(errors[variants[face.resolution]] for face in x.faces) / len(x.faces)
        - oracle(tuple(ladder.suited_to(f.box[2] - f.box[0]) for f in x.faces), budget)
        / len(x.faces)
        for budget, _, results in _under_budgets(single, footage, frames)
        for x in results
        if x.faces
    ]
    print(f"| {' | '.join(cells)} | {mean(gaps or [math.nan]):+.2f} |", flush=True)


def _under_budgets(
    tracker: HeadTracker, footage: Footage, frames: int
) -> Iterator[tuple[float, list[Result], list[Result]]]:
    """For each budget: the results with time to spare, and those within it."""

    def play(budget: float) -> list[Result]:
        tracker.reset()
        tracker.budget_ms = budget
        return footage.play(tracker, _SETTLING + frames)[_SETTLING:]

    free = play(1000)
    smallest = tracker.smallest_budget_ms(max(len(result.faces) for result in free))
    spend = mean(result.latency_ms for result in free)
    for budget in (smallest, *(spend * share for share in _SHARES.values())):
        yield budget, free, play(budget)


def against_a_rival(footage: Footage, room: float) -> None:
    """Frames come at the camera's pace, and a process that never sleeps shares our one core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    tracker, done = HeadTracker(fps=footage.fps), _SETTLING
    tracker.budget_ms = room * median(result.latency_ms for result in footage.play(tracker, done))
    cells = [footage.name, f"{tracker.budget_ms:.2f}"]
    for has_rival, frames in ((False, 60), (True, 300), (False, 400)):
        with ExitStack() as stack:
            if has_rival:
                spin = [sys.executable, "-c", "while True: pass"]
                stack.callback(stack.enter_context(subprocess.Popen(spin)).kill)
            results, done = footage.play(tracker, frames, done, paced=True), done + frames
        ending = mean(face.resolution for result in results[-30:] for face in result.faces)
        changes = len(_steps(results)[True])
        cells.append(f"{mean(r.late for r in results):.1%}, {ending:.0f} px, {changes}")
    print(f"| {' | '.join(cells)} |", flush=True)
    os.sched_setaffinity(0, cores)


def jumps(footage: Footage, frames: int) -> None:
    tracker, results = HeadTracker(fps=footage.fps), list[Result]()
    for start in range(0, frames, 40):
        tight = 1.5 * tracker.smallest_budget_ms(len(results[-1].faces)) if results else None
        tracker.budget_ms = tight if start % 80 else 1000
        results += footage.play(tracker, 40, start)
    steps = _steps(results)
    if steps[True]:
        print(
            f"{footage.name}: a median step of {median(steps[True]):.2f}° as resolution changes "
            f"({len(steps[True])} of them), and {median(steps[False]):.2f}° in other frames"
        )


def _steps(results: Sequence[Result]) -> dict[bool, list[float]]:
    """Degrees from frame to frame, by whether the resolution changed."""
    steps: dict[bool, list[float]] = {True: [], False: []}
    for earlier, later in pairwise(results):
        before = {face.id: face for face in earlier.faces}
        for face in later.faces:
            if was := before.get(face.id):
                turn = rotation.degrees_between(was.quaternion, face.quaternion)
                steps[(was.model, was.resolution) != (face.model, face.resolution)].append(turn)
    return steps


def _all_footage(videos: list[Path]) -> Iterator[Footage]:
    for count in (1, 5, 20):
        yield Footage(f"720p, {count} face(s)", [scene(crowd(count, i)) for i in range(60)], 30)
    for path in videos:
        with open_source(path) as source:
            yield Footage(path.stem, [frame.image for frame in source], source.fps)


def main(
    videos: Annotated[list[Path] | None, typer.Argument()] = None,
    frames: Annotated[int, typer.Option(min=80)] = 300,
) -> None:
    cv2.setNumThreads(1)
    logging.getLogger("cbof").setLevel(logging.ERROR)
    everything = list(_all_footage(videos or []))
    print(
        hardware(),
        "\nPairs are late frames, and faces reported as a share of those with no budget.\n",
    )
    print(
        f"| Footage | Smallest | {' | '.join(_SHARES)} | Over the oracle, ° |\n" + "|---" * 6 + "|"
    )
    for footage in everything:
        compare(footage, frames)
    print("\nLate frames, the resolution at the end, and changes of resolution.\n")
    print("| Footage | ms | Alone | With the rival | Alone again |\n" + "|---" * 5 + "|")
    for footage, room in product(everything[:2], (1.5, 2.5)):
        against_a_rival(footage, room)
    print()
    for footage in everything:
        jumps(footage, frames)


if __name__ == "__main__":
    typer.run(main)
