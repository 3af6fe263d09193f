"""What a run leaves beside its checkpoints: its settings and its curves."""

import json
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from cbof.runtime.files import atomic_path, write_atomically
from cbof.runtime.inference.metadata import ERROR_UNITS, Metadata

SETTINGS, CURVES, PLOT = "settings.json", "curves.csv", "curves.png"

Curves = Sequence[Sequence[float]]  # for each epoch: the mean loss, then each rung's error


def write_settings(folder: Path, metadata: Metadata) -> None:
    settings = {"task": metadata.task, "data": metadata.training_data, **metadata.training}
    write_atomically(folder / SETTINGS, json.dumps(settings, indent=1).encode() + b"\n")


def write_curves(folder: Path, metadata: Metadata, curves: Curves) -> None:
    header = ["epoch", "loss", *(f"error_{side}px" for side in metadata.resolutions)]
    rows = [[str(epoch), *(f"{x:.6g}" for x in row)] for epoch, row in enumerate(curves, 1)]
    lines = "".join(",".join(row) + "\n" for row in [header, *rows])
    write_atomically(folder / CURVES, lines.encode())


def plot_curves(folder: Path, metadata: Metadata, curves: Curves) -> None:
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    epochs, (losses, *errors) = range(1, len(curves) + 1), zip(*curves, strict=True)
    left.plot(epochs, losses, ".-")
    left.set(xlabel="epoch", ylabel="training loss")
    for side, curve in zip(metadata.resolutions, errors, strict=True):
        right.plot(epochs, curve, ".-", label=f"{side} px")
    right.set(xlabel="epoch", ylabel=f"validation error {ERROR_UNITS[metadata.task].strip()}")
    right.legend()
    with atomic_path(folder / PLOT) as draft:
        figure.savefig(draft, dpi=100)
