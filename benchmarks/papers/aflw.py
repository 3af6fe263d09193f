"""The CBoF paper's Table 5: yaw regression on AFLW's own labels."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cbof.benchmarks.papers.report import beside, table
from cbof.benchmarks.papers.runs import BASELINES, Runs, cbof
from cbof.model.data.layouts import read_data

_SIZES, _TESTED_AT, _TARGET = (32, 64, 96), (64, 32), "aflw_yaw"
_BASELINES = {"CNN": (14.50, 13.91), "GMP": (13.70, 12.83), "SPP": (12.37, 11.96)}
_CBOF = {(0, 128): (16.23, 13.84), (1, 32): (11.92, 11.25)}


def tables(data: Path, out: Path, epochs: int = 4, backbone: str = "small") -> Iterator[str]:
    """`data` holds face crops, and a CSV with the column `aflw_yaw`."""
    faces = read_data(data, targets=[_TARGET])
    # The paper tests on a quarter. Rows marked `val` only draw the curves.
    photos = [
        x if x.split == "val" or zlib.crc32(x.photo.name.encode()) % 4 else replace(x, split="test")
        for x in faces.photos
    ]
    options = {"data": data, "out": out, "target": [_TARGET], "backbone": backbone}
    options |= {"hidden": 1000, "batch": 64, "epochs": epochs}
    runs = Runs(options, replace(faces, photos=photos))
    results = [
        (name, runs.across_sizes(BASELINES[name], _SIZES, _TESTED_AT), paper)
        for name, paper in _BASELINES.items()
    ]
    results += [
        (f"CBoF{shape}", runs.run(_SIZES, _TESTED_AT, **cbof(*shape)), paper)
        for shape, paper in _CBOF.items()
    ]
    rows = [
        [name, beside(errors[64], at_64), beside(errors[32], at_32), f"{parameters:,}"]
        for name, (errors, parameters), (at_64, at_32) in results
    ]
    yield table(
        "Table 5: mean yaw error, degrees", ["Method", "64 px", "32 px", "Parameters"], rows
    )
