"""`cbof eval`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from cbof.cli.common import Angles, OverwriteOption

_HEADINGS = {"resolution": "px", "band": "|yaw|"}


def evaluate(
    model: Annotated[str, Argument(help="A bundled name, an ONNX file, a checkpoint or a run.")],
    data: Annotated[Path, Argument(help="Anything that `cbof train` reads.")],
    resolutions: Annotated[
        str | None, Option(help="Input sizes, as in 32,64. Default: the model's ladder.")
    ] = None,
    angles: Annotated[
        Angles | None, Option(help="The order of a CSV's angles. Default: aflw.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="JSON in place of the table.")] = False,
    out: Annotated[
        Path | None, Option(help="A folder for pictures of the mistakes. Default: a run's `eval`.")
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """The error at each resolution: by class, or by angle and band of yaw."""
    from cbof.model.tasks import verbs

    order = angles.order if angles else None
    rows = verbs.evaluate(
        model, data, resolutions=resolutions, angles=order, out=out, overwrite=overwrite
    )
    if as_json:
        print(json.dumps(rows, indent=1))
        return
    classes = [row.pop("classes", None) for row in rows][-1]
    in_own_units = not classes and any(name.endswith(" error") for name in rows[0])
    _print_table(rows, ".4g" if in_own_units else ".2f")
    if classes:
        print(f"\nAt {rows[-1]['resolution']} px, the worst first:")
        _print_table(sorted(classes, key=lambda row: -row["error"]), ".1f")


def _print_table(rows: list[dict[str, Any]], number: str) -> None:
    lines = [[_HEADINGS.get(name, name) for name in rows[0]]]
    lines += [
        [
            "-" if x is None else format(x, number if isinstance(x, float) else "")
            for x in row.values()
        ]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print(*(cell.rjust(width) for cell, width in zip(line, widths, strict=True)), sep="  ")
