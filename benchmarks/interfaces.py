"""Every command's time, with start-up, decoding and output, at a usual size and at ten times it."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer

from cbof.benchmarks.papers.report import table
from cbof.benchmarks.support.scenes import crowd, scene
from cbof.benchmarks.support.timing import hardware, median_seconds
from cbof.runtime.demo import CLIP
from cbof.runtime.images import Image
from cbof.runtime.inference.estimator import PoseEstimator
from cbof.runtime.results import Result
from cbof.runtime.sinks.video import VideoWriter
from cbof.runtime.sources import open_source

_SIZES = {"1080p": (1920, 1080), "4K": (3840, 2160)}
_ONE_EPOCH = ("--epochs", 1, "--threads", 1)

Command = Callable[[int], tuple[object, ...]]  # from a count of items


class Inputs:
    """Made when first asked for, outside the timing."""

    def __init__(self, folder: Path, avatars: Path | None) -> None:
        self.folder, self.avatars, self._runs = folder, avatars, 0
        self.classes = cache(self._classes)
        self.video, self.photos = cache(self._video), cache(self._photos)

    def fresh(self, ending: str = "") -> Path:
        self._runs += 1
        return self.folder / f"out{self._runs}{ending}"

    def renders(self, kind: str, count: int) -> Path:
        return self.folder / f"{kind}{count}"

    def synth(self, kind: str, count: int) -> tuple[object, ...]:
        counts = ("--heads", count * (kind == "heads"), "--scenes", count * (kind == "scenes"))
        return "synth", self.avatars, "--out", self.renders(kind, count), *counts

    def _video(self, name: str, count: int) -> Path:
        writer = VideoWriter(path := self.folder / f"{name}-{count}.mp4", 30)
        for index, image in enumerate(_frames(name, count)):
            writer.write(Result(index, index / 30, 0, None, [], image))
        writer.close()
        return path

    def _photos(self, name: str, count: int) -> Path:
        (folder := self.folder / f"photos-{count}").mkdir()
        for index, image in enumerate(_frames(name, count)):
            cv2.imwrite(str(folder / f"{index}.jpg"), image)
        return folder

    def _classes(self, count: int) -> Path:
        for index, image in enumerate(islice(cycle(_clip()), count)):
            (folder := self.folder / f"classes-{count}" / f"class{index % 4}").mkdir(
                parents=True, exist_ok=True
            )
            cv2.imwrite(str(folder / f"{index}.jpg"), image)
        return folder.parent


@cache
def _clip() -> list[Image]:
    with open_source(CLIP) as source:
        return [frame.image for frame in source]


def _frames(name: str, count: int) -> "map[Image]":
    return map(partial(cv2.resize, dsize=_SIZES[name]), islice(cycle(_clip()), count))


def _seconds(*arguments: object) -> float:
    start, command = time.perf_counter(), [sys.executable, "-m", "cbof", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def _commands(given: Inputs) -> dict[str, tuple[int, Command]]:
    def run(name: str, draws: bool, count: int) -> tuple[object, ...]:
        return "run", given.video(name, count), *(("--video", given.fresh(".mp4")) * draws)

    def train(kind: str, task: str, count: int) -> tuple[object, ...]:
        data = given.renders(kind, count) / kind
        return "train", data, "--task", task, *_ONE_EPOCH, "--out", given.fresh()

    def classifier(count: int) -> Path:
        return given.folder / f"classifier{count}"

    commands: dict[str, tuple[int, Command]] = {
        f"`run`, {name}{', `--video`' * draws}: frames": (frames, partial(run, name, draws))
        for name, frames in (("1080p", 30), ("4K", 9))
        for draws in (False, True)
    }
    commands["`run`, 1080p photos"] = 5, lambda n: ("run", given.photos("1080p", n))
    commands["`train`, a classifier: photos"] = (
        200,
        lambda n: ("train", given.classes(n), *_ONE_EPOCH, "--out", classifier(n)),
    )
    commands["`eval`, of that: photos in all"] = (
        200,
        lambda n: ("eval", classifier(n), given.classes(n)),
    )
    commands["`export`, of that, in int8"] = (
        200,
        lambda n: (
            "export",
            classifier(n),
            "--precision",
            "int8",
            "--calibration",
            given.classes(n),
        ),
    )
    commands["`predict`, by that: photos"] = (
        200,
        lambda n: ("predict", classifier(n) / "best.int8.onnx", given.classes(n)),
    )
    if given.avatars:
        commands["`synth`: heads"] = 200, partial(given.synth, "heads")
        commands["`synth`: scenes"] = 30, partial(given.synth, "scenes")
        commands["`train`, pose: faces"] = 200, partial(train, "heads", "pose")
        commands["`train`, head: heads"] = 200, partial(train, "heads", "head")
        commands["`train`, detector: scenes"] = 30, partial(train, "scenes", "detector")
    return commands


def _estimate() -> list[object]:
    estimator, frame = PoseEstimator(), scene(faces := crowd(20, 0))
    boxes = np.array([face.box for face in faces] * 10)
    steps = {count: partial(estimator.estimate, frame, boxes[:count]) for count in (1, 200)}
    one, many = median_seconds(steps, 5, 5).values()
    return [
        "`estimate`: boxes",
        f"1: {one * 1000:.2f} ms",
        f"200: {many * 1000:.1f} ms",
        f"{(many - one) / 199 * 1000:.2f}",
    ]


def main(
    avatars: Annotated[Path | None, typer.Option(help="For `synth`, and to train on.")] = None,
    only: Annotated[str, typer.Option(help="The rows that hold this text.")] = "",
) -> None:
    cv2.setNumThreads(1)
    rows = [_estimate()]
    with tempfile.TemporaryDirectory() as folder:
        given = Inputs(Path(folder), avatars)
        rows.append(
            ["start-up, to one frame", f"{_seconds('run', CLIP, '--max-frames', 1):.2f} s", "", ""]
        )
        for name, (count, command) in _commands(given).items():
            if only in name:
                usual, large = (_seconds(*command(n)) for n in (count, 10 * count))
                each = (large - usual) / (9 * count) * 1000
                rows.append(
                    [
                        name,
                        f"{count}: {usual:.1f} s",
                        f"{10 * count:,}: {large:.1f} s",
                        f"{each:.1f}",
                    ]
                )
    print(table(hardware(), ["", "Usual", "Large", "Each further one, ms"], rows))


if __name__ == "__main__":
    typer.run(main)
