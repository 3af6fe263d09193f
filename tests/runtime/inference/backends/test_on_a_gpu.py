"""Run these on the device: `pytest -m gpu`."""

import os
import sys
from importlib import util

import pytest

from support.tools import call, cbof, records

pytestmark = pytest.mark.gpu


@pytest.fixture(autouse=True, scope="module")
def _needs_a_gpu():
    if not (util.find_spec("pycuda") and util.find_spec("tensorrt")):
        pytest.skip("needs a CUDA GPU, with pycuda and TensorRT installed")
    if "sm_" not in cbof("info").stdout:
        pytest.skip("needs a CUDA GPU: `cbof info` says why there is none")


def test_the_kernel_matches_float64():
    assert b"largest difference" in call(
        sys.executable, "-m", "cbof.benchmarks.cuda_kernel", "--check-only"
    )


@pytest.mark.parametrize("backend", ["tensorrt", "tensorrt-fp16"])
def test_a_run_agrees_with_the_cpu_and_uses_the_plugin(clip, tmp_path, backend):
    options = {"env": os.environ | {"CBOF_CACHE": str(tmp_path)}, "check": True, "timeout": 3600}
    built, cached, cpu = (
        cbof("run", clip, "--backend", name, **options)
        for name in (backend, backend, "onnxruntime")
    )
    assert "Building" in built.stderr and "Building" not in cached.stderr
    assert "plugin failed" not in built.stderr
    ours, theirs = (
        [record["faces"][0]["roll"] for record in records(done.stdout)] for done in (cached, cpu)
    )
    assert ours == pytest.approx(theirs, abs=1)
