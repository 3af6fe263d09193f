"""`python -m cbof.benchmarks.classifiers DATA`"""

import logging
import shlex
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
import typer
from typer import Argument, Option

from cbof.benchmarks.classifiers.entrants import Entrant, probed, trained
from cbof.benchmarks.classifiers.sets import splits_of
from cbof.benchmarks.papers.report import table
from cbof.benchmarks.support.timing import hardware, median_seconds
from cbof.model.tasks.options import OPTIONS
from cbof.runtime.errors import CbofError
from cbof.runtime.images import Image

_PROBED_AT = (96, 128, 160, 224)
_PARTS = {"val": "Validation", "test": "Test"}

Row = tuple[str, int]  # a name, and a resolution


def main(
    data: Annotated[Path, Argument(help="Flower-17, or any set that a classifier trains on.")],
    run: Annotated[
        list[str] | None,
        Option(help="Options of `cbof train`, as 'teacher=dinov2 epochs=9'. May be repeated."),
    ] = None,
    probe: Annotated[list[str] | None, Option(help="A timm network. May be repeated.")] = None,
    test: Annotated[bool, Option(help="Also score the test splits, once all is chosen.")] = False,
    splits: Annotated[int, Option(min=1)] = 3,
    train: Annotated[int, Option(min=1, help="Photos of each class, but for Flower-17.")] = 100,
    val: Annotated[int, Option(min=1, help="Likewise.")] = 20,
    out: Path = Path("runs/classifiers"),
) -> None:
    cv2.setNumThreads(1)
    parts, each = list(_PARTS)[: 1 + test], splits_of(data, out, splits, train, val)
    ways = {f"`{text}`": partial(trained, options_in(text)) for text in run or ()}
    ways |= {f"{name}, probed": partial(probed, name, _PROBED_AT) for name in probe or ()}
    rows: dict[Row, list[Entrant]] = {}
    for name, way in ways.items():
        for entrant in (x for split in each for x in way(split, parts)):
            rows.setdefault((name, entrant.resolution), []).append(entrant)
    frame = each[0].photos[0].picture()
    times = _milliseconds({row: entrants[0] for row, entrants in rows.items()}, frame)
    lines = [
        [*row, *(_spread(x.accuracy[part] for x in entrants) for part in parts), *times[row]]
        for row, entrants in rows.items()
    ]
    title = f"Percent right over {splits} split(s); ms from a {frame.shape[1]} × {frame.shape[0]}"
    header = ["Model", "px", *map(_PARTS.get, parts), "ms", "With timm's resizing"]
    print(table(f"{title} frame to its answer", header, lines), hardware(), sep="\n")


def options_in(text: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for word in shlex.split(text):
        name, _, value = word.partition("=")
        if (name := name.replace("-", "_")) not in OPTIONS or not value:
            raise CbofError(f"{word!r} is not an option of training and its value, as epochs=9")
        kind = next((x for x in (int, float) if OPTIONS[name].type in (x, x | None)), str)
        options[name] = kind(value)
    return options


def _milliseconds(entrants: dict[Row, Entrant], frame: Image) -> dict[Row, list[str]]:
    """Of this thread's CPU time, since a rival process would interrupt slow calls most."""
    calls = {
        (row, column): partial(call, frame)
        for row, entrant in entrants.items()
        for column, call in enumerate((entrant.answer, entrant.with_timms_resizing))
        if call
    }
    seconds = median_seconds(calls, 10, 10, time.thread_time)
    cells = {key: f"{1000 * x:.3f}" for key, x in seconds.items()}
    return {row: [cells.get((row, column), "") for column in (0, 1)] for row in entrants}


def _spread(figures: Iterable[float]) -> str:
    each = np.fromiter(figures, float)
    return f"{each.mean():.1f}" + (f" ± {each.std(ddof=1):.1f}" if len(each) > 1 else "")


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("cbof").setLevel(logging.INFO)
    typer.run(main)
