"""How many of WIDER FACE's faces are found, and how many invented, beside YuNet."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer

from cbof.benchmarks.papers.report import table
from cbof.benchmarks.support.yunet import WholeFrameYuNet
from cbof.model.data.items import Scene
from cbof.model.data.metrics import match_detections
from cbof.model.data.published.wider import read_wider
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Image, read_photo
from cbof.runtime.inference.cells import Detection
from cbof.runtime.tracking.tracker import HeadTracker

_SMALLEST_SIDES = (24, 48)
_PROFILE = 95
_YUNET_THRESHOLDS = (0.9, 0.6)  # OpenCV's default, and that of its model zoo's demo


class Tally:
    """Every detection's score, and whether it hit, so that any threshold can be read off."""

    def __init__(self, find: Callable[[Image], list[Detection]], scenes: Sequence[Scene]) -> None:
        self._photos, self._wanted = len(scenes), dict.fromkeys(_SMALLEST_SIDES, 0)
        self._hits: dict[int, list[float]] = {side: [] for side in _SMALLEST_SIDES}
        self.false_alarms: list[float] = []
        for scene in scenes:
            found = find(read_photo(scene.photo))
            self.false_alarms += [score for score, _ in match_detections(found, [], scene.squares)]
            for side, hits in self._hits.items():
                marked = zip(scene.squares, scene.clear, strict=True)
                wanted = [square for square, clear in marked if clear and square.side >= side]
                hits += [score for score, hit in match_detections(found, wanted, []) if hit]
                self._wanted[side] += len(wanted)

    def above(self, threshold: float) -> list[str]:
        recalls = (
            np.greater(hits, threshold).sum() / max(self._wanted[side], 1)
            for side, hits in self._hits.items()
        )
        alarms = np.greater(self.false_alarms, threshold).sum() / self._photos
        return [*(f"{recall:.1%}" for recall in recalls), f"{alarms:.2f}"]


def main(
    wider: Path,
    detector: str | None = None,
    model: list[str] | None = None,
    yunet: Annotated[Path | None, typer.Option(help="Compare with this YuNet file.")] = None,
    every: Annotated[int, typer.Option(min=1, help="Take one photo in this many.")] = 1,
) -> None:
    cv2.setNumThreads(1)
    tracker, scenes = (
        HeadTracker(detector=detector, model=model or None),
        read_wider(wider, "val")[::every],
    )

    def find(image: Image) -> list[Detection]:
        # WIDER FACE marks no head that is turned away, so those are neither hits nor false alarms.
        faces = (x for x in tracker.photo(image).faces if abs(x.yaw) <= _PROFILE)
        return [(Square.around(x.box), x.confidence) for x in faces]

    ours = Tally(find, scenes)
    rows = [["cbof", *ours.above(0)]]
    if yunet:
        theirs = Tally(WholeFrameYuNet(yunet, threshold=0.4).detect, scenes)
        level = [*sorted(theirs.false_alarms, reverse=True)[len(ours.false_alarms) :], 0.4][0]
        for threshold in sorted((*_YUNET_THRESHOLDS, level), reverse=True):
            rows.append([f"YuNet above {threshold:.2f}", *theirs.above(threshold)])
    header = ["", *(f"Found, from {side} px" for side in _SMALLEST_SIDES), "False alarms a photo"]
    print(table(f"{len(scenes)} photos", header, rows))


if __name__ == "__main__":
    typer.run(main)
