"""Memory and latency over a long flight, the cost of more faces, and the time to start."""

import subprocess
import sys
import tempfile
import time
from array import array
from pathlib import Path
from statistics import median
from typing import Annotated

import cv2
import numpy as np
import typer

from cbof.benchmarks.support.footprint import process_kilobytes
from cbof.benchmarks.support.scenes import crowd, scene
from cbof.benchmarks.support.timing import hardware
from cbof.runtime.sinks.records import RecordWriter
from cbof.runtime.sinks.summary import Summary
from cbof.runtime.tracking.tracker import HeadTracker

_CAST = (1, 3, 0, 5, 2)  # faces in view, changing every 100 frames
_PARTS = 10


def long_flight(frames: int) -> None:
    tracker, stills = HeadTracker(budget_ms=5), [scene(crowd(count, 0)) for count in _CAST]
    sinks, last_id = (Summary(), RecordWriter(Path("/dev/null"))), 0
    print("| Frames | Resident, MB | Mean latency, ms | Ids so far |\n|---|---|---|---|")
    for part in range(_PARTS):
        latencies = array("d")
        for index in range(part * frames // _PARTS, (part + 1) * frames // _PARTS):
            sway = round(20 * np.sin(index / 15))
            result = tracker(np.roll(stills[index // 100 % len(stills)], sway, axis=0))
            for sink in sinks:
                sink.write(result)
            latencies.append(result.latency_ms)
            last_id = max([last_id, *(face.id for face in result.faces)])
        resident = process_kilobytes("VmRSS") * 1024 / 1e6
        print(
            f"| {index + 1} | {resident:.1f} | {np.mean(latencies):.2f} | {last_id} |",
            flush=True,
        )
    print(sinks[0])


def cost_of_faces() -> None:
    stills = {count: scene(crowd(count, 0)) for count in (2, 20)}
    trackers = {count: HeadTracker() for count in stills}
    times = [
        [trackers[count](still).latency_ms for count, still in stills.items()] for _ in range(300)
    ]
    few, many = np.mean(times[1:], axis=0)
    print(f"2 faces: {few:.2f} ms a frame; 20 faces: {many:.2f} ms, {many / few:.1f} times as much")


def start_up() -> None:
    with tempfile.TemporaryDirectory() as folder:
        clip = str(Path(folder, "clip.mp4"))
        writer = cv2.VideoWriter(clip, cv2.VideoWriter.fourcc(*"mp4v"), 30, (1280, 720))
        writer.write(scene(crowd(1, 0)))
        writer.release()
        commands = (
            ["-c", "import numpy, cv2, onnxruntime; print(flush=True)"],
            ["-m", "cbof", "run", clip],
        )
        times = [[_seconds_to_first_line(command) for command in commands] for _ in range(9)]
    imports, first = map(median, zip(*times, strict=True))
    print(f"Imports: {imports:.2f} s; first result: {first:.2f} s, or {first / imports:.1f} times")


def _seconds_to_first_line(arguments: list[str]) -> float:
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        if not (process.stdout and process.stdout.readline()):
            raise SystemExit(f"{arguments} printed nothing")
        return time.perf_counter() - start


def main(frames: Annotated[int, typer.Option(min=_PARTS)] = 100_000) -> None:
    cv2.setNumThreads(1)
    print(hardware(), end="\n\n")
    long_flight(frames)
    cost_of_faces()
    start_up()


if __name__ == "__main__":
    typer.run(main)
