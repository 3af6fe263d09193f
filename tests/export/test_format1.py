"""Files that cbof 0.1.0 saved give the answers that they gave then."""

import json
import shutil

import numpy as np
import pytest

from cbof import CbofError, HeadTracker, PoseEstimator
from cbof.export import export
from cbof.model.tasks.testing import open_network
from support.tools import ROOT
from support.training import train

FILES = ROOT / "tests" / "format1"
ANSWERS = json.loads((FILES / "answers.json").read_text())


def answer(path):
    network, metadata = open_network(str(path))
    values = np.arange(metadata.preprocessing.channels * 1024) / 7
    return network(np.sin(values, dtype=np.float32).reshape(1, -1, 32, 32)).ravel()


@pytest.mark.parametrize("name", ANSWERS)
def test_the_same_answer(name):
    in_int8 = name == "detector.onnx"  # which CPUs round differently
    np.testing.assert_allclose(answer(FILES / name), ANSWERS[name], atol=0.3 if in_int8 else 1e-3)


def test_a_checkpoint_exports(tmp_path):
    export(FILES / "detector.safetensors", tmp_path / "new.onnx")
    np.testing.assert_allclose(
        answer(tmp_path / "new.onnx"), ANSWERS["detector.safetensors"], atol=1e-3
    )


def test_its_face_detector_and_pose_model_still_run(clip):
    results = list(HeadTracker(detector=FILES / "detector.onnx").stream(clip))
    assert [[face.id for face in result.faces] for result in results] == [[1]] * 30
    assert PoseEstimator(FILES / "pose.onnx").estimate(results[0].image, [[105, 85, 175, 155]])


def test_its_run_is_kept_and_can_be_gone_on_from(poses, tmp_path):
    (run := tmp_path / "run").mkdir()
    last = shutil.copy(FILES / "pose.safetensors", run / "last.safetensors")
    with pytest.raises(CbofError, match="--init"):
        train(poses, run, epochs=1)
    assert train(poses, tmp_path / "new", init=str(last), epochs=1)[-1].ladder
