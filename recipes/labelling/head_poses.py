"""Give real heads a rotation, by a teacher that first learns from renders and then from itself.

It reads the tables that `published` made, and needs the `recipes` extra.
"""

import math
import shutil
from collections import Counter
from functools import partial
from pathlib import Path
from random import Random
from typing import Annotated

import cv2
import torch
import typer
from torch import Tensor

from cbof.runtime.inference import head_row
from cbof.runtime.inference.detector import open_detector
from cbof.runtime.inference.estimator import PoseEstimator
from cbof.runtime.inference.metadata import joined_terms
from recipes.labelling import lessons
from recipes.labelling.completion import unmarked
from recipes.labelling.features import Features
from recipes.labelling.marks import Mark, held_out, read_marks, write_marks
from recipes.labelling.probe import Examples, Probe

_BACKBONE_TERMS = "DINOv2's weights: Apache 2.0"
_RENDER_EVERY, _FACE_EVERY = 3, 4
_PROBES = 2
_NO_HEAD, _A_HEAD = -1.0, 4.0  # logits
_SMALLEST_SUSPECT = 15  # pixels
_SECTORS = 6

Marked = list[tuple[Path, Mark]]


def main(
    renders: Annotated[Path, typer.Argument(help="The labels.csv of `cbof synth`'s heads.")],
    tables: list[Path],
    out: Annotated[Path, typer.Option(help="Gets each table, under the name of its folder.")],
    dinov2: Annotated[Path, typer.Option(help="The folder of facebook/dinov2-small's files.")],
    students: Annotated[
        tuple[Path, Path] | None,
        typer.Option(
            help="A detector and a head model: also mark the unmarked heads that they find."
        ),
    ] = None,
    steps: Annotated[
        tuple[int, int], typer.Option(help="Of each round. More would fit the renders too closely.")
    ] = (350, 700),
    non_heads: Annotated[int, typer.Option(help="How many places to try for negatives.")] = 4000,
    sure: Annotated[float, typer.Option(help="The most uncertainty to learn from.")] = 16.0,
    usable: Annotated[float, typer.Option(help="The most uncertainty to write down.")] = 32.0,
) -> None:
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    features = Features(cache := out / "features", dinov2)
    sets = {path: read_marks(path) for path in tables}
    if len({path.parent.name for path in tables}) < len(tables):
        raise typer.BadParameter("each table must lie in a folder with a name of its own")
    marks = {photo: heads for table in sets.values() for photo, heads in table.items()}

    def rows(marked: Marked) -> Tensor:
        return features.rows([(photo, mark.head) for photo, mark in marked], lessons.photographed)

    every = [(photo, x[0]) for photo, x in read_marks(renders).items() if x][::_RENDER_EVERY]
    to_train = read_marks(renders, "train")
    drawn = [x for x in every if x[0] in to_train]
    cut = partial(lessons.rendered, photos=list(marks))
    exact = Examples.of(features.rows([(p, x.head) for p, x in drawn], cut), [x for _, x in drawn])
    faces = [x for x in lessons.largest(marks, posed=True)[::_FACE_EVERY] if not held_out(x[0])]
    seen = Examples.of(rows(faces), [mark for _, mark in faces])
    places = features.rows(lessons.non_heads(marks, non_heads), lessons.photographed)
    asked = lessons.largest(marks, posed=False)
    marked, suspects = len(asked), []
    if students:
        suspects = unmarked(
            open_detector(students[0], 1, "auto"), PoseEstimator(students[1]), marks
        )
        asked += [x for x in suspects if x[1].head.side >= _SMALLEST_SUSPECT]
    asked_rows = rows(asked)
    # Nearly all that is found in photos of nobody is a false alarm.
    alarms = asked_rows[[not marks[photo] and not held_out(photo) for photo, _ in asked]]
    nothing = Examples.of(torch.cat([places, alarms]), [None] * (len(places) + len(alarms)))

    # Real faces wait for the second round, or "real" would come to mean "from the front".
    shares = [(exact, 1.0)]
    for count in steps:
        probes = [Probe() for _ in range(_PROBES)]
        for probe in probes:
            probe.fit(features.table, shares, count)
        answers = (
            torch.stack([x.answers(features.table, asked_rows) for x in probes]).mean(0).tolist()
        )
        for (_, mark), row in zip(asked, answers, strict=True):
            mark.pose, mark.uncertainty = head_row.Turns.of(row).likeliest()
        chosen = _balanced(asked[:marked], sure)
        own = Examples.of(asked_rows[chosen], [asked[index][1] for index in chosen])
        shares = [(exact, 0.42), (own, 0.32), (seen, 0.11), (nothing, 0.15)]
    terms = joined_terms([*(mark.terms for _, mark in faces), _BACKBONE_TERMS])
    logits = {id(x): row[head_row.IS_HEAD] for (_, x), row in zip(asked, answers, strict=True)}
    for index, (_, mark) in enumerate(asked):
        mark.clear = logits[id(mark)] > (_NO_HEAD if index < marked else _A_HEAD)
        kept = mark.clear and mark.uncertainty < usable
        mark.pose, mark.labeller, mark.terms = (
            (mark.pose, lessons.TEACHER, terms) if kept else (None, "", "")
        )
    peopled = {photo for photo, heads in marks.items() if heads}
    for photo, mark in suspects:
        # One too small to ask about has the benefit of the doubt, where there are people.
        if logits.get(id(mark), 0 if photo in peopled else -math.inf) > _NO_HEAD:
            marks[photo].append(mark)
    for path, table in sets.items():
        write_marks(out / f"{path.parent.name}.csv", table)
    shutil.rmtree(cache)
    print(f"Labelled {sum(x.pose is not None for _, x in asked)} of {len(asked)} heads")


def _balanced(asked: Marked, sure: float) -> list[int]:
    """The sure ones, drawn so that each way of facing is about as common as any other."""
    sectors = {
        index: round(head_row.to_twist(mark.pose)[0] / math.tau * _SECTORS) % _SECTORS
        for index, (photo, mark) in enumerate(asked)
        if mark.pose and mark.uncertainty < sure and not held_out(photo)
    }
    counts = Counter(sectors.values())
    weights = [1 / counts[sector] for sector in sectors.values()]
    return Random(0).choices(list(sectors), weights, k=3 * len(sectors))


if __name__ == "__main__":
    typer.run(main)
