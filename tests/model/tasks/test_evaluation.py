"""Evaluation that does not flatter, and terms that travel."""

import csv
import shutil

import cv2
import pytest

import cbof
from cbof.model.data.layouts import read_data
from cbof.model.data.splits import train_and_val
from cbof.model.training.checkpoint import Checkpoint
from support import tools
from support.photos import drawing
from support.training import train

TINY = {"resolutions": (24, 32), "width": 16, "codewords": 4, "hidden": 16, "epochs": 1}


def test_a_run_is_scored_on_what_it_held_out(
    classifier_run, classifier_file, shapes, unseen, tmp_path
):
    moved = shutil.copytree(shapes, tmp_path / "elsewhere")
    for model, data, count in ((classifier_file, moved, 6), (classifier_file, unseen, 15)):
        assert cbof.evaluate(model, data)[0]["photos"] == count
    done = tools.cbof("eval", classifier_run, shapes, check=True)
    assert "6 photos" in done.stderr and "held out" in done.stderr and "stripes" in done.stdout
    assert (classifier_run / "eval" / "confusion.png").exists()


def test_each_class_and_each_wrong_photo_is_named(classifier_file, unseen, tmp_path):
    data = shutil.copytree(unseen, tmp_path / "data")
    shutil.copy(data / "stripes" / "100.png", data / "disc" / "=odd.png")
    row = cbof.evaluate(classifier_file, data, out=tmp_path / "review")[-1]
    disc, _, stripes = row["classes"]
    assert (disc["photos"], disc["error"], stripes["precision"]) == pytest.approx(
        (6, 100 / 6, 500 / 6)
    )
    (wrong,) = csv.DictReader((tmp_path / "review" / "wrong.csv").open())
    assert wrong["file"].endswith("=odd.png") and (wrong["true class"], wrong["answer"]) == (
        "disc",
        "stripes",
    )


def test_a_rare_class_counts_in_training_and_in_validation(tmp_path):
    for part, counts, first in (("data", (400, 10), 0), ("test", (30, 30), 1000)):
        for shape, count in zip(("disc", "ring"), counts, strict=True):
            (folder := tmp_path / part / shape).mkdir(parents=True)
            for seed in range(first, first + count):
                cv2.imwrite(str(folder / f"{seed}.png"), drawing(shape, seed))
    _, val = train_and_val(read_data(tmp_path / "data").photos, tmp_path)
    assert sum(photo.label == "ring" for photo in val) == 3
    steps = train(
        tmp_path / "data", tmp_path / "run", **TINY | {"resolutions": (32,), "epochs": 12}
    )
    assert steps[-1].ladder[0].error == 0
    assert (
        max(x["error"] for x in cbof.evaluate(tmp_path / "run", tmp_path / "test")[0]["classes"])
        < 15
    )


def test_pose_gets_a_sheet_of_its_worst_errors(poses, renders, tmp_path):
    for model, data in (("pose", poses), ("head", renders / "heads")):
        cbof.evaluate(model, data, resolutions=32, out=tmp_path / model)
        assert cv2.imread(str(tmp_path / model / "worst.jpg")).shape[0] % 128 == 0


def test_terms_travel_with_a_models_answers(poses, tmp_path):
    table, drawn = tmp_path / "x.csv", tmp_path / "drawn"
    tools.cbof("predict", "pose-large", poses, "--out", table, "--draw", drawn, check=True)
    assert len(list(drawn.iterdir())) == 40
    train(table, tmp_path / "run", terms="mine", batch=8, **TINY)
    metadata = Checkpoint.load(tmp_path / "run").metadata
    assert metadata.task == "pose"
    assert metadata.training_data == "x.csv, model-labelled by pose-large"
    assert metadata.terms == "Non-commercial research only; mine"


def test_frames_that_predict_labelled_are_split_by_clip(tmp_path):
    names = [
        f"{clip}_{number:03d}.png" for clip in ("hill", "road", "yard") for number in range(20)
    ]
    for name in names:
        (tmp_path / name).touch()
    rows = "".join(f"{name},1,10,0,0\n" for name in names)
    (table := tmp_path / "x.csv").write_text("file,latency_ms,yaw,pitch,roll\n" + rows)
    _, val = train_and_val(read_data(table).faces, table)
    assert len(val) == 20 and len({face.photo.name[:4] for face in val}) == 1


def test_a_back_of_a_head_is_learnt_as_no_face(poses, renders, tmp_path):
    plain, taught = (
        train(poses, tmp_path / str(len(x)), backs=x, batch=16, **TINY)
        for x in ([], [renders / "heads"])
    )
    assert plain != taught
    with pytest.raises(cbof.CbofError, match="turned away"):
        train(poses, tmp_path / "other", backs=[_frontal_heads(tmp_path, poses)], **TINY)


def _frontal_heads(folder, poses):
    table = folder / "frontal.csv"
    table.write_text(f"file,x0,y0,x1,y1,yaw,pitch,roll\n{poses}/images/0.png,0,0,99,99,10,0,0")
    return table
