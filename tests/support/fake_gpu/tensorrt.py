"""A strict stand-in for TensorRT 10.3, from its documentation and its Python bindings' source.

It has only what 10.3 and 11 share. Layers run in onnxruntime, and a plugin through its methods.
"""

import json
import threading
import weakref
from contextlib import suppress
from enum import Enum, IntEnum
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
from pycuda import driver

__version__ = "10.3.0"
SETTINGS = {}  # "plugin_build_fails", "engine_is_wrong"
BUILDS = []

DataType = Enum("DataType", "FLOAT HALF")
TensorFormat = Enum("TensorFormat", "LINEAR CHW32")
TensorIOMode = Enum("TensorIOMode", "INPUT OUTPUT")
DimensionOperation = Enum("DimensionOperation", "PROD")
LayerType = Enum("LayerType", "OTHER PLUGIN_V3")
MemoryPoolType = Enum("MemoryPoolType", "WORKSPACE")
BuilderFlag = Enum("BuilderFlag", "TF32")
NetworkDefinitionCreationFlag = IntEnum("NetworkDefinitionCreationFlag", {"STRONGLY_TYPED": 1})


def _interface(name, **members):
    """pybind11 refuses an object whose bases were not each initialised."""

    def initialise(self):
        self.__dict__.setdefault("initialised", set()).add(name)

    return type(name, (), {"__init__": initialise, **members})


ILogger = _interface(
    "ILogger", Severity=IntEnum("Severity", "INTERNAL_ERROR ERROR WARNING", start=0)
)
IProgressMonitor, IPluginCreatorV3One = _interface("IProgressMonitor"), _interface("Creator")
_PLUGIN_BASES = "IPluginV3", "IPluginV3OneCore", "IPluginV3OneBuild", "IPluginV3OneRuntime"
IPluginV3, IPluginV3OneCore, IPluginV3OneBuild, IPluginV3OneRuntime = map(_interface, _PLUGIN_BASES)
_creators = weakref.WeakValueDictionary()  # the registry does not own them


class PluginFieldCollection(list):
    pass


def DimsExprs(rank):
    return [None] * rank


def get_plugin_registry():
    def register_creator(creator, namespace):
        key = creator.name, creator.plugin_version, namespace
        assert creator.initialised and isinstance(creator.field_names, PluginFieldCollection)
        return key not in _creators and _creators.setdefault(key, creator) is creator

    return SimpleNamespace(register_creator=register_creator)


def _plugin_for(node):
    names = {attribute.name: attribute.s.decode() for attribute in node.attribute}
    creator = _creators.get((node.op_type, names["plugin_version"], names["plugin_namespace"]))
    plugin = creator and creator.create_plugin(node.name, PluginFieldCollection(), None).clone()
    assert not plugin or (plugin.initialised == set(_PLUGIN_BASES) and plugin.num_outputs == 1)
    return plugin and plugin.get_capability_interface(None)


class _Graph:
    """The layers before the plugin, the plugin, and the layers after it."""

    def __init__(self, content):
        self._model = model = onnx.load_from_string(content)
        nodes = list(model.graph.node)
        functions = {function.name for function in model.functions}  # 10.3 prefers these
        custom = [node for node in nodes if node.domain and node.op_type not in functions]
        self.input, self.output = model.graph.input[0].name, model.graph.output[0].name
        self.plugin = None
        if not custom:
            self._before = self._session(nodes, self.input, self.output)
            return
        (node,), weights = custom, {weight.name: weight for weight in model.graph.initializer}
        self.plugin, at = _plugin_for(node), nodes.index(node)
        if not self.plugin:
            raise LookupError(
                "Plugin not found, are the plugin name, version, and namespace correct?"
            )
        self._before = self._session(nodes[:at], self.input, node.input[0])
        self._after = self._session(nodes[at + 1 :], node.output[0], self.output)
        self._weights = [onnx.numpy_helper.to_array(weights[name]) for name in node.input[1:]]

    def _session(self, nodes, source, result):
        axes = [None] * 4 if source == self.input else None
        inputs = [onnx.helper.make_tensor_value_info(source, onnx.TensorProto.FLOAT, axes)]
        outputs = [onnx.helper.make_empty_tensor_value_info(result)]
        graph = onnx.helper.make_graph(
            nodes, "part", inputs, outputs, self._model.graph.initializer
        )
        part = onnx.helper.make_model(graph, opset_imports=self._model.opset_import, ir_version=10)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        session = onnxruntime.InferenceSession(part.SerializeToString(), options)
        return lambda values: session.run(None, {source: values})[0]

    def run(self, image, stream):
        x = self._before(image)
        return self._after(self._through_plugin([x, *self._weights], stream)) if self.plugin else x

    def _through_plugin(self, arrays, stream):
        plugin = self.plugin.attach_to_context(None)
        types = [DataType.HALF if array.dtype == np.float16 else DataType.FLOAT for array in arrays]
        expressions = SimpleNamespace(operation=lambda operation, a, b: a * b)
        shapes = [array.shape for array in arrays]
        shapes += plugin.get_output_shapes(shapes, [], expressions)
        types += plugin.get_output_data_types(types)
        tensors = [
            SimpleNamespace(dims=shape, type=kind, format=TensorFormat.LINEAR)
            for shape, kind in zip(shapes, types, strict=True)
        ]
        dynamic = [SimpleNamespace(desc=tensor) for tensor in tensors]
        assert all(plugin.supports_format_combination(at, dynamic, 3) is True for at in range(4))
        plugin.configure_plugin(dynamic[:3], dynamic[3:])
        plugin.set_tactic(0)
        plugin.on_shape_change(tensors[:3], tensors[3:])
        memory = [driver.to_device(array) for array in (*arrays, np.zeros(shapes[3], np.float32))]
        addresses = list(map(int, memory))
        later, stream.queue = stream.queue, []
        driver.CALLS[-4:] = []  # those four are TensorRT's own
        with suppress(BaseException):  # the real bindings only log it
            plugin.enqueue(tensors[:3], tensors[3:], addresses[:3], addresses[3:], 0, stream.handle)
        stream.synchronize()
        stream.queue = later
        return driver.view(memory[3], shapes[3]).copy()


class OnnxParser:
    def __init__(self, network, logger):
        self._network = network

    def parse(self, content):
        try:
            self._network.graph, self._network.content = _Graph(content), content
        except LookupError as error:
            self._error = str(error)
            return False
        return True

    def get_error(self, index):
        return SimpleNamespace(desc=lambda: self._error)


class _Network:
    num_layers = 1

    def get_layer(self, index):
        return SimpleNamespace(type=LayerType.PLUGIN_V3 if self.graph.plugin else LayerType.OTHER)

    def get_input(self, index):
        return SimpleNamespace(name=self.graph.input)


class _Profile:
    def set_shape(self, name, smallest, optimum, largest):
        assert smallest == optimum == largest
        self.name, self.shape = name, optimum


class _Config:
    __slots__ = ("flags", "max_aux_streams", "profiles", "progress_monitor")

    def __init__(self):
        self.flags, self.profiles = {BuilderFlag.TF32}, []

    def set_memory_pool_limit(self, pool, size):
        assert pool is MemoryPoolType.WORKSPACE

    def clear_flag(self, flag):
        self.flags.remove(flag)

    def add_optimization_profile(self, profile):
        self.profiles.append(profile)


def _start_cuda(logger):
    if SETTINGS.get("cuda_cannot_start"):
        logger.log(ILogger.Severity.ERROR, "CUDA initialization failure with error: 35")
        raise TypeError("pybind11::init(): factory function returned nullptr")


class Builder:
    create_builder_config, create_optimization_profile = _Config, _Profile

    def __init__(self, logger):
        _start_cuda(logger)
        driver.require_context()
        assert logger.initialised
        self._logger = logger

    def create_network(self, flags):
        assert flags == 1 << NetworkDefinitionCreationFlag.STRONGLY_TYPED
        return _Network()

    def build_serialized_network(self, network, config):
        graph, monitor = network.graph, config.progress_monitor
        assert not config.flags and config.max_aux_streams == 0 and monitor.initialised
        assert all(profile.name == graph.input for profile in config.profiles)
        BUILDS.append("plugin" if graph.plugin else "portable")
        if graph.plugin and SETTINGS.get("plugin_build_fails"):
            self._logger.log(ILogger.Severity.ERROR, "Could not find any implementation for node")
            return None
        monitor.phase_start("Building", None, len(config.profiles))
        for step, profile in enumerate(config.profiles):
            graph.run(np.zeros(profile.shape, np.float32), driver.RawStream())  # timing tactics
            assert monitor.step_complete("Building", step) is True
        monitor.phase_finish("Building")
        if graph.plugin:  # TensorRT keeps only a pointer, so the plugin must keep the object
            fields = weakref.ref(graph.plugin.get_fields_to_serialize())
            assert fields() is not None
        header = {"version": __version__, "shapes": [profile.shape for profile in config.profiles]}
        return memoryview(json.dumps(header).encode() + b"\n" + network.content)


class Runtime(driver.InContext):
    def __init__(self, logger):
        _start_cuda(logger)
        super().__init__()

    def deserialize_cuda_engine(self, plan):
        header, _, content = plan.partition(b"\n")  # a cut-off plan may crash the real one
        header = json.loads(header)
        usable = header["version"] == __version__ and not SETTINGS.pop("refuse_one_plan", False)
        return _Engine(self, _Graph(content), header["shapes"]) if usable else None


class _Owned(driver.InContext):
    """Must be destroyed before its owner."""

    def __init__(self, owner):
        super().__init__()
        self._owner = weakref.ref(owner)

    def __del__(self):
        super().__del__()
        if self._owner() is None:
            driver.VIOLATIONS.append(f"{type(self).__name__} outlived its owner")


class _Engine(_Owned):
    def __init__(self, runtime, graph, shapes):
        super().__init__(runtime)
        self.graph, self.shapes = graph, shapes

    def get_tensor_name(self, index):
        return (self.graph.input, self.graph.output)[index]

    def get_tensor_mode(self, name):
        return TensorIOMode.INPUT if name == self.graph.input else TensorIOMode.OUTPUT

    def create_execution_context(self):
        return _Context(self)


class _Context(_Owned):
    def __init__(self, engine):
        super().__init__(engine)
        self._graph, self._shapes, self._profile = engine.graph, engine.shapes, 0
        self._addresses, self._in_use = {}, threading.Lock()

    def set_optimization_profile_async(self, profile, stream):
        assert stream in driver.STREAMS
        self._profile = profile

    def set_input_shape(self, name, shape):
        driver.CALLS.append("set_input_shape")
        self._shape = shape
        return name == self._graph.input and list(shape) == self._shapes[self._profile]

    def get_tensor_shape(self, name):
        assert name == self._graph.output
        return self._graph.run(np.zeros(self._shape, np.float32), driver.RawStream()).shape

    def set_tensor_address(self, name, address):
        assert type(address) is int
        self._addresses[name] = address

    def execute_async_v3(self, handle):
        driver.require_context()
        assert self._in_use.acquire(blocking=False), "a context is not thread-safe"
        stream, graph = driver.STREAMS[handle], self._graph

        def run():
            answer = graph.run(driver.view(self._addresses[graph.input], self._shape), stream)
            wrong = SETTINGS.get("engine_is_wrong") == self._shape[-1]
            driver.view(self._addresses[graph.output], answer.shape)[...] = answer + wrong
            self._in_use.release()

        stream.queue.append(run)
        return True
