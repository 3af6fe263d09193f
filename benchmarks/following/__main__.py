"""Do ids and the subject survive a moving camera and crossings, and is the heading right?"""

from pathlib import Path
from typing import Annotated

import cv2
import typer
from typer import Option


def main(
    video: Annotated[
        list[Path] | None, Option(help="Footage of a person, to shrink and shake. May be repeated.")
    ] = None,
    backdrops: Annotated[Path | None, Option(help="Photos of nobody, to put around it.")] = None,
    budget: Annotated[float, Option(help="Milliseconds, for the budgeted tracker.")] = 3.0,
    avatars: Annotated[
        Path | None, Option(help="To render crossings, as `cbof synth` does.")
    ] = None,
    split: Annotated[str, Option(help="Whose avatars: train, val or test.")] = "test",
    scenes: Annotated[int, Option(min=1)] = 8,
    cache: Annotated[Path, Option(help="Where the rendered scenes are kept.")] = Path("crossings"),
) -> None:
    cv2.setNumThreads(1)
    if video:
        from cbof.benchmarks.following import motion

        print(motion.report(video, backdrops, budget))
    if avatars:
        from cbof.benchmarks.following import crossings, identities

        clips = [crossings.rendered(avatars, split, seed, cache) for seed in range(scenes)]
        print(identities.report(clips))


if __name__ == "__main__":
    typer.run(main)
