"""Record what the networks saw and how long each step took, for the policy's tests to replay."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2
import typer

from cbof.benchmarks.support.footage import Footage, calls_to
from cbof.benchmarks.support.timing import hardware
from cbof.runtime.demo import CLIP
from cbof.runtime.files import write_atomically
from cbof.runtime.scheduling.scheduler import Scheduler
from cbof.runtime.tracking.frame_work import FrameWork
from cbof.runtime.tracking.tracker import HeadTracker
from cbof.runtime.tracking.workload import DETECTOR, PICTURE

_STALL = 0.001  # seconds


def record(footage: Footage, frames: int) -> dict[str, Any]:
    """A step took its cost times a factor, plus the milliseconds of a cold start or a stall."""
    tracker, count = HeadTracker(1000, smooth=False), Scheduler.count
    steps, warm = defaultdict[str, list[tuple[float, float]]](list), set()

    def counted(scheduler: Scheduler, start: float, cost: float, network: str) -> None:
        if network != PICTURE:
            kind = "tile" if network == DETECTOR else "inference"
            spent = scheduler.clock() - start
            if network in warm and spent < cost + _STALL:
                steps[kind].append((round(spent / cost, 2), 0))
            else:
                name = kind if network in warm else f"first {kind}"
                steps[name].append((1, round(1000 * (spent - cost), 2)))
            warm.add(network)
        count(scheduler, start, cost, network)

    heads = []
    with (
        patch.object(Scheduler, "count", counted),
        calls_to(FrameWork, "detect") as tiles,
    ):
        for result in footage.play(tracker, frames, paced=True):
            warm.clear()
            tracks = tracker.pipeline.tracks.followed()
            rows = ((x.id, *x.latest.head, x.latest.logit) for x in tracks if result.faces)
            heads.append([[round(number, 1) for number in row] for row in rows])
    rig = tracker.rig
    ladder = rig.networks.ladders[-1 if tracks[0].latest.by_face else 0].suited_to(1000)
    return {
        "command": "python -m cbof.benchmarks.traces FOLDER",
        "hardware": hardware(),
        "variants": [[*x[:3], round(1000 * rig.costs.variants[x], 4)] for x in ladder],
        "tiles": [[*shape, round(1000 * cost, 4)] for shape, cost in rig.costs.tiles.items()],
        "extra_sample": float(f"{1000 * rig.costs.extra_sample:.3g}"),
        "scores": [round(score, 2) for _, found, _ in tiles for _, score in found[:1]][:300],
        "steps": steps,
        "heads": heads,
    }


def main(folder: Path) -> None:
    cv2.setNumThreads(1)
    takes = {"five-faces": (Footage.of_a_crowd(5), 236), "runner": (Footage.of_a_video(CLIP), 300)}
    for name, (footage, frames) in takes.items():
        text = json.dumps(record(footage, frames), separators=(",", ":"))
        write_atomically(folder / f"{name}.json", text.encode() + b"\n")


if __name__ == "__main__":
    typer.run(main)
