"""`cbof label`."""

import shlex
from pathlib import Path
from typing import Annotated

import cv2
from typer import Argument, Option

from cbof.cli.common import progress_bar, say
from cbof.cli.run import BackendOption, DetectorOption, MinSizeOption, ModelOption, ThreadsOption
from cbof.model.labelling.finding import find_footage
from cbof.model.labelling.footage import SetWriter
from cbof.runtime.errors import CbofError
from cbof.runtime.inference.bundled import OPEN, default_name, full_name
from cbof.runtime.tracking.tracker import HeadTracker


def label(
    footage: Annotated[
        list[Path], Argument(help="Videos, photos, or folders of them at any depth.")
    ],
    out: Annotated[Path, Option(help="A new folder for the set. An unfinished one is resumed.")],
    model: ModelOption = None,
    detector: DetectorOption = None,
    min_size: MinSizeOption = None,
    backend: BackendOption = "auto",
    threads: ThreadsOption = 1,
) -> None:
    """Turn your own footage into a model-labelled set, to train on."""
    cv2.setNumThreads(1)
    files = find_footage(footage)
    tracker = HeadTracker(
        None,
        threads,
        model=model or None,
        detector=detector,
        backend=backend,
        smooth=False,
        min_size=min_size,
    )
    settings = {"--model": model or None, "--detector": detector, "--min-size": min_size}
    with progress_bar("Labelling", len(files)) as advance:
        tally = SetWriter(tracker, out, settings).label(files, advance)
    say(
        f"Kept {tally.frames} frames of {tally.clips} clip(s): {tally.posed} heads with a pose, "
        f"{tally.boxed} with only a box, and {tally.doubted} left out as doubtful. "
        f"{tally.mended} were mended from the frames around them."
    )
    if tally.bodies:
        say(f"It has {tally.bodies} whole bodies, of which {tally.facing} have a yaw.")
    if tally.clips < 2:
        say("Training needs a second clip to validate on: label two or more together.")
    heads, scenes, bodies = (shlex.quote(str(out / x)) for x in ("heads", "scenes", "bodies"))
    say(f"Look over {out / 'sheets'}, and delete the rows that are wrong.")
    is_open = full_name(OPEN) in map(full_name, model or [default_name("head")])
    if tally.posed:
        say(
            f"Next: cbof train {heads} --scenes {scenes} --init {OPEN if is_open else 'head-large'}"
        )
    if tally.facing:
        say(f"Next: cbof train {bodies} --init {'person-open' if is_open else 'person'}")
    if tally.crops:
        say(
            f"For --classify: move the tracks in {out / 'crops' / 'heads'} or "
            f"{out / 'crops' / 'bodies'} into a folder for each class, and train on those."
        )
    if tally.unread:
        raise CbofError(
            f"{tally.unread} of {len(files)} files could not be read whole, as named above: the "
            "set holds the rest"
        )
