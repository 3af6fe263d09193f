"""`cbof bench`'s tables and plot."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from cbof.benchmarks.papers.report import table
from cbof.benchmarks.support.latency import Row
from cbof.runtime.files import atomic_path

_WHO = {"model": "Model", "backend": "Backend", "precision": "Precision", "threads": "Threads"}
_TABLES = {
    "Speed and error": {
        "p50_ms": ("p50, ms", ".3f"),
        "p95_ms": ("p95", ".3f"),
        "p99_ms": ("p99", ".3f"),
        "per_second": ("Per second", ",.0f"),
        "validation_error": ("Validation error", ".2f"),
        "error": ("Error", ".2f"),
        "millijoules": ("mJ", ".2f"),
    },
    "Parts, median ms": {
        "detect_ms": ("Detect", ".2f"),
        "crop_ms": ("Crop", ".3f"),
        "network_ms": ("Network", ".3f"),
        "pooling_ms": ("Its pooling", ".3f"),
        "unfused_ms": ("Network, unfused", ".3f"),
    },
    "Size": {
        "file_kb": ("kB", ",.0f"),
        "parameters": ("Parameters", ","),
        "multiply_adds": ("Multiply-adds", ","),
        "peak_mb": ("Peak MB", ".0f"),
        "start_up_s": ("Start-up, s", ".2f"),
    },
}
_MEANINGS = {
    "validation_error": (
        "Validation error is what each file states, from its own training's validation data: it "
        "compares a model's resolutions, and not models trained on other data."
    ),
    "error": "Error is measured now, on --data, and compares all the rows.",
}


def tables(rows: Sequence[Row]) -> str:
    """Columns that are empty are left out, and so are settings that all rows share."""
    who = [x for x in _WHO if x == "model" or len({getattr(row, x) for row in rows}) > 1]
    parts = []
    for title, columns in _TABLES.items():
        filled = [x for x in columns if any(getattr(row, x) is not None for row in rows)]
        header = [*map(_WHO.get, who), "px", *(columns[x][0] for x in filled)]
        lines = [
            [str(getattr(row, x)).replace("|", r"\|") for x in (*who, "resolution")]
            + ["-" if (y := getattr(row, x)) is None else format(y, columns[x][1]) for x in filled]
            for row in rows
        ]
        parts.append(table(title, header, lines))
    for column, meaning in _MEANINGS.items():
        if units := {row.error_measure for row in rows if getattr(row, column) is not None}:
            parts.append(f"{meaning} Here it is {'; or '.join(sorted(units))}.")
    return "\n".join(parts)


def plot(rows: Sequence[Row], path: Path) -> None:
    """Error on the given data or, with none, each model's own validation error."""
    tested = any(row.error is not None for row in rows)
    several = len({(row.backend, row.threads) for row in rows}) > 1
    curves: dict[str, list[tuple[float, float, int]]] = {}
    for row in rows:
        if (error := row.error if tested else row.validation_error) is not None:
            name = row.model + (f", {row.backend} × {row.threads}" if several else "")
            curves.setdefault(name, []).append((row.p50_ms, error, row.resolution))
    figure = Figure(figsize=(6.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        axes.plot(*list(zip(*points, strict=True))[:2], "o-", label=" " + name.replace("$", r"\$"))
        for latency, error, resolution in points:
            axes.annotate(f" {resolution} px", (latency, error), va="bottom")
    axes.set(xlabel="median latency, ms", ylabel="error" if tested else "validation error")
    if curves:
        axes.set_xscale("log")
        axes.margins(0.12)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.legend()
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=100)
