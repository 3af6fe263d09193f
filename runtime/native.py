"""The compiled library that holds the fused op."""

import ctypes
import itertools
import os
from functools import cache
from importlib import resources

from cbof.runtime.errors import CbofError

OP_DOMAIN, OP_NAME, OP_VERSION = "ai.cbof", "BoFHistogram", 1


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


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(custom_op_library())
    library.cbof_path_name.argtypes = [ctypes.c_size_t]
    library.cbof_path_name.restype = ctypes.c_char_p
    library.cbof_multiply_adds.argtypes = [ctypes.c_size_t, ctypes.c_size_t]
    library.cbof_multiply_adds.restype = ctypes.c_double
    return library
