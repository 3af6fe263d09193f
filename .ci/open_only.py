"""Check that the installed cbof holds the open models alone, and runs on them by default."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cbof
from cbof.runtime.inference.model_file import describe
from cbof.runtime.inference.terms import restrictions

names, package = cbof.bundled_models(), Path(cbof.__file__).parent
assert names == [f"{x}-open" for x in ("body-detector", "detector", "head", "person", "pose")]
for ending in ("onnx", "safetensors"):
    assert sorted(path.stem for path in package.rglob(f"*.{ending}")) == names
assert not any(restrictions(describe(name).terms) for name in names)
assert cbof.PoseEstimator().name == "pose-open"

with TemporaryDirectory() as folder:
    clip = package / "runtime" / "demo" / "runner.mp4"
    subprocess.run(
        [sys.executable, "-m", "cbof", "run", clip, "--out", "a.jsonl"], cwd=folder, check=True
    )
    assert '"model": "head-open"' in Path(folder, "a.jsonl").read_text()
