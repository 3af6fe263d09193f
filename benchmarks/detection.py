"""How many of WIDER FACE's faces the whole pipeline finds, and how many it invents."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated

import typer

from cbof.model.data.wider import read_wider
from cbof.model.metrics import match_detections
from cbof.runtime.boxes import Square
from cbof.runtime.images import read_photo
from cbof.runtime.tracker import HeadTracker

_SIDES = (24, 32, 64, 100_000)


def main(
    wider: Path,
    detector: str = "detector",
    every: Annotated[int, typer.Option(min=1, help="Take one photo in this many.")] = 1,
) -> None:
    tracker, scenes = HeadTracker(detector=detector), read_wider(wider, "val")[::every]
    found, wanted, false_alarms = dict.fromkeys(_SIDES, 0), dict.fromkeys(_SIDES, 0), 0
    for scene in scenes:
        faces = tracker.photo(read_photo(scene.photo)).faces
        detections = [(Square.around(face.box), face.confidence) for face in faces]
        false_alarms += len(match_detections(detections, [], scene.squares))
        for low, high in pairwise(_SIDES):
            marked = zip(scene.squares, scene.clear, strict=True)
            squares = [square for square, clear in marked if clear and low <= square.side < high]
            found[low] += sum(hit for _, hit in match_detections(detections, squares, []))
            wanted[low] += len(squares)
    print(f"{len(scenes)} photos, {false_alarms / len(scenes):.2f} false alarms a photo")
    for low in _SIDES[:-1]:
        print(f"from {low} px: found {found[low] / max(wanted[low], 1):.1%} of {wanted[low]}")


if __name__ == "__main__":
    typer.run(main)
