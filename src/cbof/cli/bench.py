"""`cbof bench`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import cv2
from typer import Argument, Option

from cbof.cli.common import check_plot, say
from cbof.cli.run import ThreadsOption
from cbof.runtime.files import check_outputs, write_atomically
from cbof.runtime.model_file import model_path


def bench(
    models: Annotated[list[str] | None, Argument(help="Pose models. Default: pose.")] = None,
    backend: Annotated[list[str] | None, Option(help="May be repeated. Default: auto.")] = None,
    threads: ThreadsOption = 1,
    calls: Annotated[int, Option(min=1, help="Timed calls at each resolution.")] = 2000,
    out: Annotated[Path | None, Option(help="Write the results as JSON.")] = None,
    plot: Annotated[Path | None, Option(help="Plot error against latency.")] = None,
) -> None:
    """Latency, size and, where the power rails can be read, energy, for one face."""
    from cbof.benchmarks import latency
    from cbof.benchmarks.timing import hardware

    models = models or ["pose"]
    check_plot(plot)
    check_outputs([out, plot], map(model_path, models))
    cv2.setNumThreads(1)
    rows = latency.measure(models, backend or ["auto"], threads, calls)
    say(hardware())
    print("| Model | Backend | px | p50, ms | p95 | p99 | Per second | kB | Validation, ° | mJ |")
    print("|---" * 10 + "|")
    for row in rows:
        energy = "-" if row.millijoules is None else f"{row.millijoules:.2f}"
        print(
            f"| {row.model} | {row.backend} | {row.resolution} | {row.p50_ms:.3f} | "
            f"{row.p95_ms:.3f} | {row.p99_ms:.3f} | {row.per_second:.0f} | {row.file_kb:.0f} | "
            f"{row.validation_error:.2f} | {energy} |"
        )
    if out:
        report = {"hardware": hardware(), "threads": threads, "rows": list(map(asdict, rows))}
        write_atomically(out, json.dumps(report, indent=1).encode())
    if plot:
        latency.plot(rows, plot)
