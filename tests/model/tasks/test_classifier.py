"""From a folder of photos to answers on the device."""

import csv
import json
import subprocess
import sys

import cv2
import numpy as np
import pytest

from cbof import CbofError, Classifier, HeadTracker
from cbof.export import export
from cbof.model.training.checkpoint import Checkpoint
from cbof.runtime.images import read_photo
from support.media import write_video
from support.photos import SHAPES, drawing
from support.tools import assert_refused, cbof, records
from support.training import train

WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from cbof.__main__ import main; main()"


def test_predict_names_unseen_photos_without_torch(classifier_file, unseen):
    command = [sys.executable, "-c", WITHOUT_TORCH, "predict", classifier_file, unseen]
    answers = records(subprocess.run(command, capture_output=True, text=True).stdout)
    assert len(answers) == 15
    for answer in answers:
        assert answer["file"].startswith(str(unseen / answer["label"]))
        assert answer["confidence"] == max(answer["scores"].values()) > 0.5


def test_a_run_leaves_its_settings_curves_and_best_checkpoint(classifier_run):
    settings = json.loads((classifier_run / "settings.json").read_text())
    assert (settings["task"], settings["codewords"], settings["epochs"]) == (
        "classification",
        8,
        30,
    )
    curves = np.loadtxt(classifier_run / "curves.csv", delimiter=",", skiprows=1)
    assert curves.shape == (30, 4)
    assert curves[-1, 1] < curves[0, 1] / 2
    best = Checkpoint.load(classifier_run).metadata
    assert best.class_names == SHAPES
    assert sum(rung.error for rung in best.ladder) == curves[:, 2:].sum(1).min()
    assert read_photo(classifier_run / "curves.png").size


def test_eval_takes_sizes_never_trained_on(classifier_file, unseen):
    done = cbof("eval", classifier_file, unseen, "--resolutions", "27,32", "--json")
    rows = json.loads(done.stdout)
    assert [(row["resolution"], row["photos"]) for row in rows] == [(27, 15), (32, 15)]
    assert max(row["error"] for row in rows) < 10


def test_run_classifies_a_video_under_a_budget(classifier_file, tmp_path):
    frames = [drawing(shape, 200 + i, (112, 88)) for shape in ("disc", "ring") for i in range(5)]
    video, out = write_video(tmp_path / "in.mp4", frames), tmp_path / "out.csv"
    options = ["--budget", "50ms", "--out", out, "--video", tmp_path / "drawn.mp4"]
    done = cbof("run", video, "--model", classifier_file, *options)
    assert "frames spent" in done.stderr
    rows = list(csv.DictReader(out.open()))
    assert [row["label"] for row in rows] == ["disc"] * 5 + ["ring"] * 5
    assert {row["budget_ms"] for row in rows} == {"50.0"}
    assert cv2.VideoCapture(str(tmp_path / "drawn.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 10


def test_any_kind_of_frame_gives_the_same_answer(classifier_file):
    classifier, image = Classifier(classifier_file), drawing("ring", 300)
    expected = classifier.predict(image, resolution=32)
    assert (expected.label, expected.resolution) == ("ring", 32)
    for frame in (cv2.cvtColor(image, cv2.COLOR_BGR2BGRA), image.astype(np.uint16) * 257):
        assert classifier.predict(frame, resolution=32) == expected
    assert classifier.predict(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), 32).label == "ring"


def test_the_wrong_kind_of_model_or_option_is_named(classifier_file, clip):
    with pytest.raises(CbofError, match="is a classification model, not pose"):
        HeadTracker(model=classifier_file)
    with pytest.raises(CbofError, match="is a pose model, not classification"):
        Classifier("pose")
    assert_refused(cbof("run", clip, "--model", classifier_file, "--fov", 60), "--fov", "pose")
    done = cbof("run", clip, "--model", classifier_file, "--send", "mavlink://127.0.0.1:9")
    assert_refused(done, "head poses only")


def test_a_regression_answers_in_the_targets_own_units(tmp_path):
    lines = ["file,Litres"]
    for index, rows in enumerate(np.random.default_rng(0).integers(2, 31, 80)):
        image = np.zeros((32, 32), np.uint8)
        image[-rows:] = 200
        cv2.imwrite(str(tmp_path / f"{index}.png"), image)
        lines.append(f"{index}.png,{5000 + 100 * rows}")
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    options = {"resolutions": (32,), "width": 16, "codewords": 8, "hidden": 32, "dropout": 0.0}
    train(tmp_path, tmp_path / "run", target=["Litres"], epochs=40, **options)
    export(tmp_path / "run", tmp_path / "tank.onnx")
    answer = Classifier(tmp_path / "tank.onnx").predict(tmp_path / "79.png")
    assert answer.label is None
    assert answer.scores == {"Litres": pytest.approx(5000 + 100 * rows, abs=200)}
    assert answer.to_record()["values"].keys() == {"Litres"}
