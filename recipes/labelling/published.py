"""The boxes that public sets come with, as heads; with a pose where a face model sees a face."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated
from xml.etree import ElementTree

import cv2
import numpy as np
import typer

from cbof.model.data.published.matlab import read_variables
from cbof.model.data.published.wider import read_wider
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.head_shape import FACE_SHARE, face_of, head_of
from cbof.runtime.images import Image, read_photo, to_grey
from cbof.runtime.inference.estimator import PoseEstimator
from cbof.runtime.inference.readings import probability
from cbof.runtime.paths import files_under
from cbof.runtime.sources.photos import photos_under
from recipes.labelling.marks import LABELS, Mark, Marks, write_marks

_SMALLEST_FACE = 14  # that the face model is asked about
_ON_THE_WAY = (0.02, 0.5)  # the least confidence of two first looks, which centre the box
_NECK_TO_CROWN = 0.95  # heads, as Leeds Sports marks them
_MOST_TILT = 65.0  # degrees; a gymnast's head past this is left unclear

Boxes = Iterator[tuple[Path, list[Mark]]]


def _voc(folder: Path) -> Boxes:
    photos = {path.stem: path for path in photos_under(folder)}
    for path in (x for x in files_under(folder) if x.suffix == ".xml" and x.stem in photos):
        marks = []
        for thing in ElementTree.parse(path).findall("object"):
            corners = ("xmin", "ymin", "xmax", "ymax")
            x0, y0, x1, y1 = (float(thing.findtext(f"bndbox/{x}", 0)) for x in corners)
            if thing.findtext("name") != "person" or "Part" in path.stem:  # SCUT-HEAD's word
                marks.append(Mark(Square.around((x0, y0, x1, y1))))
        yield photos[path.stem], [mark for mark in marks if mark.head.side > 2]


def _helmets(folder: Path) -> Boxes:
    """Its photos are padded with reflections, and upside-down helmets there are marked."""
    for photo, marks in _voc(folder):
        grey = to_grey(read_photo(photo))
        top, bottom = _reflected_rows(grey), len(grey) - _reflected_rows(grey[::-1])
        for mark in marks:
            mark.clear = top < mark.head.y < bottom
        yield photo, marks


def _reflected_rows(grey: Image) -> int:
    def asymmetry(rows: int) -> float:
        above = grey[rows - 1 :: -1][:8]
        return min(cv2.mean(cv2.absdiff(above, grey[rows + gap :][:8]))[0] for gap in (0, 1))

    steps = np.abs(np.diff(grey.astype(int), axis=0)).mean(1)
    depths = range(8, len(grey) // 3)
    best = min(
        depths, key=lambda rows: (asymmetry(rows) + 0.1) / (steps[rows : rows + 8].sum() + 0.1)
    )
    return best if asymmetry(best) < 1 else 0


def _leeds(folder: Path) -> Boxes:
    (joints,) = read_variables(folder / "joints.mat", "joints")
    for index, (neck, crown) in enumerate(joints[12:].transpose(2, 0, 1)):
        right, down = (crown - neck)[:2]
        if neck[2] and crown[2] and 10 < (length := math.hypot(right, down)) < 70:
            x, y = (0.47 * neck + 0.53 * crown)[:2].tolist()
            upright = abs(math.degrees(math.atan2(right, -down))) < _MOST_TILT
            mark = Mark(Square(x, y, length / _NECK_TO_CROWN), upright)
            yield folder / "images" / f"im{index + 1:05d}.jpg", [mark]


def _wider(folder: Path) -> Boxes:
    for scene in read_wider(folder):
        heads = (head_of(face, rotation.IDENTITY) for face in scene.squares)
        yield scene.photo, list(map(Mark, heads, scene.clear))


def _close_ups(folder: Path) -> Boxes:
    for photo in photos_under(folder):
        height, width = read_photo(photo).shape[:2]
        face = Square(width / 2, height / 2, 0.7 * max(height, width))
        yield photo, [Mark(head_of(face, rotation.IDENTITY), clear=False)]


_READERS: dict[str, Callable[[Path], Boxes]] = {
    "voc": _voc,
    "helmets": _helmets,
    "leeds": _leeds,
    "wider": _wider,
    "close-ups": _close_ups,
}


def _seen_as_a_face(
    estimator: PoseEstimator, image: Image, head: Square, sure: float
) -> Mark | None:
    """Where the face model settles, if it is sure and stays on this head."""
    face = face_of(head, rotation.IDENTITY)
    coarse, fine = estimator.resolutions[0], estimator.resolutions[:2][-1]
    for resolution, least in (*((coarse, min(x, sure)) for x in _ON_THE_WAY), (fine, sure)):
        seen = estimator.reader.read(image, face, estimator.variants[resolution])
        face = seen.face
        if probability(seen.logit) < least:
            return None
    found = head_of(face, seen.rotation)
    uncertainty = 3 + 70 / face.side
    mark = Mark(
        found, True, seen.rotation, uncertainty, estimator.name, estimator.model.metadata.terms
    )
    return mark if found.iou(head) > 0.45 else None


def _fitting(marks: Marks) -> Marks:
    """Without photos that have a head outside them: most were marked at another size."""
    sizes = {photo: read_photo(photo).shape for photo, heads in marks.items() if heads}
    return {
        photo: heads
        for photo, heads in marks.items()
        if all(0 <= x.head.x <= sizes[photo][1] and 0 <= x.head.y <= sizes[photo][0] for x in heads)
    }


def main(
    layout: Annotated[str, typer.Argument(help=", ".join(_READERS))],
    folder: Path,
    out: Annotated[Path, typer.Argument(help="The folder that gets labels.csv.")],
    face_model: Path,
    every: Annotated[int, typer.Option(min=1, help="Take one photo in this many.")] = 1,
    sure: Annotated[float, typer.Option(help="The least confidence of a face's label.")] = 0.995,
) -> None:
    cv2.setNumThreads(1)
    estimator, growths = PoseEstimator(face_model), []
    marks: Marks = dict(list(_READERS[layout](folder))[::every])
    for photo, heads in marks.items():
        large = [i for i, x in enumerate(heads) if x.head.side * FACE_SHARE >= _SMALLEST_FACE]
        image = to_grey(read_photo(photo)) if large else np.empty(0)
        for index in large:
            if face := _seen_as_a_face(estimator, image, heads[index].head, sure):
                growths.append(face.head.side / heads[index].head.side)
                heads[index] = face
    # Each set draws its boxes more or less tightly than we do.
    growth = float(np.median(growths)) if growths else 1.0
    for mark in (x for heads in marks.values() for x in heads if not x.pose):
        mark.head = mark.head.moved(0, 0, math.log(growth))
    write_marks(out / LABELS, marks := _fitting(marks))
    total = sum(map(len, marks.values()))
    print(f"{len(marks)} photos, {total} heads, {len(growths)} faces; boxes grew by {growth:.2f}")


if __name__ == "__main__":
    typer.run(main)
