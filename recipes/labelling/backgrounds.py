"""Photos of nobody, from sets of objects and places."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from cbof.runtime.images import read_photo
from recipes.labelling.marks import LABELS, Marks, write_marks
from recipes.teacher import Teacher

# Caltech-101's classes of faces, statues and portraits, which a detector of people may pass.
_FACES = ("Faces", "Faces_easy", "BACKGROUND_Google", "buddha", "dollar_bill")
_SOMEONE = 0.3  # YOLOX's score


def without_people(out: Path, yolox: Sequence[Path], *sets: Sequence[Path]) -> None:
    find_people, marks = Teacher(*yolox), Marks()
    (out / "photos").mkdir(exist_ok=True)
    for index, path in enumerate(x for photos in sets for x in photos):
        if path.parent.name in _FACES:
            continue
        if all(score < _SOMEONE for _, score in find_people(read_photo(path))):
            marks[Path(shutil.copyfile(path, out / "photos" / f"{index:05d}.jpg"))] = []
    write_marks(out / LABELS, marks)
