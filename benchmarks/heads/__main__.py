"""Each option adds its own table."""

from pathlib import Path
from typing import Annotated

import cv2
import typer

from cbof.benchmarks.heads import clips, groups, hovers, photos
from cbof.model.data.layouts import read_data
from cbof.model.data.splits import to_test
from cbof.runtime.sources.photos import photos_under
from cbof.runtime.tracking.tracker import HeadTracker


def main(
    pedestrians: Annotated[Path | None, typer.Option(help="Photos with heads' yaws.")] = None,
    scenes: Annotated[Path | None, typer.Option(help="Those of `cbof synth`.")] = None,
    videos: Annotated[Path | None, typer.Option(help="The folder of the three clips.")] = None,
    nobody: Annotated[Path | None, typer.Option(help="Photos without people.")] = None,
    fairface: Annotated[
        tuple[Path, Path] | None, typer.Option(help="Its CSV, and the folder that that lists.")
    ] = None,
    model: list[str] | None = None,
    detector: str | None = None,
) -> None:
    cv2.setNumThreads(1)
    tracker = HeadTracker(model=model or None, detector=detector, fps=15)
    for data in filter(None, (pedestrians, scenes)):
        heads, _ = to_test(read_data(data, "head").heads)
        print(photos.report(tracker, heads, data.name, shrink=data == pedestrians), flush=True)
    if videos:
        print(clips.report(tracker, videos), flush=True)
    if nobody:
        print(hovers.report(tracker, photos_under(nobody)), flush=True)
    if fairface:
        print(groups.report(tracker, *fairface))


if __name__ == "__main__":
    typer.run(main)
