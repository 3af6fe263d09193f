"""NVIDIA's own bindings, in the builds that load without a GPU. Each runs in its own process."""

import sys
from importlib import util

import pytest

from cbof import bundled_models
from support.tools import ROOT, call, need

BUILD = """
import sys, tensorrt_rtx_bindings as trt
sys.modules["tensorrt"] = trt
from cbof.runtime.inference.backends.trt import builder, graph
from cbof.runtime.inference.model_file import Model

def for_ampere(config):  # there is no GPU to ask, and this build has no sm_87
    config.num_compute_capabilities = 1
    config.set_compute_capability(trt.ComputeCapability.SM86, 0)

model = Model(sys.argv[1], backend="onnxruntime")
content = model.path.read_bytes()
for half in (False, True):
    portable = graph.prepared(graph.dequantised(content) or content, plugin=False, half=half)
    print(len(builder.build(portable, model.shapes, plugin=False, adjust=for_ampere)))
"""

# The RTX build cannot add a plugin to a network, and the lean one has no builder.
REGISTER = """
import sys, tensorrt_lean_bindings as trt
sys.modules["tensorrt"] = trt
sys.path.append(sys.argv[1])
from cbof.runtime.inference.backends.trt import plugin
plugin.register()
creator = trt.get_plugin_registry().get_creator("BoFHistogram", "1", "")
made = creator.create_plugin("node", creator.field_names, trt.TensorRTPhase.BUILD).clone()
print(made.plugin_name, made.num_outputs, len(made.get_fields_to_serialize()))
"""


def python(bindings, script, *arguments):
    need(util.find_spec(bindings), f"{bindings} (see .ci/run)")
    return call(sys.executable, "-c", script, *arguments).decode().splitlines()


@pytest.mark.parametrize("name", bundled_models())
def test_every_portable_graph_builds_with_our_profiles(name):
    single, half = map(int, python("tensorrt_rtx_bindings", BUILD, name))
    assert single != half and min(single, half) > 100_000


def test_tensorrt_11_registers_and_creates_the_plugin():
    fake_pycuda = ROOT / "tests" / "support" / "fake_gpu"
    assert python("tensorrt_lean_bindings", REGISTER, fake_pycuda) == ["BoFHistogram 1 0"]
