"""`cbof demo`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import cv2
from typer import Option

from cbof.cli.common import check_plot, say
from cbof.cli.delivery import deliver
from cbof.cli.run import (
    BackendOption,
    BudgetOption,
    ModelOption,
    OutOption,
    ShowOption,
    ThreadsOption,
    local_sinks,
    room_for_a_bar,
)
from cbof.runtime.files import check_outputs
from cbof.runtime.inference.model_file import model_path
from cbof.runtime.sources.frame import Frame
from cbof.runtime.tracking.tracker import HeadTracker

_AMPLE = 7.0  # times the smallest budget that would do


def demo(
    budget: BudgetOption = None,
    model: ModelOption = "pose",
    backend: BackendOption = "auto",
    threads: ThreadsOption = 1,
    out: OutOption = None,
    video: Annotated[Path, Option(help="The drawn video.")] = Path("cbof-demo.mp4"),
    plot: Annotated[Path, Option(help="The plot: .png, .svg or .pdf.")] = Path("cbof-demo.png"),
    show: ShowOption = False,
) -> None:
    """Run on a built-in scene. Unless a budget is given, it tightens and loosens one."""
    from cbof.runtime.demo import Flight, Plot, tightness

    check_plot(plot)
    check_outputs([out, video, plot], [model_path(model)])
    cv2.setNumThreads(1)
    tracker = HeadTracker(threads=threads, budget=budget, model=model, backend=backend)
    flight = Flight()

    def frames() -> Iterator[Frame]:
        ample = 0.0
        for frame in flight:
            smallest = tracker.smallest_budget_ms()
            if frame.time < 2 and frame.index % 15 == 0:  # while its timings settle
                ample = _AMPLE * smallest
            if budget is None:
                tracker.budget_ms = ample * (smallest / ample) ** tightness(frame.time)
            yield frame

    sinks = [*local_sinks(flight, out, video, show), Plot(plot)]
    deliver(tracker.follow(frames()), sinks, flight.length, False, room_for_a_bar(out))
    say(f"Wrote {video} and {plot}")
