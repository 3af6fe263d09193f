import json

import numpy as np
import onnx
import onnxruntime
import pytest

from cbof import CbofError, Classifier, PoseEstimator
from cbof.export import export_int8, int8
from cbof.runtime.inference.backends.agreement import sample_input
from cbof.runtime.inference.model_file import describe
from support.tools import ROOT, assert_refused, cbof


def test_a_pose_model_shrinks_and_its_ladder_is_its_own_error(poses, tmp_path):
    done = cbof("export", "pose", "--precision", "INT8", "--calibration", poses, cwd=tmp_path)
    assert "64 px: error" in done.stderr, done.stderr
    path = tmp_path / "pose.int8.onnx"
    metadata = describe(path)
    assert metadata.precision == "int8"
    assert path.stat().st_size < 2 * metadata.parameters
    assert str(ROOT).encode() not in path.read_bytes()
    tested = json.loads(cbof("eval", path, poses, "--json").stdout)
    assert [rung.error for rung in metadata.ladder] == pytest.approx(
        [row["mean"] for row in tested if row["band"] == "all"],
        abs=0.06,  # validation rounds its photos to grey first
    )
    assert [node.op_type for node in onnx.load(path).graph.node if node.domain] == ["BoFHistogram"]
    batch = sample_input((1, 45, 71), 3)
    (stock,) = onnxruntime.InferenceSession(path).run(None, {"image": batch})
    np.testing.assert_allclose(PoseEstimator(path).model.run(batch), stock, atol=1e-3)


def test_a_classifier_still_classifies(classifier_run, shapes, unseen, tmp_path):
    export_int8(classifier_run, path := tmp_path / "int8.onnx", shapes, plain=True)
    assert not onnx.load(path).functions
    classifier, photos = Classifier(path), sorted(unseen.glob("*/*"))
    assert [classifier.predict(x).label for x in photos] == [x.parent.name for x in photos]


def test_a_detector_is_measured_on_scenes(wider, tmp_path):
    faces = ROOT / "tests" / "format1" / "detector.safetensors"
    (row,) = export_int8(faces, path := tmp_path / "int8.onnx", wider)
    assert describe(path).ladder[0].error == pytest.approx(row.float_error, abs=0.05)


def test_a_calibration_that_ruins_it_writes_nothing(poses, tmp_path, monkeypatch):
    quantised = int8._quantised
    monkeypatch.setattr(
        int8, "_quantised", lambda model, inputs: quantised(model, [inputs[0] * 1000])
    )
    with pytest.raises(CbofError, match=r"int8 takes the error .* keep this model in fp32"):
        export_int8("pose", tmp_path / "int8.onnx", poses)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("options", [["--precision", "int8"], ["--calibration", "."]])
def test_precision_and_calibration_go_together(options):
    assert_refused(cbof("export", "pose", *options), "go together")


def test_a_test_set_never_calibrates(data, tmp_path):
    with pytest.raises(CbofError, match="for testing only"):
        export_int8("pose", tmp_path / "int8.onnx", data / "aflw2000")
