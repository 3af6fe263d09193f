"""`cbof synth`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cbof.cli.common import progress_bar, say
from cbof.runtime.errors import CbofError


def synth(
    avatars: Annotated[Path, Argument(help="A rigged .glb avatar, or a folder of them.")],
    out: Annotated[Path, Option(help="The set's folder. A set there is resumed.")],
    heads: Annotated[
        int, Option(help="Pictures of a head and shoulders.", min=0, max=10_000_000)
    ] = 20_000,
    scenes: Annotated[int, Option(help="Pictures of whole people.", min=0, max=1_000_000)] = 1_000,
    backgrounds: Annotated[
        Path | None, Option(help="Photos without people, for the scenes. Default: made-up ground.")
    ] = None,
    size: Annotated[int, Option(help="The side of a head's picture.", min=32, max=512)] = 112,
    seed: Annotated[int, Option(help="Another seed gives other pictures.", min=0)] = 0,
) -> None:
    """Render heads and scenes with exact labels, for `cbof train`."""
    from cbof.model.synthetic.avatar import find_avatars
    from cbof.model.synthetic.sets import SHEET, Order, SetWriter, write_contact_sheet
    from cbof.runtime.sources.photos import photos_under

    if not (heads or scenes):
        raise CbofError("--heads and --scenes are both 0: there is nothing to render")
    photos = photos_under(backgrounds) if backgrounds else []
    writer = SetWriter(Order(find_avatars(avatars), photos, size, seed), out)
    for kind, count in (("heads", heads), ("scenes", scenes)):
        if count:
            say(f"Rendering {count} {kind}")
            with progress_bar(kind.capitalize(), count) as advance:
                for added in writer.write(kind, count):
                    advance(added)
    write_contact_sheet(out)
    data = shlex.quote(str(out / ("heads" if heads else "scenes")))
    say(f"Saved {out / SHEET}\nNext: cbof train {data}")
