"""`cbof eval`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from cbof.cli.common import Angles, parse_resolutions, say
from cbof.runtime.errors import CbofError
from cbof.runtime.inference.metadata import PHOTO_TASKS

_HEADINGS = {"resolution": "px", "band": "|yaw|"}


def evaluate(
    model: Annotated[str, Argument(help="A bundled name, an ONNX file, a checkpoint or a run.")],
    data: Annotated[Path, Argument(help="Anything that `cbof train` reads.")],
    resolutions: Annotated[str | None, Option(help="Default: the model's ladder.")] = None,
    angles: Annotated[
        Angles | None, Option(help="The order of a CSV's angles. Default: aflw.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="JSON in place of the table.")] = False,
) -> None:
    """The error at each resolution. For pose: in degrees, by angle and by band of yaw."""
    from cbof.model.data.layouts import read_data
    from cbof.model.data.splits import to_test
    from cbof.model.tasks.head.evaluation import evaluate_heads
    from cbof.model.tasks.photo.evaluation import evaluate_photos, photos_to_test
    from cbof.model.tasks.pose import evaluation

    network, metadata = evaluation.open_network(model)
    sizes = metadata.resolutions if resolutions is None else parse_resolutions(resolutions)
    order = angles.order if angles else None
    rows: list[dict[str, Any]]
    if metadata.task == "pose":
        faces, which = evaluation.faces_to_test(data, order)
        say(f"{len(faces)} faces of {data}, {which}")
        rows = [asdict(row) for row in evaluation.evaluate(network, metadata, faces, sizes)]
    elif metadata.task == "head":
        heads, which = to_test(read_data(data, "head", (), order).heads)
        say(f"{len(heads)} heads of {data}, {which}; errors are in degrees, and shares in percent")
        rows = evaluate_heads(network, metadata, heads, sizes)
    elif metadata.task in PHOTO_TASKS:
        photos, which = photos_to_test(data, metadata)
        unit = "percent" if metadata.task == "classification" else "the targets' units"
        say(f"{len(photos)} photos of {data}, {which}; errors are in {unit}")
        rows = evaluate_photos(network, metadata, photos, sizes)
    else:
        raise CbofError(f"{model} is a detector: `python -m cbof.benchmarks.detection` tests one")
    if as_json:
        print(json.dumps(rows, indent=1))
        return
    number = ".2f" if metadata.task != "regression" else ".4g"
    lines = [[_HEADINGS.get(name, name) for name in rows[0]]]
    lines += [
        [format(x, number if isinstance(x, float) else "") for x in row.values()] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print(*(cell.rjust(width) for cell, width in zip(line, widths, strict=True)), sep="  ")
