"""The bundled models' names, and the open set."""

import pytest

from cbof import CbofError, HeadTracker, PoseEstimator, bundled_models
from cbof.runtime.inference.model_file import describe
from support.media import demo_frames
from support.tools import cbof, records


def test_the_names():
    assert bundled_models() == [
        *("detector", "detector-open", "head", "head-large", "head-open", "pose", "pose-large")
    ]
    assert PoseEstimator("open").name == "head-open"


@pytest.mark.parametrize("name", ["head-open", "detector-open"])
def test_an_open_model_owes_nothing_to_another(name):
    metadata = describe(name)
    assert "MIT" in metadata.terms and "commercial" not in metadata.terms
    assert "model-labelled" not in metadata.training_data
    assert metadata.training.get("init") is None


@pytest.mark.parametrize("name", ["open", "head-open", ["open"]])
def test_open_brings_its_own_detector(name):
    tracker = HeadTracker(model=name)
    assert tracker.terms == describe("open").terms
    faces = [face for frame in demo_frames()[:20] for face in tracker(frame).faces]
    assert len(faces) >= 10 and {face.model for face in faces} == {"head-open"}


def test_a_restricted_part_shows_in_the_terms(tracker):
    assert "commercial" in HeadTracker(model="open", detector="detector").terms
    assert "commercial" in HeadTracker(model=["open", "pose"]).terms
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
