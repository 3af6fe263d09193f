"""The CBoF paper's Tables 1 and 2 and Figure 3."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cbof.benchmarks.papers.report import beside, plot_by_codewords, table
from cbof.benchmarks.papers.runs import BASELINES, Outcome, Runs, cbof
from cbof.model.data.layouts import read_data

_SIZES = (20, 24, 28, 32, 36)
_TABLE_1 = {
    "Train A": ((28,), (19.69, 1.92, 0.88, 4.10, 25.39)),
    "Train B": ((24, 28, 32), (3.68, 0.91, 0.73, 1.11, 2.49)),
    "Train C": (_SIZES, (1.44, 0.82, 0.68, 0.95, 1.60)),
}
_BASELINES = {
    "CNN": (0.56, 0.78, "1,035k"),
    "GMP": (0.62, 3.22, "75k"),
    "SPP": (0.52, 1.78, "331k"),
    "1×1 + GMP": (None, 3.52, "-"),
    "1×1 + SPP": (None, 1.66, "-"),
}
_CBOF = {(1, 64): (0.51, 0.83, "284k"), (1, 32): (0.55, 0.94, "147k"), (0, 32): (0.68, 1.44, "45k")}
_FIGURE_3 = {0: {8: 1.13, 32: 0.88, 128: 0.74}, 1: {128: 0.61}}  # the points that its text gives
_CODEWORDS = (8, 16, 32, 64, 128)
_WATCHED = 500  # validation digits, which only draw the curves


def tables(data: Path, out: Path, epochs: int = 6) -> Iterator[str]:
    digits = read_data(data, "classification")
    val = [item for item in digits.photos if item.split == "val"][:_WATCHED]
    digits = replace(digits, photos=[x for x in digits.photos if x.split != "val"] + val)
    options = {"data": data, "out": out, "backbone": "A", "hidden": 1000, "epochs": epochs}
    options |= {"augment": "shift", "batch": 128}
    runs, rows = Runs(options, digits), []
    results: list[tuple[str, Outcome, tuple[float | None, float, str]]] = [
        (f"CBoF{shape}", runs.run(_SIZES, _SIZES, **cbof(*shape)), paper)
        for shape, paper in _CBOF.items()
    ]
    results += [
        (name, runs.across_sizes(BASELINES[name], _SIZES, (28, 20)), paper)
        for name, paper in _BASELINES.items()
    ]
    for name, (sizes, figures) in _TABLE_1.items():
        errors = runs.run(sizes, _SIZES, **cbof(0, 32)).errors
        rows.append([name, *(beside(errors[x], y) for x, y in zip(_SIZES, figures, strict=True))])
    yield table("Table 1: CBoF(0, 32), test error, %", ["px", *_SIZES], rows)
    rows = [
        [name, beside(errors[28], at_28), beside(errors[20], at_20), f"{parameters:,} ({count})"]
        for name, (errors, parameters), (at_28, at_20, count) in results
    ]
    yield table("Table 2: test error, %", ["Method", "28 px", "20 px", "Parameters"], rows)

    short = Runs(options | {"out": out / "figure-3", "epochs": max(epochs // 3, 1)}, digits)
    curves = {
        level: {
            n: short.run([28], [28], **cbof(level, n // 4**level)).errors[28] for n in _CODEWORDS
        }
        for level in _FIGURE_3
    }
    plot_by_codewords(out / "figure-3.png", curves, _FIGURE_3, "test error, %")
    rows = [
        [f"Level {level}", *(beside(curve[n], _FIGURE_3[level].get(n)) for n in _CODEWORDS)]
        for level, curve in curves.items()
    ]
    yield table("Figure 3: test error at 28 px, %", ["Codewords in all", *_CODEWORDS], rows)
