"""The compiled library that holds the fused op, the crop and the body detector's decoding."""

import ctypes
import itertools
import os
import struct
from functools import cache
from importlib import resources
from typing import Any

import numpy as np

from cbof.runtime.errors import CbofError
from cbof.runtime.images import Floats, Image

OP_DOMAIN, OP_NAME, OP_VERSION = "ai.cbof", "BoFHistogram", 1
_BYTES, _FLOATS = np.dtype(np.uint8), np.dtype(np.float32)
_TABLE_BYTES = 256 * _FLOATS.itemsize
_WINDOW = struct.Struct("P4d7i0P")  # as in kernels/window.h
_GATHERING = struct.Struct("8d4i")  # as in kernels/bodies.h
_MOST_BODIES = 256  # in one tile
_NO_BYTES = ctypes.c_char * 0


def custom_op_library() -> str:
    """The path to give `onnxruntime.SessionOptions.register_custom_ops_library`."""
    library = resources.files("cbof.runtime") / "libcbof_ops.so"
    if not library.is_file():
        raise CbofError("the fused kernel is not built: run `pip install .` in cbof's checkout")
    return str(library)


def kernel_paths() -> list[str]:
    """The kernel's instruction-set paths that this CPU runs, quickest first."""
    names = map(_library().cbof_path_name, itertools.count())
    return [name.decode() for name in itertools.takewhile(bool, names)]


def kernel_path() -> str:
    """The path that a new session will take."""
    paths = kernel_paths()
    chosen = os.environ.get("CBOF_KERNEL") or paths[0]
    if chosen not in paths:
        raise CbofError(f"CBOF_KERNEL is {chosen!r}, but this CPU runs: {' '.join(paths)}")
    return chosen


def run_multiply_adds(rounds: int) -> float:
    """Keep the core's multipliers full for a while, and say how many multiply-adds that was."""
    return float(_library().cbof_multiply_adds(kernel_paths().index(kernel_path()), rounds))


def cut_window(
    image: Image,
    centre: tuple[float, float],
    step: float,
    samples: int,
    shape: tuple[int, ...],
    levels: Image | None,
    planes: Floats | None = None,
    tables: bytes | None = None,
    flat_contrast: float = 0.0,
) -> None:
    """`crop.resample`'s upright case, from 8-bit grey or BGR, to a C x H x W of grey or RGB.

    `levels` gets its bytes, and `planes` a network's input: through `tables`, which holds 256
    float32 for each channel, or else standardised.
    """
    (channels, height, width), source = shape, image.shape
    if len(source) == 2:
        source = (*source, 1)
    if image.dtype != _BYTES or source[2:] not in ((1,), (3,)):
        raise CbofError(f"expected 8-bit grey or BGR, not {image.dtype} of shape {image.shape}")
    count = channels * height * width
    if not (image.size and count > 0 and channels in (1, 3) and step > 0 and 1 <= samples <= 4):
        raise CbofError(f"cannot cut a {shape} window at step {step} from {image.shape}")
    if tables is not None and len(tables) != channels * _TABLE_BYTES:
        raise CbofError(f"a window of {channels} channel(s) needs a table for each, and no more")
    image = np.ascontiguousarray(image)
    window = _WINDOW.pack(image.ctypes.data, *centre, step, flat_contrast, *source, *shape, samples)
    if not _library().cbof_window(
        window,
        None if levels is None else _memory(levels, _BYTES, count),
        None if planes is None else _memory(planes, _FLOATS, count),
        tables,
    ):
        raise MemoryError


def gather_bodies(
    cells: Floats, logits: Floats, sought: Floats | None, settings: tuple[float, ...]
) -> Floats:
    """kernels/bodies.h describes the rows, and the numbers that begin a `Gathering`."""
    channels, rows, columns = cells.shape
    bodies = np.empty((min(rows * columns, _MOST_BODIES), channels), np.float32)
    count = _library().cbof_bodies(
        _GATHERING.pack(*settings, channels, rows, columns, len(bodies)),
        _memory(cells, _FLOATS, max(channels, 6) * rows * columns),
        _memory(logits, _FLOATS, rows * columns),
        None if sought is None else _memory(sought, _FLOATS, channels - 6),
        _NO_BYTES.from_buffer(bodies),  # type: ignore[arg-type]
    )
    if count < 0:
        raise MemoryError
    return bodies[:count]


def _memory(array: Image, dtype: np.dtype[Any], count: int) -> Any:
    if array.dtype != dtype or array.size != count or not array.flags.carray:
        raise CbofError(f"the kernel needs a dense, writable array of {count} {dtype}")
    # Its address, quicker than through `array.ctypes`.
    return _NO_BYTES.from_buffer(array)  # type: ignore[arg-type]


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(custom_op_library())
    library.cbof_path_name.argtypes = [ctypes.c_size_t]
    library.cbof_path_name.restype = ctypes.c_char_p
    library.cbof_multiply_adds.argtypes = [ctypes.c_size_t, ctypes.c_size_t]
    library.cbof_multiply_adds.restype = ctypes.c_double
    library.cbof_window.restype = ctypes.c_bool  # its arguments are all pointers already
    return library
