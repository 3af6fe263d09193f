"""The bundled models' names, and the open set."""

import re
import shutil

import pytest

from cbof import CbofError, HeadTracker, PoseEstimator, bundled_models
from cbof.benchmarks.support.scenes import scene
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.inference import bundled
from cbof.runtime.inference.model_file import describe
from cbof.runtime.inference.terms import restrictions
from support.media import demo_frames
from support.tools import cbof, records

OPEN_SET = ["body-detector-open", "detector-open", "head-open", "person-open", "pose-open"]


def test_the_names():
    default = ["body-detector", "detector", "head", "head-large", "person", "pose", "pose-large"]
    assert bundled_models() == sorted(default + OPEN_SET)
    assert PoseEstimator("open").name == "head-open"


@pytest.mark.parametrize("name", OPEN_SET)
def test_an_open_model_names_only_open_sources(name):
    metadata = describe(name)
    assert "MIT" in metadata.terms and "commercial" not in metadata.terms
    assert not re.search("AFLW|WIDER|opentrack|pose-large", metadata.training_data)


@pytest.mark.parametrize(
    ("name", "answering"),
    [
        ("open", {"head-open", "pose-open"}),
        (["open", "pose-open"], {"head-open", "pose-open"}),
        ("head-open", {"head-open"}),
        ("pose-open", {"pose-open"}),
    ],
)
def test_open_brings_its_own_detector(name, answering):
    tracker = HeadTracker(model=name)
    assert "MIT" in tracker.terms and not restrictions(tracker.terms)
    faces = [face for frame in demo_frames()[:90] for face in tracker(frame).faces]
    assert len(faces) >= 10 and {face.model for face in faces} == answering


def test_open_finds_a_real_face_with_no_shoulders():
    face = Square(64, 64, 80)
    (found,) = HeadTracker(model="open").photo(scene([face], (128, 128), roll=15)).faces
    assert Square.around(found.box).iou(face) > 0.7 and found.roll == pytest.approx(15, abs=6)


def test_a_restricted_part_shows_in_the_terms(tracker):
    assert "commercial" in HeadTracker(model="open", detector="detector").terms
    assert "commercial" in HeadTracker(model=["head-open", "pose"]).terms
    assert "MIT" not in tracker.terms


def test_the_command_line_takes_open(clip):
    done = cbof("run", clip, "--model", "open", "--max-frames", 3)
    assert done.returncode == 0 and len(records(done.stdout)) == 3


def test_a_run_named_open_is_not_taken_for_it(tmp_path, monkeypatch):
    (tmp_path / "open").mkdir()
    (tmp_path / "open" / "best.safetensors").touch()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(CbofError, match=r"write \./open"):
        HeadTracker(model="open")


def test_the_open_models_are_the_default_where_there_are_no_others(tmp_path, monkeypatch):
    restricted = shutil.copy(bundled.bundled_path("pose"), tmp_path / "mine.onnx")
    (folder := tmp_path / "models").mkdir()
    for name in OPEN_SET:
        shutil.copy(bundled.bundled_path(name), folder)
    monkeypatch.setattr(bundled, "_FOLDER", folder)
    assert PoseEstimator().name == "pose-open"
    assert [x.stem for x in bundled.default_models()] == ["head-open", "person-open", "pose-open"]
    detectors = bundled.bundled_detectors([describe(restricted).terms])
    assert [x.stem for x in detectors.values()] == ["detector-open", "body-detector-open"]
    with pytest.raises(CbofError, match="pose is neither a file nor one of: body-detector-open"):
        PoseEstimator("pose")
