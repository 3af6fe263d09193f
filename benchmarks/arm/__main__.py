"""Each bundled network's instructions in the aarch64 onnxruntime. These are counts, not times.

It runs from a checkout, and needs qemu-user, g++ and g++-aarch64-linux-gnu.
"""

import subprocess
import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import onnx
import typer
from onnx import numpy_helper

from cbof.benchmarks.papers.report import table
from cbof.runtime.inference.backends.trt.graph import dequantised
from cbof.runtime.inference.bundled import bundled_models
from cbof.runtime.inference.model_file import describe, input_shapes, model_path

_HERE = Path(__file__).resolve().parent
_KERNELS = _HERE.parents[1] / "runtime" / "kernels"
_SOURCES = ("ort_op", "bof_histogram", "dispatch", "portable", "neon")
_CPU = "cortex-a76"  # it has the features of Orin's A78AE: dot products, and no i8mm or SVE


def with_signed_activations(content: bytes) -> bytes:
    """The same network, with each activation's steps moved from 0 to 255 to -128 to 127."""
    model = onnx.load_from_string(content)
    for weight in model.graph.initializer:
        if weight.data_type == onnx.TensorProto.UINT8:
            moved = numpy_helper.to_array(weight).astype(np.int16) - 128
            weight.CopyFrom(numpy_helper.from_array(np.asarray(moved, np.int8), weight.name))
    serialised: bytes = model.SerializeToString()
    return serialised


def _call(*command: object) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def _build(library: Path, include: Path, folder: Path) -> None:
    cross, shared = ("aarch64-linux-gnu-g++", "-std=c++17", "-fno-math-errno"), ("-shared", "-fPIC")
    _call("g++", "-O2", *shared, _HERE / "counter.cpp", "-o", folder / "counter.so")
    _call(
        *cross, "-O3", *shared, *(_KERNELS / f"{x}.cpp" for x in _SOURCES), "-o", folder / "ops.so"
    )
    _call(*cross, f"-I{include}", _HERE / "driver.cpp", library, "-o", folder / "driver")
    (folder / "libonnxruntime.so.1").symlink_to(library.resolve())


def _count(folder: Path, content: bytes, sizes: list[tuple[int, int]]) -> list[list[int]]:
    (folder / "model.onnx").write_bytes(content)
    emulator = "qemu-aarch64", "-cpu", _CPU, "-L", "/usr/aarch64-linux-gnu"
    settings = "-E", f"LD_LIBRARY_PATH={folder}", "-plugin", folder / "counter.so"
    files = (folder / name for name in ("driver", "ops.so", "model.onnx"))
    lines = _call(*emulator, *settings, *files, *(x for size in sizes for x in size)).splitlines()
    return [list(map(int, line.split())) for line in lines[1::2]]


def main(
    library: Annotated[Path, typer.Argument(help="libonnxruntime.so.*, from an aarch64 wheel.")],
    include: Annotated[Path, typer.Argument(help="The folder of its onnxruntime_cxx_api.h.")],
    model: Annotated[list[str] | None, typer.Option(help="Default: every bundled one.")] = None,
) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        _build(library, include, folder := Path(name))
        for network in model or bundled_models():
            shapes, content = input_shapes(describe(network)), model_path(network).read_bytes()
            sizes = [shape[1:] for shape in (shapes[0], shapes[-1])]
            forms = content, with_signed_activations(content), dequantised(content) or content
            counts = [_count(folder, form, sizes) for form in forms]
            for (height, width), (own, sdot, udot, fmla), signed, exact in zip(
                sizes, *counts, strict=True
            ):
                shares = (f"{count / own:.0%}" for count in (sdot, udot, fmla))
                others = (f"{other[0] / own:.2f}×" for other in (signed, exact))
                rows.append(
                    [network, f"{width} × {height}", f"{own / 1000:,.0f}", *shares, *others]
                )
    header = [
        "Network",
        "Input",
        "Thousands",
        "sdot",
        "udot",
        "fmla",
        "Signed activations",
        "float32",
    ]
    print(table(f"Instructions in one run, on {_CPU}", header, rows))


if __name__ == "__main__":
    typer.run(main)
