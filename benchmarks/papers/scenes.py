"""The CBoF paper's Tables 3 and 4, on 15-Scene."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cbof.benchmarks.papers.draws import drawn
from cbof.benchmarks.papers.report import beside, table
from cbof.benchmarks.papers.runs import BASELINES, Runs, cbof
from cbof.model.data.layouts import read_data

_SIZES, _TESTED_AT = (179, 203, 227, 251, 275), (227, 179)
_TABLE_3 = {
    "Train A": ((227,), (88.01, 90.42, 90.66, 90.32, 88.82)),
    "Train B": ((203, 227, 251), (89.66, 91.61, 92.01, 91.45, 90.03)),
    "Train C": (_SIZES, (90.44, 92.05, 92.38, 91.64, 90.39)),
}
_TABLE_4 = {
    "CNN": (88.79, 87.90),
    "GMP": (86.74, 84.62),
    "SPP": (89.94, 87.70),
    "1×1 + GMP": (86.32, None),
    "1×1 + SPP": (89.55, None),
    "CBoF(0, 256)": (91.38, 89.86),
}


def _rates(pooling: str) -> dict[str, float]:
    """A head with 5 or 16 times the inputs needs smaller steps, or its baseline is weakened."""
    rate = {"flatten": 1e-4, "spp": 2e-4, "conv-spp": 2e-4}.get(pooling)
    return {"learning_rate": rate, "backbone_rate": 4e-5} if rate else {}


def tables(
    data: Path,
    out: Path,
    epochs: int = 3,
    backbone: str = "mobilenetv3_small_100.lamb_in1k",
    splits: int = 5,
) -> Iterator[str]:
    scenes, each_split = read_data(data, "classification"), []
    for seed in range(splits):
        photos = drawn(scenes.photos, seed, train=100, val=2, test=len(scenes.photos))
        options = {"data": data, "out": out / f"split-{seed + 1}", "seed": seed}
        options |= {"backbone": backbone, "hidden": 1000, "epochs": epochs, "augment": "mirror"}
        each_split.append(Runs(options, replace(scenes, photos=photos)))
    rows = []
    for name, (sizes, figures) in _TABLE_3.items():
        errors = each_split[0].run(sizes, _SIZES, **cbof(0, 256)).errors
        rows.append(
            [name, *(beside(100 - errors[x], y) for x, y in zip(_SIZES, figures, strict=True))]
        )
    yield table("Table 3: CBoF(0, 256), test accuracy, %", ["px", *_SIZES], rows)
    rows = []
    for name, paper in _TABLE_4.items():
        outcomes = [
            runs.across_sizes(BASELINES[name], _SIZES, _TESTED_AT, **_rates(BASELINES[name]))
            if name in BASELINES
            else runs.run(_SIZES, _TESTED_AT, **cbof(0, 256))
            for runs in each_split
        ]
        cells = [
            beside([100 - outcome.errors[side] for outcome in outcomes], figure)
            for side, figure in zip(_TESTED_AT, paper, strict=True)
        ]
        rows.append([name, *cells, f"{outcomes[0].parameters:,}"])
    yield table("Table 4: test accuracy, %", ["Method", "227 px", "179 px", "Parameters"], rows)
