"""CBoF beside its baselines for pose: one backbone and schedule, several seeds, unseen sizes."""

from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
import typer

from cbof.benchmarks.papers.report import beside, table
from cbof.model.data.layouts import Dataset, read_data
from cbof.model.tasks.pose.evaluation import evaluate, faces_to_test
from cbof.model.tasks.registry import make_trainer
from cbof.model.tasks.testing import open_network
from cbof.model.training.checkpoint import LAST, Checkpoint
from cbof.model.training.cluster import Cluster

_TRAINED_AT, _TESTED_AT = (32, 48), (32, 40, 48, 64)
ROWS: dict[str, dict[str, Any]] = {
    "Global average": {"pooling": "average"},
    "2 × 2 average": {"pooling": "grid-average"},
    "SPP": {"pooling": "spp"},
    "CBoF, 2 × 2 × 32": {},
    "CBoF, 2 × 2 × 128": {"codewords": 128},
    "CBoF, 4 × 4 × 8": {"grid": 4, "codewords": 8},
}


def _trained(options: dict[str, Any], data: Dataset) -> Path:
    """Its final weights, so that nothing is chosen. A finished run is not run again."""
    for _ in make_trainer(options, data, Cluster.join()).run():
        pass
    return Path(options["out"], LAST)


def main(
    data: Annotated[Path, typer.Argument(help="Faces with angles, to train on.")],
    test: Path,
    out: Path = Path("runs/poolings"),
    width: int = 32,
    epochs: int = 8,
    seeds: int = 3,
) -> None:
    cv2.setNumThreads(1)
    dataset, faces, rows = read_data(data, "pose"), faces_to_test(test)[0], []
    options = {"data": data, "resolutions": _TRAINED_AT, "width": width, "epochs": epochs}
    for number, (name, choices) in enumerate(ROWS.items()):
        errors = []
        for seed in range(seeds):
            run = options | {"out": out / f"row{number}-seed{seed}", "seed": seed} | choices
            path = _trained(run, dataset)
            found = evaluate(*open_network(str(path)), faces, _TESTED_AT)
            errors.append([row.mean for row in found if row.band == "all"])
        parameters = Checkpoint.load(path).metadata.parameters
        rows.append([name, f"{parameters:,}", *(beside(x, None) for x in np.array(errors).T)])
    header = [
        "Pooling",
        "Parameters",
        *(f"{x} px{'' if x in _TRAINED_AT else '*'}" for x in _TESTED_AT),
    ]
    print(table("Mean error in degrees; * marks a size never trained on", header, rows))


if __name__ == "__main__":
    typer.run(main)
