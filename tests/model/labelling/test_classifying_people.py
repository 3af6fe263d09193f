"""From rendered footage, through sorted crops, to a label on each tracked person."""

import json
import shutil

import pytest

from cbof import CbofError, HeadTracker
from cbof.export import export
from cbof.model.data.layouts import read_data
from cbof.model.data.splits import train_and_val
from cbof.model.labelling.footage import SetWriter
from cbof.runtime import demo
from cbof.runtime.geometry.boxes import iou
from cbof.runtime.inference.model_file import describe
from support.media import read_video, write_video
from support.tools import assert_refused, cbof, records
from support.training import train, trainer

CLIPS = {"first": slice(0, 36), "second": slice(36, 72)}
UNSEEN = slice(72, 102)


def class_of(box, index):
    """The demo's runner wears red, and the bystanders do not."""
    return "runner" if iou(box, demo.truth()["body_boxes"][index]) > 0.4 else "other"


@pytest.fixture(scope="module")
def frames():
    return read_video(demo.CLIP)


@pytest.fixture(scope="module")
def crops(frames, tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    videos = [write_video(folder / f"{name}.mp4", frames[x]) for name, x in CLIPS.items()]
    SetWriter(HeadTracker(smooth=False), folder / "set").label(videos)
    return folder / "set" / "crops"


@pytest.fixture(scope="module")
def sorted_bodies(crops, tmp_path_factory):
    """Whole tracks are moved, as a user would move them."""
    folder = tmp_path_factory.mktemp("sorted")
    for row in read_data(crops.parent / "bodies", "person").people:
        clip, _, frame = row.photo.stem.split("-")
        for body in (x for x in row.bodies if x.person):
            track = "-track".join(body.person.rsplit("-", 1))
            if not any(folder.glob(f"*/{track}")):
                name = class_of(body.box, CLIPS[clip].start + int(frame))
                shutil.copytree(crops / "bodies" / track, folder / name / track)
    return folder


def test_a_track_stays_on_one_side_of_the_split(sorted_bodies):
    sides = train_and_val(read_data(sorted_bodies).photos, sorted_bodies)
    training, held_out = ({x.photo.parent.name for x in side} for side in sides)
    assert len(held_out) == 2 and training and training.isdisjoint(held_out)


def test_heads_and_bodies_are_not_mixed(crops, sorted_bodies, tmp_path):
    with pytest.raises(CbofError, match=r"--part is head, but .* shows a body"):
        trainer(sorted_bodies, tmp_path, part="head")
    with pytest.raises(CbofError, match="from heads or from bodies"):
        trainer(crops, tmp_path)


def test_the_whole_way(frames, sorted_bodies, tmp_path):
    train(sorted_bodies, tmp_path, width=16, codewords=8, resolutions=(24,), epochs=60)
    export(tmp_path, model := tmp_path / "teams.onnx")
    assert (describe(model).part, describe(model).preprocessing.view) == ("body", 1.15)
    video = write_video(tmp_path / "unseen.mp4", frames[UNSEEN])
    answers = [
        (face["prediction"]["label"], class_of(face["body_box"], UNSEEN.start + record["frame"]))
        for record in records(cbof("run", video, "--classify", model, "--budget", "200ms").stdout)
        for face in record["faces"]
        if "body_box" in face and "prediction" in face
    ]
    assert {true for _, true in answers} == {"runner", "other"} and len(answers) > 40
    assert sum(said == true for said, true in answers) > 0.9 * len(answers), json.dumps(answers)
    assert_refused(cbof("run", video, "--classify", model, "--out", model), "also an input")
    with pytest.raises(CbofError, match="is a pose model, not classification"):
        HeadTracker(classify="pose")
