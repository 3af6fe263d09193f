"""The whole way of `--classify`, on renders: label footage, sort its tracks, train, and track.

People walk and run in red or blue, with a helmet or without. The test shows other people.
"""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Annotated, NamedTuple

import cv2
import numpy as np
import typer

from cbof.benchmarks.papers.report import table
from cbof.export.verb import export_file
from cbof.model.data.layouts import read_data
from cbof.model.labelling.crops import FOLDERS
from cbof.model.labelling.footage import SetWriter
from cbof.model.synthetic import headwear
from cbof.model.synthetic.avatar import Avatar
from cbof.model.synthetic.looks import NEVER, random_light, random_look
from cbof.model.synthetic.motion.clips import Clip, Motions, find_motions
from cbof.model.synthetic.motion.gaits import Gait
from cbof.model.synthetic.motion.skeleton import turned
from cbof.model.synthetic.sets import splits
from cbof.model.synthetic.stage import grounds
from cbof.model.synthetic.stage.character import Character
from cbof.model.synthetic.stage.figure import View
from cbof.model.synthetic.stage.kits import paint, random_kit
from cbof.model.synthetic.stage.painter import Painter, Scenery
from cbof.model.tasks.verbs import train
from cbof.runtime.geometry.boxes import Box, iou
from cbof.runtime.images import Image
from cbof.runtime.paths import files_under
from cbof.runtime.sinks.drawing import drawn
from cbof.runtime.tracking.tracker import HeadTracker

_SIZE, _FOCAL, _FPS, _FRAMES, _PEOPLE = (640, 360), 640.0, 10, 20, 6
_TEAMS = {"red": (0.1, 0.1, 0.75), "blue": (0.75, 0.25, 0.1)}
_GROUNDS = ("grass", "asphalt", "dirt", "sand", "paving")
_QUESTIONS = {"body": "Which team, from the body", "head": "Helmet or none, from the head"}


class Footage(NamedTuple):
    video: Path
    classes: list[dict[str, str]]  # each person's, by the part that shows it
    boxes: list[list[Box]]  # of their bodies, in each frame

    def class_at(self, frame: int, box: Box, part: str) -> str | None:
        overlaps = [iou(box, x) for x in self.boxes[frame]]
        return self.classes[int(np.argmax(overlaps))][part] if max(overlaps) > 0.4 else None


def filmed(
    avatars: Sequence[Path], gaits: Sequence[Gait], painter: Painter, video: Path
) -> Footage:
    random = Random(video.stem)
    classes = [
        {"body": random.choice(list(_TEAMS)), "head": ("helmet", "none")[x % 2]}
        for x in range(_PEOPLE)
    ]
    cast = [_dressed(Avatar.load(random.choice(avatars)), x, random) for x in classes]
    writer, boxes = cv2.VideoWriter(str(video), cv2.VideoWriter.fourcc(*"MJPG"), _FPS, _SIZE), []
    for image, bodies in _frames(cast, gaits, painter, random):
        writer.write(image)
        boxes.append(bodies)
    writer.release()
    return Footage(video, classes, boxes)


def _dressed(avatar: Avatar, classes: dict[str, str], random: Random) -> Character:
    look = random_look(avatar, random)._replace(extras=[], hair_from=NEVER, brim=0.0)
    if classes["head"] == "helmet":
        colour = paint(random)
        shell = look.top._replace(colour=colour, second=colour)
        look = look._replace(extras=[(headwear.helmet(avatar, random), shell)])
    kit = random_kit(random)._replace(top=_TEAMS[classes["body"]], sleeves=0.4, own=False)
    return Character(avatar, look, kit)


def _frames(
    cast: Sequence[Character], gaits: Sequence[Gait], painter: Painter, random: Random
) -> Iterator[tuple[Image, list[Box]]]:
    scenery = Scenery(grounds.made_up(random.choice(_GROUNDS), random), random_light(random))
    ways = [
        (random.choice(gaits), random.uniform(0, 360), (1.5 * x - 3.75, 0, random.uniform(-1, 3)))
        for x in random.sample(range(_PEOPLE), _PEOPLE)
    ]
    tilt, away = random.uniform(15, 35), random.uniform(9, 14)
    for time in np.arange(_FRAMES) / _FPS - _FRAMES / _FPS / 2:
        figures = []
        for who, (gait, bearing, middle) in zip(cast, ways, strict=True):
            east, _, north = middle + turned(bearing) @ (0, 0, gait.speed * time)
            figures.append(gait.figure(who, (east, north), bearing, time + 9))
        position = turned(12 * time, tilt) @ (0, 0, -away)
        view = View.toward(_SIZE, _FOCAL, position, (0, -0.8, 0))
        yield painter.draw(figures, view, scenery).image, [x.body_box(view) for x in figures]


def sort_tracks(labelled: Path, clips: Sequence[Footage], part: str, out: Path) -> Path:
    """As the user would: each track's folder goes to the class that it mostly shows."""
    by_name, votes = {x.video.stem: x for x in clips}, defaultdict[str, Counter[str]](Counter)
    for scene in read_data(labelled / "bodies", "detector").people:
        name, _, frame = scene.photo.stem.split("-")
        for body in (x for x in scene.bodies if x.person):
            if found := by_name[name].class_at(int(frame), body.box, part):
                votes["-track".join(body.person.rsplit("-", 1))][found] += 1
    for track in (x for x in (labelled / FOLDERS[part]).iterdir() if x.name in votes):
        shutil.copytree(track, out / votes[track.name].most_common(1)[0][0] / track.name)
    return out


def _percent_right(model: Path, clips: Sequence[Footage], part: str, smooth: bool) -> str:
    tracker, right = HeadTracker(classify=model, smooth=smooth), []
    for clip in clips:
        for result in tracker.stream(clip.video):
            right += [
                face.prediction is not None and face.prediction.label == true
                for face in result.faces
                if face.body_box and (true := clip.class_at(result.frame, face.body_box, part))
            ]
        cv2.imwrite(str(model.with_name(f"{clip.video.stem}.jpg")), drawn(result))
    return f"{np.mean(right):.1%} of {len(right)}"


def main(
    avatars: Path,
    motions: Path,
    out: Annotated[Path, typer.Option(help="A new folder.")] = Path("runs/people"),
    clips: Annotated[int, typer.Option(min=2, help="Of footage; half as many test.")] = 8,
    epochs: int = 10,
) -> None:
    cv2.setNumThreads(1)
    out.mkdir(parents=True)
    sides = splits([x for x in files_under(avatars) if x.suffix.lower() in (".glb", ".gltf")])
    moves, painter = Motions([Clip.load(x) for x in find_motions(motions)]), Painter()
    gaits = [Gait.find(moves, activity) for activity in ("walk", "run")]
    own, test = (
        [
            filmed([x for x in sides if sides[x] == side], gaits, painter, out / f"{side}{n}.avi")
            for n in range(count)
        ]
        for side, count in (("train", clips), ("test", clips // 2))
    )
    SetWriter(HeadTracker(smooth=False), out / "set").label([clip.video for clip in own])
    rows = []
    for part, question in _QUESTIONS.items():
        data = sort_tracks(out / "set", own, part, out / f"sorted-{part}")
        model = export_file(train(data, out / part, augment="mirror", epochs=epochs))
        right = [_percent_right(model, test, part, smooth) for smooth in (False, True)]
        rows.append([question, len(list(data.glob("*/*"))), *right])
    header = ["Question", "Tracks sorted", "Each frame alone", "Steadied"]
    print(table("Answers that are right, over every tracked person in every frame", header, rows))


if __name__ == "__main__":
    typer.run(main)
