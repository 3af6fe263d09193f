"""`cbof eval`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cbof.cli.common import Angles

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
    from cbof.model.tasks import verbs

    rows = verbs.evaluate(
        model, data, resolutions=resolutions, angles=angles.order if angles else None
    )
    if as_json:
        print(json.dumps(rows, indent=1))
        return
    in_own_units = any(name.endswith(" error") and name != "mean class error" for name in rows[0])
    number = ".4g" if in_own_units else ".2f"
    lines = [[_HEADINGS.get(name, name) for name in rows[0]]]
    lines += [
        [format(x, number if isinstance(x, float) else "") for x in row.values()] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print(*(cell.rjust(width) for cell, width in zip(line, widths, strict=True)), sep="  ")
