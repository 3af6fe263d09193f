"""`cbof bench`."""

import json
import logging
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import cv2
from typer import Argument, Option

from cbof.cli.common import OverwriteOption, check_plot, say
from cbof.model.training.config import parse_resolutions
from cbof.runtime.errors import CbofError
from cbof.runtime.files import atomic_path, check_outputs, write_atomically
from cbof.runtime.inference.bundled import default_name
from cbof.runtime.inference.model_file import model_path
from cbof.runtime.scheduling.budget import Budget
from cbof.runtime.tracking.tracker import HeadTracker


def _fit(text: str, **limits: Any) -> Any:
    return Option(help=text, rich_help_panel="Will it fit?", **limits)


def bench(
    models: Annotated[
        list[str] | None, Argument(help="Ours, and any other ONNX files. Default: pose.")
    ] = None,
    backend: Annotated[
        list[str] | None, Option(help="As for `cbof run`. May be repeated. Default: auto.")
    ] = None,
    threads: Annotated[
        list[int] | None, Option(help="CPU threads. May be repeated. Default: 1.")
    ] = None,
    data: Annotated[Path | None, Option(help="Measure the error on this, as `eval` does.")] = None,
    resolutions: Annotated[
        str | None, Option(help="Input sizes. Default: each ladder; for other networks, 224.")
    ] = None,
    calls: Annotated[int, Option(min=1, help="Timed calls at each resolution.")] = 1000,
    out: Annotated[Path | None, Option(help="Write the results as JSON.")] = None,
    plot: Annotated[Path | None, Option(help="Plot error against latency.")] = None,
    overwrite: OverwriteOption = False,
    source: Annotated[str | None, _fit("A video or camera, whose first frames are played.")] = None,
    size: Annotated[str | None, _fit("Of made-up frames, as in 1920x1080. Default: 1080p.")] = None,
    people: Annotated[int | None, _fit("In made-up frames. Default: 1.", min=0, max=28)] = None,
    person_size: Annotated[
        float | None, _fit("Their height in pixels, head to foot. Default: 100.", min=8, max=10_000)
    ] = None,
    fps: Annotated[float | None, _fit("Default: the source's, or 30.", min=1, max=1000)] = None,
    budget: Annotated[str | None, _fit("As for `cbof run`: 5ms or 15%. Default: none.")] = None,
    min_size: Annotated[float | None, _fit("As for `cbof run`, in pixels. Default: 10.")] = None,
    seconds: Annotated[float | None, _fit("For each budget. Default: 5.", min=0.1, max=600)] = None,
) -> None:
    """Each model's latency, size and error; or, given a camera or a budget, whether it will fit."""
    from cbof.benchmarks.support import latency, latency_report
    from cbof.benchmarks.support.contestants import Entry, open_contestants
    from cbof.benchmarks.support.timing import hardware, warn_if_busy

    check_plot(plot)
    check_outputs([out, plot], [*map(model_path, models or ()), data, source])
    if any(
        x is not None for x in (source, size, people, person_size, fps, budget, min_size, seconds)
    ):
        if data or resolutions or plot or len(backend or ()) > 1 or len(threads or ()) > 1:
            raise CbofError(
                "whether it fits is asked of one backend and thread count, and without --data, "
                "--resolutions or --plot"
            )
        if source is not None and (size or person_size or people is not None):
            raise CbofError(
                "--size, --people and --person-size make frames up: leave them out with --source"
            )
        options: dict[str, Any] = {"model": models or None, "min_size": min_size}
        options |= {"backend": (backend or ["auto"])[0], "threads": (threads or [1])[0]}
        report = _will_it_fit(options, source, size, people, person_size, fps, budget, seconds or 5)
        if out:
            write_atomically(out, json.dumps(report, indent=1).encode(), not overwrite)
        return
    models = models or [default_name("pose")]
    sizes = parse_resolutions(resolutions) if resolutions else ()
    cv2.setNumThreads(1)
    entries = map(Entry._make, product(models, backend or ["auto"], threads or [1]))
    contestants = {
        (entry.model, x.backend, entry.threads, x.resolution): x
        for entry in entries
        for x in open_contestants(entry, sizes)
    }
    warn_if_busy()
    rows = latency.measure(list(contestants.values()), calls, data)
    say(hardware())
    print(latency_report.tables(rows))
    if out:
        report = {"hardware": hardware(), "rows": list(map(asdict, rows))}
        write_atomically(out, json.dumps(report, indent=1).encode(), not overwrite)
    if plot:
        with atomic_path(plot, not overwrite) as draft:
            latency_report.plot(rows, draft)


def _will_it_fit(
    options: dict[str, Any],
    source: str | None,
    size: str | None,
    people: int | None,
    person_size: float | None,
    fps: float | None,
    budget: str | None,
    seconds: float,
) -> dict[str, Any]:
    from cbof.benchmarks.fit import trials
    from cbof.benchmarks.support.timing import hardware, warn_if_busy

    cv2.setNumThreads(1)
    allowed = None if budget is None else Budget.parse(budget)
    if source is None:
        people, sides = 1 if people is None else people, trials.parse_size(size or "1080p")
        footage = trials.made_up(sides, people, person_size or trials.PERSON_SIZE, fps or 30)
    else:
        footage = trials.filmed(source, fps)
    warn_if_busy()
    say(hardware())
    logging.getLogger("cbof").setLevel(logging.ERROR)  # small budgets are tried on purpose
    budget_ms = allowed.milliseconds(1 / footage.fps) if allowed else None
    found = trials.measure_fit(
        lambda: HeadTracker(fps=footage.fps, **options), footage, budget_ms, seconds, people
    )
    print(trials.verdict(found))
    return {"hardware": hardware(), **asdict(found)}
