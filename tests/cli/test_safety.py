"""Nothing leaks, nothing is lost, and a mistake is named."""

import os
import pickle
import platform
import subprocess
from importlib import metadata
from types import SimpleNamespace

import cv2
import pytest

from cbof import CbofError, HeadTracker
from cbof.benchmarks.support.scenes import PORTRAIT_FACE, portrait
from cbof.runtime.inference.backends import onnx_runtime
from cbof.runtime.platform import device
from cbof.runtime.sinks.senders import open_sender
from cbof.runtime.sources import open_source
from support.tools import CBOF, assert_refused, call, cbof, need, program, records


def test_nothing_is_stored_or_sent(clip, tmp_path):
    """With no network, so that a failure sends nothing either."""
    no_network = [program("unshare", "util-linux"), "--net", "--map-root-user"]
    need(not subprocess.run([*no_network, "true"]).returncode, "network namespaces")
    environment = {x: y for x, y in os.environ.items() if not x.startswith(("ORT_", "XDG_", "CI"))}
    (home := tmp_path / "home").mkdir()
    tracing = [program("strace", "strace"), "-f", "-e", "trace=socket", "-o", tmp_path / "trace"]
    call(*no_network, *tracing, *CBOF, "run", clip, env=environment | {"HOME": str(home)})
    assert not list(home.iterdir())
    assert "AF_INET" not in (tmp_path / "trace").read_text()


def test_earlier_outputs_are_moved_aside_unless_told(clip, tmp_path):
    outputs = "--out", tmp_path / "f.jsonl", "--video", tmp_path / "f.mp4"
    for frames in (1, 2, 3):
        done = cbof("run", clip, *outputs, "--max-frames", frames, check=True)
    assert "Moved the earlier f.jsonl to f.2.jsonl" in done.stderr
    cbof("run", clip, *outputs, "--max-frames", 4, "--overwrite", check=True)
    counts = {x.name: len(records(x.read_text())) for x in tmp_path.glob("*.jsonl")}
    assert counts == {"f.1.jsonl": 1, "f.2.jsonl": 2, "f.jsonl": 4}
    assert {x.name for x in tmp_path.glob("*.mp4")} == {"f.1.mp4", "f.2.mp4", "f.mp4"}


def test_predict_keeps_the_users_labels(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), portrait())
    (tmp_path / "labels.csv").write_text("mine")
    cbof("predict", "pose", tmp_path, "--out", tmp_path / "labels.csv", check=True)
    assert (tmp_path / "labels.1.csv").read_text() == "mine"


@pytest.mark.parametrize("scheme", ["tcp", "mqtt", "mavlnk"])
def test_an_unknown_scheme_is_refused(scheme):
    with pytest.raises(CbofError, match="mavlink://HOST:PORT"):
        open_sender(f"{scheme}://127.0.0.1:9")


def test_a_run_with_a_bundled_name_is_ambiguous_only_when_named(clip, tmp_path):
    (tmp_path / "pose").mkdir()
    (tmp_path / "pose" / "best.safetensors").touch()
    assert_refused(cbof("run", clip, "--model", "pose", cwd=tmp_path), "both", "./pose")
    assert cbof("run", clip, "--max-frames", 1, cwd=tmp_path).returncode == 0


def test_a_bad_box_is_named_by_its_row(estimator):
    with pytest.raises(CbofError, match=r"in row 2, is wholly outside"):
        estimator.estimate(portrait(), [PORTRAIT_FACE.box] * 2 + [[900, 0, 950, 50]])


def test_a_budget_may_be_text_and_an_estimator_pickles(estimator):
    tracker = HeadTracker("5ms")
    assert tracker.budget_ms == 5
    with pytest.raises(CbofError, match="each process"):
        pickle.dumps(tracker)
    twin, arguments = pickle.loads(pickle.dumps(estimator)), (portrait(), [PORTRAIT_FACE.box])
    assert twin.estimate(*arguments) == estimator.estimate(*arguments)


@pytest.mark.parametrize(
    ("version", "online", "refused"),
    [("1.23.2", "0-3", True), ("1.23.2", "0-5", False), ("1.27.0", "0-3", False)],
)
def test_cores_that_are_off_are_seen_before_the_import(
    tmp_path, monkeypatch, version, online, refused
):
    (tmp_path / "present").write_text("0-5\n")
    (tmp_path / "online").write_text(f"{online}\n")
    monkeypatch.setattr(device, "CPUS", tmp_path)
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    monkeypatch.setattr(metadata, "distributions", lambda name: [SimpleNamespace(version=version)])
    if refused:
        with pytest.raises(CbofError, match="nvpmodel"):
            onnx_runtime.library.__wrapped__()
    else:
        assert onnx_runtime.library.__wrapped__().InferenceSession


def test_an_old_opencv_is_named(monkeypatch):
    monkeypatch.setattr(cv2, "__version__", "4.5.4")
    with pytest.raises(CbofError, match=r"older than 4\.8"):
        open_source(0)
