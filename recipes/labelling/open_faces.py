"""Faces for the open models: first renders, and then real ones, labelled by what those taught."""

from pathlib import Path
from random import Random
from typing import Annotated

import cv2
import numpy as np
import typer

from cbof.model.data.items import PosedHead
from cbof.model.data.labels_csv import labellers
from cbof.model.data.layouts import read_data
from cbof.model.synthetic.backdrops import in_front_of
from cbof.runtime.crop import resample
from cbof.runtime.files import write_atomically
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.head_shape import face_of, facing, head_of
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.images import Image, read_photo, to_colour, to_grey
from cbof.runtime.inference.estimator import PoseEstimator
from cbof.runtime.photo_files import read_layers
from cbof.runtime.sources.photos import photos_under
from recipes.labelling.agreement import agreed_mean
from recipes.labelling.marks import (
    FACE_BOX,
    LABELS,
    Mark,
    Marks,
    write_faces,
    write_marks,
    write_table,
)

FAIRFACE = Square(0.5, 0.56, 0.8)  # it aligns its faces alike; in sides of the picture
_LEAST_FACING, _MOST_TILT = -0.1, 60  # the cosine of 96°, and degrees
_MOST_DISAGREEMENT = 10.0  # degrees, between any one view and the mean
_DOUBT = 5.0  # degrees
_ALIKE = 60  # renders, of which one takes a real face

app = typer.Typer()


def _shows_its_face(head: PosedHead) -> bool:
    tilts = rotation.to_angles(head.rotation, "yaw-first")[1:]
    return facing(head.rotation) > _LEAST_FACING and max(map(abs, tilts)) < _MOST_TILT


@app.command()
def rendered(
    out: Annotated[Path, typer.Argument(help="Gets rendered.csv and bodies.csv.")],
    empty: Annotated[Path, typer.Argument(help="Photos of nobody.")],
    scenes: Annotated[Path, typer.Argument(help="Rendered scenes.")],
    heads: Annotated[list[Path], typer.Argument(help="Rendered heads.")],
) -> None:
    """The rendered heads whose faces show, on backgrounds; and the scenes, marked for faces."""
    random, backgrounds, faces = Random(0), photos_under(empty), []
    everyone = (head for folder in heads for head in read_data(folder, "head").heads)
    for index, head in enumerate(filter(_shows_its_face, everyone)):
        person = cv2.cvtColor(read_layers(head.photo), cv2.COLOR_RGBA2mRGBA)
        if index % 8 == 0:
            background = read_photo(random.choice(backgrounds))
        side = random.randint(min(background.shape[:2]) // 4, min(background.shape[:2]))
        top, left = (random.randint(0, length - side) for length in background.shape[:2])
        behind = cv2.resize(background[top : top + side, left : left + side], person.shape[1::-1])
        path = out / "rendered" / f"{index:06d}.jpg"
        write_atomically(path, cv2.imencode(".jpg", in_front_of(person, behind))[1].tobytes())
        faces.append((path, head.split, head.rotation, face_of(head.square, head.rotation)))
    write_faces(out / "rendered.csv", faces)

    clear = {(x.photo, x.square): x for x in read_data(scenes, "head").heads if _shows_its_face(x)}
    rows = []
    for scene in read_data(scenes, "detector").scenes:
        for square in scene.squares:
            known = clear.get((scene.photo, square))
            box = face_of(square, known.rotation if known else rotation.IDENTITY).box
            rows.append((scene.photo, scene.split, [*np.round(box, 2), int(bool(known))]))
    write_table(out / "bodies.csv", [*FACE_BOX, "clear"], rows)


def label(estimator: PoseEstimator, image: Image) -> tuple[Quaternion, Square] | None:
    """The mean over each resolution and the mirror image; None where they disagree."""
    side = len(image)
    padded = cv2.copyMakeBorder(image, side, side, side, side, cv2.BORDER_REPLICATE)
    poses, faces = [], []
    for mirror, view in enumerate((padded, cv2.flip(padded, 1))):
        face = Square(*(side * x for x in FAIRFACE)).shifted(side, side)
        for variant in estimator.variants.values():
            seen = estimator.reader.read(view, face, variant)
            face = seen.face
            poses.append(rotation.mirrored(seen.rotation) if mirror else seen.rotation)
        faces.append(face._replace(x=3 * side - face.x) if mirror else face)
    mean = agreed_mean(poses, _MOST_DISAGREEMENT)
    face = Square(*np.mean(faces, 0).tolist()).shifted(-side, -side)
    return (mean, face) if mean and 0 < face.x < side and 0 < face.y < side else None


@app.command()
def real(
    out: Annotated[Path, typer.Argument(help="Gets labels.csv.")],
    fairface: Path,
    model: Annotated[Path, typer.Argument(help="A face model that was trained on open data.")],
    every: Annotated[int, typer.Option(min=1, help="Take one photo in this many.")] = 1,
) -> None:
    """FairFace's close-ups, model-labelled."""
    cv2.setNumThreads(1)
    estimator, photos = PoseEstimator(model), photos_under(fairface)[::every]
    answers = {x: answer for x in photos if (answer := label(estimator, to_grey(read_photo(x))))}
    faces = ((x, "train", *answer) for x, answer in answers.items())
    write_faces(out / LABELS, faces, (estimator.name, estimator.model.metadata.terms))
    print(f"Labelled {len(answers)} of {len(photos)} faces")


def with_face(person: Image, head: PosedHead, photo: Image, face: Square) -> Image:
    """A rendered cut-out, with a real face laid over its own."""
    own, size = face_of(head.square, head.rotation), person.shape[1::-1]
    step = face.side / own.side
    centre = face.x + step * (size[0] / 2 - own.x), face.y + step * (size[1] / 2 - own.y)
    real = resample(photo, centre, step, size, border=cv2.BORDER_REPLICATE, convert=to_colour)
    down, right = np.mgrid[: size[1], : size[0]] + 0.5
    reach = np.hypot((right - own.x) / 0.6, (down - own.y + 0.1 * own.side) / 0.7) / own.side
    share = np.clip((1 - reach) * 6, 0, 1).astype(np.float32)
    return cv2.blendLinear(cv2.cvtColor(real, cv2.COLOR_BGR2BGRA), person, share, 1 - share)


@app.command()
def heads(
    out: Annotated[Path, typer.Argument(help="Gets close-ups.csv and mixed.csv.")],
    faces: Annotated[Path, typer.Argument(help="The table that `real` wrote.")],
    renders: Annotated[Path, typer.Argument(help="Rendered heads.")],
) -> None:
    """The real faces as heads. They lack shoulders, so most go on a render that is turned alike."""
    people = [x for x in read_data(renders, "head").heads if x.split == "train"]
    poses, random = np.array([x.rotation for x in people], np.float32), Random(0)
    close_ups: Marks = {}
    mixed: Marks = {}
    (origin,), alike = labellers(faces), min(_ALIKE, len(people))
    for index, face in enumerate(read_data(faces, "pose").faces):
        photo, pose = read_photo(face.photo), rotation.from_angles(*face.angles)
        square = face.square_in(*photo.shape[:2])
        own = head_of(square, pose)
        if index % 4 == 0 and 0 < own.x < photo.shape[1] and 0 < own.y < len(photo):
            close_ups[face.photo] = [Mark(own, True, pose, _DOUBT, *origin)]
            continue
        nearest = np.argpartition(-np.abs(poses @ np.array(pose, np.float32)), alike - 1)[:alike]
        head, path = people[random.choice(nearest.tolist())], out / "mixed" / f"{index:06d}.png"
        picture = with_face(read_layers(head.photo), head, photo, square)
        write_atomically(path, cv2.imencode(".png", picture)[1].tobytes())
        mixed[path] = [Mark(head.square, True, pose, _DOUBT, *origin)]
    write_marks(out / "close-ups.csv", close_ups)
    write_marks(out / "mixed.csv", mixed)


if __name__ == "__main__":
    app()
