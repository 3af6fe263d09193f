"""`cbof bench`."""

import json
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Annotated

import cv2
from typer import Argument, Option

from cbof.cli.common import OverwriteOption, check_plot, say
from cbof.model.training.config import parse_resolutions
from cbof.runtime.files import atomic_path, check_outputs, write_atomically
from cbof.runtime.inference.model_file import model_path


def bench(
    models: Annotated[
        list[str] | None, Argument(help="Ours, and any other ONNX files. Default: pose.")
    ] = None,
    backend: Annotated[list[str] | None, Option(help="May be repeated. Default: auto.")] = None,
    threads: Annotated[list[int] | None, Option(help="May be repeated. Default: 1.")] = None,
    data: Annotated[Path | None, Option(help="Measure the error on this, as `eval` does.")] = None,
    resolutions: Annotated[
        str | None, Option(help="Default: each of ours' ladder, and 224 for other networks.")
    ] = None,
    calls: Annotated[int, Option(min=1, help="Timed calls at each resolution.")] = 1000,
    out: Annotated[Path | None, Option(help="Write the results as JSON.")] = None,
    plot: Annotated[Path | None, Option(help="Plot error against latency.")] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Latency, size, error and, where the power rails can be read, energy."""
    from cbof.benchmarks.support import latency, latency_report
    from cbof.benchmarks.support.contestants import Entry, open_contestants
    from cbof.benchmarks.support.timing import hardware

    models, sizes = models or ["pose"], parse_resolutions(resolutions) if resolutions else ()
    check_plot(plot)
    check_outputs([out, plot], [*map(model_path, models), data])
    cv2.setNumThreads(1)
    entries = map(Entry._make, product(models, backend or ["auto"], threads or [1]))
    contestants = {
        (entry.model, x.backend, entry.threads, x.resolution): x
        for entry in entries
        for x in open_contestants(entry, sizes)
    }
    rows = latency.measure(list(contestants.values()), calls, data)
    say(hardware())
    print(latency_report.tables(rows))
    if out:
        report = {"hardware": hardware(), "rows": list(map(asdict, rows))}
        write_atomically(out, json.dumps(report, indent=1).encode(), not overwrite)
    if plot:
        with atomic_path(plot, not overwrite) as draft:
            latency_report.plot(rows, draft)
