"""Backgrounds and real faces for the open models, from panoramas and FairFace, with no teacher."""

import math
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Annotated

import cv2
import numpy as np
import typer

from cbof.model.data.augment import log_uniform
from cbof.runtime.files import write_atomically
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.head_shape import head_of
from cbof.runtime.geometry.rotation import IDENTITY
from cbof.runtime.images import Floats, Image, read_photo
from cbof.runtime.sources.photos import photos_under
from recipes.labelling.marks import Mark, Marks, write_marks
from recipes.labelling.open_faces import FAIRFACE

_WIDTH, _HEIGHT = 384, 288
_HEAD = head_of(FAIRFACE, IDENTITY)


def _view(panoramas: Sequence[Floats], width: int, height: int, random: Random) -> Image:
    """Part of a panorama, exposed as a camera might."""
    panorama = random.choice(panoramas)
    rows, columns = panorama.shape[:2]
    centre = random.uniform(0, columns), rows * min(max(random.gauss(0.54, 0.1), 0.2), 0.85)
    turn = random.gauss(0, 4) if random.random() < 0.7 else random.uniform(0, 360)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), turn, log_uniform(random, 0.5, 1.4))
    matrix[:, 2] += np.subtract(centre, (width / 2, height / 2))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    part: Image = cv2.warpAffine(panorama, matrix, (width, height), None, flags, cv2.BORDER_WRAP)
    light = part * (log_uniform(random, 0.08, 0.6) / (float(np.median(part[::4, ::4])) + 1e-6))
    shown = cv2.convertScaleAbs(cv2.pow(light / (1 + 0.6 * light), 1 / 2.2), alpha=255)
    return cv2.flip(shown, 1) if random.random() < 0.5 else shown


def _lay(photo: Image, patch: Image, opacity: Floats, left: int, top: int) -> None:
    behind = photo[top : top + patch.shape[0], left : left + patch.shape[1]]
    behind[:] = cv2.blendLinear(patch, behind, opacity, 1 - opacity)


def _oval(side: int, random: Random) -> Floats:
    offsets = (np.arange(side, dtype=np.float32) + 0.5) / side - 0.5
    reach = np.hypot(offsets * random.uniform(1, 1.25), offsets[:, None])
    return np.asarray(np.clip((0.52 - reach) * random.uniform(12, 40), 0, 1), np.float32)


def _clutter(photo: Image, panoramas: Sequence[Floats], random: Random) -> None:
    """Shaded balls, slabs and poles, since 18 panoramas hold few things that are not heads."""
    for _ in range(round(log_uniform(random, 6, 160))):
        side = round(log_uniform(random, 8, 70 if random.random() < 0.85 else 220))
        opacity = _oval(side, random)
        if random.random() < 0.55:
            size = side * log_uniform(random, 0.04, 0.7), side * random.uniform(0.4, 0.7)
            turn = random.choice((0, 90, random.uniform(0, 180)))
            corners = cv2.boxPoints(((side / 2, side / 2), size, turn))
            drawn = np.zeros((side, side), np.uint8)
            cv2.fillPoly(drawn, [corners.astype(np.int32)], 255, cv2.LINE_AA)
            opacity = np.divide(drawn, 255, dtype=np.float32)
        angle, ramp = random.uniform(0, 2 * math.pi), np.linspace(-1, 1, side)
        shade = 1 + random.uniform(0, 0.6) * (
            math.cos(angle) * ramp + math.sin(angle) * ramp[:, None]
        )
        texture, grain = _view(panoramas, side, side, random), random.random()
        paint = grain * texture + (1 - grain) * random.uniform(0, 255)
        place = random.randint(0, _WIDTH - side), random.randint(0, _HEIGHT - side)
        _lay(photo, cv2.convertScaleAbs(paint * shade[..., None]), opacity, *place)


def _with_faces(photo: Image, faces: Sequence[Path], random: Random) -> list[Mark]:
    """One to a cell of a grid, so that none hides another."""
    marks, cell = [], _HEIGHT // 3
    for row, column in random.sample([(y, x) for y in range(3) for x in range(4)], 5):
        side = round(log_uniform(random, 26, 70))
        left, top = (at * cell + random.randint(0, cell - side) for at in (column, row))
        face = cv2.resize(
            read_photo(random.choice(faces)), (side, side), None, 0, 0, cv2.INTER_AREA
        )
        _lay(photo, face, _oval(side, random), left, top)
        marks.append(Mark(Square(*(side * x for x in _HEAD)).shifted(left, top)))
    return marks


def main(
    panoramas: Annotated[Path, typer.Argument(help="A folder of equirectangular .hdr files.")],
    fairface: Path,
    out: Annotated[Path, typer.Argument(help="Gets empty/, empty.csv, faces/ and faces.csv.")],
    count: int = 4000,
) -> None:
    random, faces = Random(0), photos_under(fairface)
    lights = [
        np.asarray(cv2.imread(str(path), cv2.IMREAD_UNCHANGED), np.float32)
        for path in sorted(panoramas.glob("*.hdr"))
    ]
    for kind, photos in (("empty", count), ("faces", count // 4)):
        marks: Marks = {}
        for index in range(photos):
            photo, path = _view(lights, _WIDTH, _HEIGHT, random), out / kind / f"{index:05d}.jpg"
            if random.random() < 0.6:
                _clutter(photo, lights, random)
            marks[path] = _with_faces(photo, faces, random) if kind == "faces" else []
            write_atomically(path, cv2.imencode(".jpg", photo)[1].tobytes())
        write_marks(out / f"{kind}.csv", marks)


if __name__ == "__main__":
    typer.run(main)
