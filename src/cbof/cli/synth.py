"""`cbof synth`."""

import os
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
        int | None,
        Option(
            help="Pictures of a head and shoulders. Default: 20,000, or none with --bodies.",
            min=0,
            max=10_000_000,
        ),
    ] = None,
    scenes: Annotated[
        int | None,
        Option(
            help="Scenes with their heads labelled. Default: 1,000, or none with --bodies.",
            min=0,
            max=1_000_000,
        ),
    ] = None,
    bodies: Annotated[
        int, Option(help="Scenes of athletes, with their bodies labelled.", min=0, max=1_000_000)
    ] = 0,
    motions: Annotated[
        Path | None, Option(help="Motion capture for --bodies: .bvh files, or .amc with .asf.")
    ] = None,
    grounds: Annotated[
        Path | None, Option(help="Photos of empty ground from straight above, for --bodies.")
    ] = None,
    backgrounds: Annotated[
        Path | None, Option(help="Photos without people, for the scenes. Default: made-up ground.")
    ] = None,
    size: Annotated[int, Option(help="The side of a head's picture.", min=32, max=512)] = 112,
    seed: Annotated[int, Option(help="Another seed gives other pictures.", min=0)] = 0,
    processes: Annotated[
        int | None, Option(help="How many render --bodies. Default: one a core.", min=1, max=256)
    ] = None,
) -> None:
    """Render heads and whole people with exact labels, for `cbof train`."""
    from cbof.model.synthetic.avatar import find_avatars
    from cbof.model.synthetic.bodies.writer import BodyWriter
    from cbof.model.synthetic.motion.clips import find_motions
    from cbof.model.synthetic.sets import SHEET, HeadWriter, Order, write_contact_sheet
    from cbof.runtime.sources.photos import photos_under

    counts = {
        "bodies": bodies,
        "heads": (0 if bodies else 20_000) if heads is None else heads,
        "scenes": (0 if bodies else 1_000) if scenes is None else scenes,
    }
    if not (kinds := [kind for kind, count in counts.items() if count]):
        raise CbofError("--heads and --scenes are both 0: there is nothing to render")
    if bodies and not motions:
        raise CbofError("--bodies needs --motions, a folder of .bvh files or of .amc with .asf")
    if (motions or grounds) and not bodies:
        raise CbofError("--motions and --grounds are for --bodies: say how many to render")
    clips = find_motions(motions) if motions else []
    photos, aerial = (photos_under(x) if x else [] for x in (backgrounds, grounds))
    writer = HeadWriter(order := Order(find_avatars(avatars), photos, size, seed), out)
    steps = {kind: writer.write(kind, counts[kind]) for kind in ("heads", "scenes")}
    if bodies:
        workers = processes or len(os.sched_getaffinity(0))
        steps["bodies"] = BodyWriter(order, clips, aerial, out).write(bodies, workers)
    for kind in kinds:
        say(f"Rendering {counts[kind]} {kind}")
        with progress_bar(kind.capitalize(), counts[kind]) as advance:
            for added in steps[kind]:
                advance(added)
    write_contact_sheet(out)
    say(f"Saved {out / SHEET}\nNext: cbof train {shlex.quote(str(out / kinds[0]))}")
