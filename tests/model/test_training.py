import json

import pytest
import torch

from cbof import CbofError, HeadTracker
from cbof.model import recipes
from cbof.model.checkpoint import BEST, LAST, Checkpoint
from cbof.model.trainer import Settings, Trainer
from support.tools import assert_refused, cbof, start, wait_for


def test_it_learns_and_eval_agrees_with_the_ladder(run, poses):
    ladder = Checkpoint.load(run).description.ladder
    assert [rung.resolution for rung in ladder] == [32, 40]
    assert max(rung.error for rung in ladder) < 4  # answering zero would score 6.8
    rows = json.loads(cbof("eval", run, poses, "--json").stdout)
    means = [row["mean"] for row in rows if row["band"] == "all"]
    assert means == pytest.approx([rung.error for rung in ladder], abs=0.01)


def test_a_killed_run_resumes_as_if_unbroken(run, training, tmp_path):
    with start(*training, "--out", tmp_path) as process:
        wait_for((tmp_path / LAST).exists, seconds=120)
        process.kill()
    assert Checkpoint.load(tmp_path / LAST).resume_state["step"] < 90
    assert "Resuming at step" in cbof(*training, "--out", tmp_path).stderr
    for name in (BEST, LAST):
        resumed, unbroken = (Checkpoint.load(folder / name).network for folder in (tmp_path, run))
        torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)


def trainer(poses, folder, seed=0, rate=4e-3, scenes=None):
    task, checksum = recipes.pose_task(
        poses, scenes, (32,), 16, seed, "detector" if scenes else None
    )
    return Trainer(task, Settings(2, 16, rate, seed, (32,), checksum), folder, "test", "none")


def test_the_seed_decides_the_run(poses, wider, tmp_path):
    first, again, other = (
        [step.loss for step in trainer(poses, tmp_path / name, seed, scenes=wider).run()]
        for name, seed in (("a", 0), ("b", 0), ("c", 1))
    )
    assert first == again != other


def test_another_runs_folder_is_not_overwritten(run, poses):
    before = (run / LAST).read_bytes()
    with pytest.raises(CbofError, match="holds a run with epochs 45, not 2"):
        trainer(poses, run)
    assert (run / LAST).read_bytes() == before


def test_divergence_stops_with_the_cure(poses, tmp_path):
    with pytest.raises(CbofError, match=r"diverged.*--learning-rate"):
        list(trainer(poses, tmp_path, rate=1e30).run())


def test_a_detector_trains_exports_and_runs(wider, poses, clip, tmp_path):
    done = cbof(
        "train", wider, "--portraits", poses, "--epochs", 2, "--batch", 4, "--out", tmp_path
    )
    assert done.returncode == 0, done.stderr
    assert "--detector" in cbof("export", tmp_path).stderr
    assert len(list(HeadTracker(detector=tmp_path / "best.onnx").stream(clip))) == 30


def test_missing_data_leaves_nothing(tmp_path):
    assert_refused(
        cbof("train", tmp_path / "absent", "--out", tmp_path / "run"), "absent", "not exist"
    )
    assert not list(tmp_path.iterdir())


def test_the_bundled_model_on_aflw2000(data):
    rows = json.loads(cbof("eval", "pose", data / "aflw2000", "--json").stdout)
    means = {row["resolution"]: row["mean"] for row in rows if row["band"] == "all"}
    assert rows[0]["faces"] == 1969
    assert means[32] <= 5.0
    assert min(means.values()) <= 4.2
    profiles = [row["yaw"] for row in rows if row["band"] == "60°+"]
    assert len(profiles) == len(means)
    assert max(profiles) < 7
