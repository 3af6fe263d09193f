"""`cbof eval`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cbof.cli.common import parse_resolutions, say

_COLUMNS = ("yaw", "pitch", "roll", "mean", "rotation")


def evaluate(
    model: Annotated[str, Argument(help="A bundled name, an ONNX file, a checkpoint or a run.")],
    data: Annotated[Path, Argument(help="AFLW2000 as published, or a folder with labels.csv.")],
    resolutions: Annotated[str | None, Option(help="Default: the model's ladder.")] = None,
    as_json: Annotated[bool, Option("--json", help="JSON in place of the table.")] = False,
) -> None:
    """A pose model's error in degrees, by resolution, angle and band of yaw."""
    from cbof.model import evaluation

    network, description = evaluation.open_network(model)
    sizes = description.resolutions if resolutions is None else parse_resolutions(resolutions)
    faces, which = evaluation.faces_to_test(data)
    say(f"{len(faces)} faces of {data}, {which}")
    rows = [asdict(row) for row in evaluation.evaluate(network, description, faces, sizes)]
    if as_json:
        print(json.dumps(rows, indent=1))
        return
    print(f"{'px':>4} {'|yaw|':>7} {'faces':>6}", *(f"{name:>8}" for name in _COLUMNS))
    for row in rows:
        place = f"{row['resolution']:>4} {row['band']:>7} {row['faces']:>6}"
        print(place, *(f"{row[name]:8.2f}" for name in _COLUMNS))
