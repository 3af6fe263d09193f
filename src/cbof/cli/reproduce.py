"""`cbof reproduce`."""

import inspect
from collections.abc import Callable, Iterator
from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cbof.cli.common import say
from cbof.runtime.errors import CbofError


class Experiment(str, Enum):
    MNIST = "mnist"
    AFLW = "aflw"
    SCENES = "15-scene"
    FLOWERS = "flower-17"
    CALTECH = "caltech-101"


def reproduce(
    experiment: Annotated[Experiment, Argument(case_sensitive=False, help="Whose tables.")],
    data: Annotated[Path, Argument(help="That set, as it is published.")],
    out: Annotated[
        Path | None, Option(help="Work found here is resumed. Default: in runs.")
    ] = None,
    epochs: Annotated[
        int | None, Option(min=1, help="For each row. Default: by experiment.")
    ] = None,
    backbone: Annotated[str | None, Option(help="A, B or timm's. Default: by experiment.")] = None,
    splits: Annotated[
        int | None, Option(min=1, help="To average over. Default: by experiment.")
    ] = None,
    threads: Annotated[int | None, Option(min=1, help="CPU threads. Default: every core.")] = None,
) -> None:
    """Redo a table of the CBoF or the TDP paper, and print our figures beside theirs."""
    import cv2
    import torch

    from cbof.benchmarks.papers import aflw, mnist, scenes, tdp_tables

    experiments: dict[Experiment, Callable[..., Iterator[str]]] = {
        Experiment.MNIST: mnist.tables,
        Experiment.AFLW: aflw.tables,
        Experiment.SCENES: scenes.tables,
        Experiment.FLOWERS: tdp_tables.flowers,
        Experiment.CALTECH: tdp_tables.caltech,
    }
    tables, options = (
        experiments[experiment],
        {"epochs": epochs, "backbone": backbone, "splits": splits},
    )
    chosen = {name: value for name, value in options.items() if value is not None}
    if unknown := sorted(chosen.keys() - inspect.signature(tables).parameters.keys()):
        raise CbofError(f"--{unknown[0]} is not for {experiment.value}")
    cv2.setNumThreads(1)
    if threads:
        torch.set_num_threads(threads)
    out = out or Path("runs") / experiment.value
    for table in tables(data, out, **chosen):
        print(table, flush=True)
    say(f"The paper's figures are in brackets. The runs and any plot are in {out}")
