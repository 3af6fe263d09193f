"""Tables and plots in which each of our figures stands beside the paper's."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from cbof.runtime.files import atomic_path


def table(title: str, header: Sequence[object], rows: Sequence[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return f"**{title}**\n\n" + "".join(f"| {' | '.join(map(str, x))} |\n" for x in lines)


def beside(ours: float | Sequence[float], paper: float | None) -> str:
    """One figure, or the mean and deviation of several, with the paper's in brackets."""
    figures = np.atleast_1d(ours)
    spread = f" ± {figures.std(ddof=1):.2f}" if len(figures) > 1 else ""
    return f"{figures.mean():.2f}{spread}" + ("" if paper is None else f" ({paper:.2f})")


def plot_by_codewords(
    path: Path,
    ours: Mapping[int, Mapping[int, float]],
    paper: Mapping[int, Mapping[int, float]],
    measure: str,
) -> None:
    """For each spatial level, a figure for each total of codewords."""
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for level, curve in ours.items():
        axes.plot(list(curve), list(curve.values()), f"C{level}o-", label=f"level {level}")
        if points := paper.get(level):
            label = f"level {level}, the paper's"
            axes.plot(list(points), list(points.values()), f"C{level}x", label=label)
    axes.set_xscale("log", base=2)
    axes.set_xticks(list(ours[0]), list(map(str, ours[0])))
    axes.set(xlabel="codewords in all", ylabel=measure)
    axes.legend()
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=100)
