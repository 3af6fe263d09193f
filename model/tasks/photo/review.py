"""Where a classifier goes wrong."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from cbof.model.data.items import Labelled
from cbof.runtime.files import atomic_path, write_atomically
from cbof.runtime.table import inert

CONFUSION, WRONG = "confusion.png", "wrong.csv"
_MOST_SHOWN, _MOST_NUMBERED = 60, 20  # classes

Numbers = NDArray[np.int64]


def by_class(names: Sequence[str], true: Numbers, given: Numbers) -> list[dict[str, object]]:
    """In percent. `precision` is None for a class that was never the answer."""
    photos, answers, right = (
        np.bincount(x, minlength=len(names)) for x in (true, given, true[true == given])
    )
    return [
        {
            "class": names[number],
            "photos": int(photos[number]),
            "error": float(100 - 100 * right[number] / photos[number]),
            "precision": float(100 * right[number] / answers[number]) if answers[number] else None,
        }
        for number in np.flatnonzero(photos).tolist()
    ]


def write_review(
    names: Sequence[str],
    photos: Sequence[Labelled],
    true: Numbers,
    logits: NDArray[np.float32],
    folder: Path,
    keep_earlier: bool,
) -> list[Path]:
    given, odds = logits.argmax(1), np.exp(logits - logits.max(1, keepdims=True))
    confidence, text = 1 / odds.sum(1), io.StringIO()
    csv.writer(text).writerows(
        [("file", "true class", "answer", "confidence")]
        + [
            (
                inert(str(photos[x].photo), "./"),
                inert(names[true[x]]),
                inert(names[given[x]]),
                f"{confidence[x]:.3f}",
            )
            for x in sorted(np.flatnonzero(given != true).tolist(), key=lambda x: -confidence[x])
        ]
    )
    write_atomically(
        folder / WRONG, text.getvalue().encode(errors="backslashreplace"), keep_earlier
    )
    with atomic_path(folder / CONFUSION, keep_earlier) as draft:
        _confusion(names, true, given).savefig(draft, dpi=100)
    return [folder / CONFUSION, folder / WRONG]


def _confusion(names: Sequence[str], true: Numbers, given: Numbers) -> Figure:
    """Shaded by each true class's shares, so that a rare one shows. Of many, the most confused."""
    wrong = np.bincount(
        np.concatenate([true[true != given], given[true != given]]), minlength=len(names)
    )
    shown = np.sort(np.argsort(-wrong, kind="stable")[:_MOST_SHOWN])
    counts = np.array([np.bincount(given[true == x], minlength=len(names))[shown] for x in shown])
    shares = counts / np.maximum(np.bincount(true, minlength=len(names))[shown], 1)[:, None]
    figure = Figure(figsize=(3.5 + 0.22 * len(shown),) * 2, layout="constrained")
    axes, labels = figure.subplots(), [names[x][:30] for x in shown]
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(shown)), labels, rotation=90, parse_math=False)
    axes.set_yticks(range(len(shown)), labels, parse_math=False)
    axes.set(xlabel="answer", ylabel="true class")
    for row, column in np.argwhere(counts) if len(shown) <= _MOST_NUMBERED else ():
        ink = "white" if shares[row, column] > 0.5 else "black"
        axes.text(
            column, row, str(counts[row, column]), ha="center", va="center", color=ink, size=8
        )
    return figure
