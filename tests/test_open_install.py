"""`CBOF_OPEN_ONLY=1 pip install .`, in an environment that borrows this one's other packages."""

import os
import venv
from pathlib import Path

import numpy as np

from cbof import bundled_models
from cbof.runtime.inference.model_file import describe
from cbof.runtime.inference.terms import restrictions
from support.tools import ROOT, call, records


def test_it_holds_the_open_models_alone_and_runs_on_them_by_default(tmp_path, clip):
    venv.create(tmp_path)
    (packages,) = tmp_path.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(str(Path(np.__file__).parents[1]))

    def python(*arguments):
        env = os.environ | {"CBOF_OPEN_ONLY": "1"}
        return call(tmp_path / "bin/python", "-I", *arguments, env=env).decode()

    offline = "--no-index", "--no-deps", "--no-build-isolation"
    python("-m", "pip", "install", "--ignore-installed", *offline, ROOT)
    open_set = [name for name in bundled_models() if name.endswith("-open")]
    for ending in ("onnx", "safetensors"):
        assert sorted(path.stem for path in packages.rglob(f"*.{ending}")) == open_set
    assert not any(restrictions(describe(path).terms) for path in packages.rglob("*.onnx"))
    assert python("-c", "import cbof; print(cbof.PoseEstimator().name)") == "pose-open\n"
    frames = records(python("-m", "cbof", "run", clip))
    assert "pose-open" in {face["model"] for frame in frames for face in frame["faces"]}
