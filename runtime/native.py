"""The compiled library that holds the fused op and the crop."""

import ctypes
import itertools
import os
from functools import cache
from importlib import resources
from typing import Any

import numpy as np

from cbof.runtime.errors import CbofError
from cbof.runtime.images import Floats, Image

OP_DOMAIN, OP_NAME, OP_VERSION = "ai.cbof", "BoFHistogram", 1
_BYTES = np.dtype(np.uint8)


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


def grey_window(
    image: Image,
    centre: tuple[float, float],
    step: float,
    samples: int,
    size: tuple[int, int],
    standardised: Floats | None = None,
    flat_contrast: float = 0.0,
) -> Image:
    """`crop.resample`'s upright case, for 8-bit grey or BGR. It can fill a network's input too."""
    (width, height), shape = size, image.shape
    if image.dtype != _BYTES or shape[2:] not in ((), (3,)):
        raise CbofError(f"expected 8-bit grey or BGR, not {image.dtype} of shape {shape}")
    if not (image.size and width > 0 and height > 0 and step > 0 and 1 <= samples <= 4):
        raise CbofError(f"cannot cut a {size} window at step {step} from {shape}")
    image, out = np.ascontiguousarray(image), np.empty((height, width), _BYTES)
    floats = None if standardised is None else _floats(height * width).from_buffer(standardised)
    source = image.ctypes.data, shape[0], shape[1], 3 if len(shape) == 3 else 1
    window = ctypes.byref(ctypes.c_char.from_buffer(out)), height, width  # type: ignore[arg-type]
    if not _library().cbof_grey_window(
        *source, *centre, step, samples, *window, floats, flat_contrast
    ):
        raise MemoryError
    return out


@cache
def _floats(count: int) -> Any:
    return ctypes.c_float * count


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(custom_op_library())
    library.cbof_path_name.argtypes = [ctypes.c_size_t]
    library.cbof_path_name.restype = ctypes.c_char_p
    library.cbof_multiply_adds.argtypes = [ctypes.c_size_t, ctypes.c_size_t]
    library.cbof_multiply_adds.restype = ctypes.c_double
    pointer, whole, real = ctypes.c_void_p, ctypes.c_int, ctypes.c_double
    window = library.cbof_grey_window
    source, place = (pointer, whole, whole, whole), (real, real, real, whole)
    window.argtypes = (*source, *place, pointer, whole, whole, pointer, real)
    window.restype = ctypes.c_bool
    return library
