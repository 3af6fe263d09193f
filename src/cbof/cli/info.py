"""`cbof info`."""

import json
import os
import platform
from dataclasses import asdict
from importlib import util
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Annotated

import cv2
import numpy
from typer import Argument, Option

from cbof.runtime.errors import TENSORRT_CURE, CbofError, first_line, import_cure, install_line
from cbof.runtime.inference.backends.onnx_runtime import library
from cbof.runtime.inference.bundled import OPEN, bundled_models, full_name
from cbof.runtime.inference.metadata import ERROR_UNITS
from cbof.runtime.inference.model_file import Model
from cbof.runtime.native import kernel_path, kernel_paths
from cbof.runtime.platform import device, jetson


def info(
    model: Annotated[
        str | None, Argument(help="A bundled name, open, or a file. Default: the device.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="JSON in place of the list.")] = False,
) -> None:
    """What a model file holds, or what this device can run and how to mend what it cannot."""
    whole: dict[str, object]
    if model is None:
        lists = [_device_facts()]
        whole = dict(lists[0])
    else:
        names = (
            [x for x in bundled_models() if x.endswith(f"-{OPEN}")] if model == OPEN else [model]
        )
        opened = {name: Model(name, backend="onnxruntime") for name in names}
        lists = [_model_facts(x) for x in opened.values()]
        each = {name: asdict(x.metadata) for name, x in opened.items()}
        whole = each[full_name(model)] | ({"models": each} if model == OPEN else {})
    print(json.dumps(whole, indent=1) if as_json else "\n\n".join(map(_aligned, lists)))


def _aligned(facts: dict[str, str]) -> str:
    width = max(map(len, facts))
    return "\n".join(f"{name:<{width}}  {value}" for name, value in facts.items())


def _model_facts(model: Model) -> dict[str, str]:
    metadata, calibration = model.metadata, model.metadata.calibration
    preprocessing, unit = metadata.preprocessing, ERROR_UNITS[metadata.task]
    names = "targets" if metadata.task == "regression" else "classes"
    return {
        "file": f"{model.path}, {model.path.stat().st_size / 1000:.0f} kB",
        "format version": str(metadata.format_version),
        "task": metadata.task,
        "parameters": f"{metadata.parameters:,}",
        "precision": metadata.precision,
        "input": f"{preprocessing.colour}, view {preprocessing.view:g}, {preprocessing.normalise}",
        **{
            f"ladder, {rung.resolution} px": f"validation error {rung.error:.3g}{unit}"
            if metadata.validated
            else "error not measured"
            for rung in metadata.ladder
        },
        **({"sees": f"each person's {metadata.part}"} if metadata.part else {}),
        **({"finds": f"each {x.finds}, from {x.smallest} px"} if (x := metadata.coverage) else {}),
        **(
            {names: ", ".join(metadata.class_names)}
            if metadata.class_names
            else {"calibration": f"gain {calibration.gain:g}, offset {calibration.offset:g}"}
        ),
        "training data": metadata.training_data,
        "terms": metadata.terms,
    }


def _device_facts() -> dict[str, str]:
    def extra(name: str, module: str) -> str:
        return "yes" if util.find_spec(module) else f"no: {install_line(name)}"

    gstreamer = device.has_video_backend(cv2.CAP_GSTREAMER)
    return {
        "cbof": installed_version("cbof"),
        "Python": f"{platform.python_version()}, numpy {numpy.__version__}",
        "processor": f"{device.processor_name()}, {os.cpu_count()} cores",
        "onnxruntime": device.onnxruntime_fault() or library().__version__,
        "fused kernel": f"{kernel_path()} (this CPU runs: {', '.join(kernel_paths())})",
        "OpenCV": device.opencv_fault() or cv2.__version__,
        "FFmpeg": f"PyAV {installed_version('av')}",
        "GStreamer": "yes"
        if gstreamer
        else f"no; for csi:// and pipelines, {device.GSTREAMER_CURE}",
        "TensorRT": _tensorrt(),
        "CUDA": _cuda() if util.find_spec("pycuda") else f"no pycuda: {install_line('tensorrt')}",
        "nvcc": device.find_nvcc() or f"no; for the fused plugin, {device.NVCC_CURE}",
        "JetPack": jetson.jetpack() or "no: this is not a Jetson",
        "power mode": jetson.power_mode() or "unknown: there is no nvpmodel",
        "temperature": ", ".join(
            f"{zone} {heat:.0f} °C" for zone, heat in jetson.temperatures().items()
        )
        or "no sensor",
        "MAVLink": extra("mavlink", "pymavlink"),
        "training": extra("train", "torch"),
        "serial ports": _serial_ports(),
        "rendering": extra("synth", "moderngl"),
        "backbones": extra("backbones", "timm"),
        "bundled models": ", ".join(bundled_models()),
    }


def _serial_ports() -> str:
    ports = sorted(
        str(x) for kind in ("THS", "ACM", "USB") for x in Path("/dev").glob(f"tty{kind}*")
    )
    if any(not os.access(port, os.R_OK | os.W_OK) for port in ports):
        return f"{', '.join(ports)}: to use them, join the `dialout` group and log in again"
    return ", ".join(ports) or "none"


def _tensorrt() -> str:
    if not util.find_spec("tensorrt"):
        return f"no: {TENSORRT_CURE}"
    try:
        import tensorrt
    except ImportError as error:
        return f"installed, but cannot load: {import_cure(error)}"
    return str(tensorrt.__version__)


def _cuda() -> str:
    try:
        from cbof.runtime.inference.backends.cuda import gpu

        return f"{gpu().name}, {gpu().architecture}"
    except (ImportError, CbofError) as error:
        return f"no: {first_line(error)}"
