import json
import os
import shutil
import socket
import sys

import cv2
import pytest
import torch

from cbof import CbofError, HeadTracker
from cbof.benchmarks.support.scenes import scene
from cbof.model.data.layouts import read_data
from cbof.model.tasks.registry import make_trainer
from cbof.model.training.batches import Batches
from cbof.model.training.checkpoint import BEST, LAST, Checkpoint
from cbof.model.training.cluster import Cluster
from cbof.model.training.optimiser import PARTS, Optimiser, part_of
from cbof.runtime.geometry.boxes import Square
from support.tools import assert_refused, call, cbof, start, wait_for
from support.training import train, trainer

TINY = {"resolutions": (24, 32), "width": 16, "codewords": 4, "hidden": 16}


def weights(path):
    return Checkpoint.load(path).network.state_dict()


def test_it_learns_and_eval_agrees_with_the_ladder(run, poses):
    ladder = Checkpoint.load(run).metadata.ladder
    assert [rung.resolution for rung in ladder] == [32, 40]
    assert max(rung.error for rung in ladder) < 4  # answering zero would score 6.8
    rows = json.loads(cbof("eval", run, poses, "--json").stdout)
    means = [row["mean"] for row in rows if row["band"] == "all"]
    assert means == pytest.approx([rung.error for rung in ladder], abs=0.01)


def test_a_killed_run_resumes_as_if_unbroken(classifier_run, classifying, tmp_path):
    with start(*classifying, "--out", tmp_path) as process:
        wait_for((tmp_path / LAST).exists, seconds=120)
        process.kill()
    assert Checkpoint.load(tmp_path / LAST).resume_state["step"] < 60
    assert "Resuming at step" in cbof(*classifying, "--out", tmp_path).stderr
    for name in (BEST, LAST):
        resumed, unbroken = weights(tmp_path / name), weights(classifier_run / name)
        torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)
    assert (tmp_path / "curves.csv").read_text() == (classifier_run / "curves.csv").read_text()


def test_the_seed_decides_a_pose_run_even_if_it_is_broken(poses, wider, tmp_path):
    options = {"scenes": [wider], "detector": "detector", "epochs": 2, "batch": 16, **TINY}
    first, other = (train(poses, tmp_path / str(seed), seed=seed, **options) for seed in (0, 1))
    next(step for step in trainer(poses, tmp_path / "broken", **options).run() if step.ladder)
    assert train(poses, tmp_path / "broken", **options) == first[2:] != other[2:]


def test_a_run_of_few_steps_validates_as_well_as_it_trains(shapes, classifier_run, tmp_path):
    options = {"init": str(classifier_run), "codewords": 128, "grid": 1, "epochs": 8}
    assert train(shapes, tmp_path, **options)[-1].ladder[-1].error == 0


def test_a_long_first_epoch_is_saved_on_the_way(shapes, tmp_path, monkeypatch):
    monkeypatch.setattr("cbof.model.training.trainer._SAVE_EVERY_SECONDS", 0)
    next(trainer(shapes, tmp_path, batch=8, **TINY).run())
    assert trainer(shapes, tmp_path, batch=8, **TINY).step == 1


def test_another_runs_folder_is_not_overwritten(run, poses, tmp_path):
    before = (run / LAST).read_bytes()
    with pytest.raises(CbofError, match="holds a run with epochs 45, not 2"):
        trainer(poses, run, epochs=2)
    with pytest.raises(CbofError, match="also an input"):
        trainer(poses, run, init=str(run))
    assert (run / LAST).read_bytes() == before
    (tmp_path / "settings.json").write_text("someone else's")
    with pytest.raises(CbofError, match=r"settings\.json is not a run's"):
        trainer(poses, tmp_path, **TINY)


@pytest.mark.parametrize("rate", [1e3, 1e30])
def test_divergence_stops_with_the_cure(shapes, tmp_path, rate):
    with pytest.raises(CbofError, match=r"diverged.*--learning-rate"):
        train(shapes, tmp_path, learning_rate=rate, epochs=5, **TINY)


@pytest.mark.parametrize(
    ("options", "learning"),
    [
        ({"warm_up": 1}, {"head"}),
        ({"backbone_rate": 0.0, "sigma_rate": 0.0}, {"head", "codebook"}),
        (
            {"codebook_init": "random", "optimiser": "adam"},
            {"head", "codebook", "sigma", "backbone"},
        ),
    ],
)
def test_each_part_has_its_own_rate(shapes, tmp_path, options, learning):
    running = trainer(shapes, tmp_path, epochs=1, **TINY | options)
    before = {name: x.clone() for name, x in running.network.named_parameters()}
    list(running.run())
    after = running.network.named_parameters()
    assert {part_of(name) for name, x in after if not torch.equal(x, before[name])} == learning


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gamma": 3.0}, "--gamma is not for this classification"),
        ({"pooling": "median"}, "not one of: cbof"),
        ({"pooling": "flatten", "resolutions": (24, 32)}, "one size only"),
        ({"backbone": "B", "resolutions": (16,)}, "cannot take 16 px"),
        ({"grid": 3, "resolutions": (16,)}, "smaller than the grid of 3"),
        ({"backbone": "A", "width": 8}, "--width is for the small backbone"),
        ({"init": "pose"}, "is a pose model, and the data is for classification"),
    ],
)
def test_a_choice_that_cannot_work_is_named(shapes, tmp_path, options, message):
    with pytest.raises(CbofError, match=message):
        trainer(shapes, tmp_path, **options)


def test_fine_tuning_starts_from_the_bundled_model_and_keeps_its_terms(poses, tmp_path):
    train(poses, tmp_path, init="pose", epochs=1, batch=16, terms="mine")
    tuned, bundled = Checkpoint.load(tmp_path).metadata, Checkpoint.load("pose").metadata
    assert tuned.resolutions == bundled.resolutions
    assert tuned.terms == f"{bundled.terms}; mine"
    name = "backbone.3.conv.weight"
    assert 0 < (weights(tmp_path)[name] - weights("pose")[name]).abs().max() < 0.01


@pytest.mark.parametrize(("finds", "prefix"), [("face", ""), ("head", "head_")])
def test_a_detector_learns_from_a_csv_of_boxes(tmp_path, finds, prefix):
    lines = [f"file,{prefix}x0,{prefix}y0,{prefix}x1,{prefix}y1"]
    for index in range(4):
        face = Square(60 + 30 * index, 80, 40)
        cv2.imwrite(str(tmp_path / f"{index}.png"), scene([face], (240, 160)))
        lines.append(",".join(map(str, (f"{index}.png", *face.box))))
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    steps = train(tmp_path, tmp_path / "run", width=16, epochs=100, batch=4)
    first, *_, last = (step.ladder[0].error for step in steps if step.ladder)
    assert first > 0.9 and last < 0.3
    assert Checkpoint.load(tmp_path / "run").metadata.coverage.finds == finds


def test_all_that_changes_the_result_stops_a_resume(shapes, poses, wider, tmp_path):
    shutil.copytree(shapes, photos := tmp_path / "photos")
    train(photos, tmp_path / "run", epochs=1, **TINY)
    with pytest.raises(CbofError, match="precision float32, not bfloat16"):
        make_trainer(
            {"data": photos, "out": tmp_path / "run", "epochs": 1} | TINY,
            read_data(photos),
            Cluster(precision="bfloat16"),
        )
    one, other, *_ = sorted(x for x in photos.iterdir() if x.is_dir())
    for old, new in ((one, photos / "spare"), (other, one), (photos / "spare", other)):
        old.rename(new)
    with pytest.raises(CbofError, match="data checksum"):
        train(photos, tmp_path / "run", epochs=1, **TINY)
    train(poses, tmp_path / "pose", scenes=[wider], epochs=1, **TINY)
    with pytest.raises(CbofError, match="detector None"):
        train(poses, tmp_path / "pose", scenes=[wider], detector="detector", epochs=1, **TINY)


def test_a_weight_that_is_freed_late_takes_steps_of_the_usual_size():
    network = torch.nn.ParameterDict({name: torch.zeros(1) for name in ("early", "late")})
    optimiser = Optimiser(network, 0.0, muon=True)
    for step in range(301):
        for name in ("early", "late")[: 1 + (step == 300)]:
            network[name].grad = torch.ones(1)
        optimiser.step(dict.fromkeys(PARTS, 0.01))
    assert network["late"].item() == pytest.approx(-0.01)


DATA_PARALLEL = """
import sys, torch
from pathlib import Path
from cbof.model.training.cluster import Cluster
from cbof.model.data.layouts import read_data
from cbof.model.tasks.registry import make_trainer

data, out, cluster = Path(sys.argv[1]), Path(sys.argv[2]), Cluster.join("cpu")
def run(folder, steps=None):
    # Each process has its own folder, as on machines that share no disk.
    options = dict(resolutions=(24, 32), width=16, codewords=4, epochs=3, batch=16, warm_up=1)
    options |= dict(data=data, out=out / f"{folder}{cluster.rank}")
    trainer = make_trainer(options, read_data(data), cluster)
    next((x for x in trainer.run() if x.step == steps), None)
    return trainer
unbroken = run("unbroken")
run("broken", 2 * unbroken.task.steps_per_epoch)
states = [trainer.network.state_dict() for trainer in (unbroken, run("broken"))]
torch.save(states, out / f"{cluster.rank}.pt")
cluster.leave()
"""


def torchrun(*arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    place = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", port]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    call(sys.executable, "-m", "torch.distributed.run", *place, *arguments, env=environment)


@pytest.mark.parametrize("dataset", ["shapes", "poses"])
def test_two_processes_stay_in_step_and_resume(dataset, request, tmp_path):
    (script := tmp_path / "train.py").write_text(DATA_PARALLEL)
    torchrun(script, request.getfixturevalue(dataset), tmp_path)
    first, *others = (state for rank in (0, 1) for state in torch.load(tmp_path / f"{rank}.pt"))
    for state in others:
        torch.testing.assert_close(state, first, rtol=0, atol=0)
    assert not (tmp_path / "unbroken1").exists()


def test_the_same_command_learns_under_torchrun(classifying, tmp_path):
    torchrun("-m", "cbof", *classifying, "--out", tmp_path)
    metadata = Checkpoint.load(tmp_path).metadata
    assert metadata.training["processes"] == 2
    assert max(rung.error for rung in metadata.ladder) == 0


def test_processes_share_out_each_epoch():
    shares = [Batches(60, (24, 32), 20, 0, Cluster(rank=rank, processes=2)) for rank in (0, 1)]
    steps = range(shares[0].steps_per_epoch)
    taken = [i for share in shares for step in steps for part in share.indices(step) for i in part]
    assert sorted(taken) == list(range(60))


STORE = """
import resource, numpy as np
from cbof.model.data.store import ImageStore
for count in (300, 3000):
    store = ImageStore(np.full((200, 200, 3), i % 256, np.uint8) for i in range(count))
    order = np.random.default_rng(0).permutation(count)
    assert all(store[i].min() == i % 256 for i in order)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)
"""


def test_ten_times_the_photos_need_no_more_memory():
    few, many = map(float, call(sys.executable, "-c", STORE).split())
    assert many - few < 60  # MB, for 324 MB more of pixels


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU and PyTorch for it")
def test_the_same_commands_on_a_gpu(classifying, training, tmp_path):
    for name, command, most in (("classifier", classifying, 0), ("pose", training, 4)):
        assert "on cuda" in cbof(*command, "--out", tmp_path / name).stderr
        assert Checkpoint.load(tmp_path / name).metadata.ladder[-1].error <= most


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


@pytest.mark.parametrize(
    ("name", "published"),
    [("pose", {32: 4.11, 48: 3.85, 64: 3.72}), ("pose-large", {48: 3.65, 64: 3.42, 80: 3.45})],
)
def test_the_bundled_models_on_aflw2000(data, name, published):
    rows = json.loads(cbof("eval", name, data / "aflw2000", "--json").stdout)
    means = {row["resolution"]: row["mean"] for row in rows if row["band"] == "all"}
    assert rows[0]["faces"] == 1969
    assert means == pytest.approx(published, abs=0.03)
    profiles = [row["yaw"] for row in rows if row["band"] == "60°+"]
    assert len(profiles) == len(means)
    assert max(profiles) < 7
