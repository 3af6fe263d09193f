"""What the commands share."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Option

from cbof.runtime.errors import CbofError
from cbof.runtime.geometry.rotation import AngleOrder


class Angles(str, Enum):
    YAW_FIRST, AFLW = "yaw-first", "aflw"

    @property
    def order(self) -> AngleOrder:
        return "aflw" if self is Angles.AFLW else "yaw-first"


OverwriteOption = Annotated[
    bool, Option("--overwrite", help="Replace earlier outputs, instead of numbering them.")
]


def say(message: str) -> None:
    """Messages go to standard error, which leaves standard output to data."""
    print(message, file=sys.stderr, flush=True)


def check_plot(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise CbofError(f"plot {path} must end in .png, .svg or .pdf")


@contextmanager
def progress_bar(
    label: str, total: int | None, done: int = 0, shown: bool = True
) -> Iterator[Callable[..., None]]:
    """Yields the call that advances a bar, which shows only on a terminal."""
    if not (shown and sys.stderr.isatty()):
        yield lambda steps=1: None
        return
    from rich.console import Console
    from rich.progress import Progress

    # Redrawn from the caller's loop: a thread of its own would interrupt timed work.
    console, drawn_at = Console(stderr=True), 0.0
    with Progress(
        console=console, transient=True, redirect_stdout=False, auto_refresh=False
    ) as bar:
        task = bar.add_task(label, total=total, completed=done)

        def advance(steps: int = 1) -> None:
            nonlocal drawn_at
            bar.advance(task, steps)
            if time.monotonic() - drawn_at > 0.2:
                bar.refresh()
                drawn_at = time.monotonic()

        yield advance
