"""MATLAB files, in which several data sets are published."""

import zlib
from pathlib import Path
from typing import Any

import scipy.io

from cbof.runtime.errors import CbofError, first_line
from cbof.runtime.files import existing_file


def read_variables(path: Path, *names: str) -> list[Any]:
    existing_file(path, "label file")
    try:
        variables = scipy.io.loadmat(path, variable_names=names)
    except (
        scipy.io.matlab.MatReadError,
        ValueError,
        TypeError,
        OSError,
        LookupError,
        zlib.error,
    ) as error:
        raise CbofError(f"label file {path} is damaged: {first_line(error)}") from error
    if missing := [name for name in names if name not in variables]:
        raise CbofError(f"label file {path} has no variable {missing[0]}")
    return [variables[name] for name in names]
