"""`cbof plot`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cbof.cli.common import OverwriteOption, check_plot, say
from cbof.runtime.files import atomic_path, check_outputs


def plot(
    log: Annotated[Path, Argument(help="The .jsonl or .csv that `cbof run` wrote.")],
    out: Annotated[
        Path | None, Option(help="A .png, .svg or .pdf file. Default: the log's name, as .png.")
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Draw a flight: the subject's angles and id, the resolutions and the latency."""
    from cbof.runtime.flight.log import read_log
    from cbof.runtime.flight.plot import draw_flight

    check_plot(out)
    samples = read_log(log)
    check_outputs([out := out or log.with_suffix(".png")], [log])
    title = log.name.encode(errors="replace").decode()
    with atomic_path(out, not overwrite) as draft:
        draw_flight(samples, title).savefig(draft, dpi=100)
    say(f"Wrote {out}: {len(samples)} frames")
