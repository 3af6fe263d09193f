"""Calibration files, as OpenCV and ROS write them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

import yaml

from cbof.runtime.errors import CbofError, first_line
from cbof.runtime.files import PathLike, existing_file
from cbof.runtime.geometry.camera import Lens

_LARGEST_FILE = 2**22  # bytes; OpenCV's sample saves every corner that it found
_MOST_NUMBERS = 64
# Each without its case and punctuation.
_MATRIX = ("cameramatrix", "k", "mtx", "intrinsicmatrix")
_DISTORTION = (
    *("distortioncoefficients", "distortioncoeffs", "distcoeffs", "distcoeff", "distcoefs"),
    *("distortion", "dist", "d"),
)
_FISHEYE = ("equidistant", "fisheye")
_MODELS = ("", "plumb_bob", "rational_polynomial", *_FISHEYE)


def read_calibration(path: PathLike) -> Lens:
    """From YAML, JSON or XML."""
    path = existing_file(path, "calibration")
    if path.stat().st_size > _LARGEST_FILE:
        raise CbofError(f"calibration {path} is past the limit of {_LARGEST_FILE // 2**20} MB")
    try:
        fields = _fields(path.read_text("utf-8-sig").strip())
        matrix = _numbers(next((fields[x] for x in _MATRIX if x in fields), ()))
        names = [name for name in _DISTORTION if name in fields]
        if not (matrix and names):
            lacking = "distortion_coefficients" if matrix else "camera_matrix"
            raise CbofError(f"it has no {lacking}")
        model = str(fields.get("distortionmodel", ""))
        if str(fields.get("fisheyemodel", "0")).lower() in ("1", "true"):
            model = "fisheye"
        return lens_of(matrix, _numbers(fields[names[0]]), model, _size(fields))
    except UnicodeDecodeError as error:
        raise CbofError(f"calibration {path} is not UTF-8 text") from error
    except (ValueError, yaml.YAMLError, ElementTree.ParseError, RecursionError) as error:
        line = getattr(getattr(error, "problem_mark", None), "line", None)
        cause = getattr(error, "problem", None) or first_line(error)
        cause += "" if line is None else f", at line {line + 1}"
        raise CbofError(f"calibration {path} cannot be used: {cause}") from error


def lens_of(
    matrix: Sequence[float], distortion: Sequence[float], model: str, size: tuple[int, int] | None
) -> Lens:
    if len(matrix) != 9 or tuple(matrix[6:]) != (0, 0, 1):
        raise CbofError("its camera matrix must be 3 x 3, and end in 0, 0, 1")
    if model.lower() not in _MODELS:
        raise CbofError(f"its distortion model {model!r} is none of: {', '.join(_MODELS[1:])}")
    fx, _, cx, _, fy, cy = map(float, matrix[:6])
    return Lens((fx, fy), (cx, cy), size, tuple(map(float, distortion)), model.lower() in _FISHEYE)


def _fields(text: str) -> dict[str, Any]:
    if text.startswith("<"):
        found: Any = {x.tag: x.findtext("data", x.text) for x in ElementTree.fromstring(text)}
    else:
        # OpenCV's first line is not valid YAML. This loader passes over its tags, and runs nothing.
        text = re.sub(r"^%YAML.*", "", text.expandtabs(2))
        found = next(filter(None, yaml.load_all(text, yaml.BaseLoader)), None)
    if not isinstance(found, dict):
        raise CbofError("it is not a calibration in YAML, JSON or XML")
    return {re.sub("[^a-z]", "", name.lower()): value for name, value in found.items()}


def _size(fields: Mapping[str, Any]) -> tuple[int, int] | None:
    for names in (("imagewidth", "imageheight"), ("width", "height"), ("imagesize",)):
        if len(sides := _numbers([fields.get(name) for name in names])) == 2:
            return round(min(sides[0], 1e9)), round(min(sides[1], 1e9))
    return None


def _numbers(value: Any) -> list[float]:
    numbers = []
    for steps, word in enumerate(_words(value)):
        if steps > _MOST_NUMBERS:  # YAML's aliases can make a small file hold billions
            raise CbofError("a matrix has too many numbers")
        numbers += [float(word)] if word else []
    return numbers


def _words(value: Any) -> Iterator[str]:
    yield ""
    value = value.get("data") if isinstance(value, dict) else value
    if isinstance(value, str):
        yield from value.split()
    else:
        for part in value or ():
            yield from _words(part)
