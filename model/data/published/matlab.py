"""MATLAB files, in which several data sets are published."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import scipy.io

from cbof.runtime.errors import CbofError, first_line
from cbof.runtime.files import existing_file

_DAMAGE = (scipy.io.matlab.MatReadError, ValueError, TypeError, OSError, LookupError, zlib.error)


def variable_names(path: Path) -> list[str]:
    with _reading(path):
        return [name for name, _, _ in scipy.io.whosmat(path)]


def read_variables(path: Path, *names: str) -> list[Any]:
    with _reading(path):
        variables = scipy.io.loadmat(path, variable_names=names)
    if missing := [name for name in names if name not in variables]:
        raise CbofError(f"label file {path} has no variable {missing[0]}")
    return [variables[name] for name in names]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    existing_file(path, "label file")
    try:
        yield
    except _DAMAGE as error:
        raise CbofError(f"label file {path} is damaged: {first_line(error)}") from error
