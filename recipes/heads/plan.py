"""How much is rendered, and how long each run trains. The order of the steps is elsewhere."""

from typing import Any, NamedTuple

Options = dict[str, Any]


class Plan(NamedTuple):
    renders: dict[str, Options]  # each set's options for `cbof synth`
    runs: dict[str, Options]  # each run's options for `cbof train`
    labelling: dict[str, Options]  # for the modules of those names, in place of their defaults
    precision: str = "int8"
    distil: bool = False  # `pose-large` labels the faces for the last run of `pose`


_LARGE_FACES = {"blocks": 6, "mirrored": True, "resolutions": [48, 64]}
_LARGE_HEADS = {"blocks": 5, "mirrored": True, "resolutions": [32, 48, 64]}
# The runs' lengths and rates follow those that made the bundled files.
FULL = Plan(
    {
        "head-renders": {"heads": 105_300, "seed": 0},
        "close-renders": {"heads": 42_000, "size": 224, "seed": 4},
        "scene-renders": {"scenes": 7_000, "seed": 0},
        "open-scene-renders": {"scenes": 7_000, "seed": 2},
    },
    {
        "first-pose": {"epochs": 100},
        "second-pose": {"epochs": 60, "learning_rate": 1.5e-3},
        "pose": {"epochs": 14, "batch": 128, "learning_rate": 6e-4},
        "first-pose-large": _LARGE_FACES | {"epochs": 70, "learning_rate": 2e-3},
        "second-pose-large": {"epochs": 22, "learning_rate": 7e-4, "resolutions": [48, 64, 80]},
        "pose-large": {"epochs": 14, "batch": 128, "learning_rate": 7e-4},
        "first-head-detector": {"epochs": 12, "batch": 32},
        "detector": {"epochs": 6, "batch": 32, "learning_rate": 1.8e-3},
        "first-head": {"epochs": 6},
        "head": {"epochs": 18, "batch": 384, "learning_rate": 2.5e-3}
        | {"resolutions": [24, 32, 48, 64]},
        "head-large": _LARGE_HEADS | {"epochs": 13, "batch": 224, "learning_rate": 1.8e-3},
        "first-pose-open": {"epochs": 8, "batch": 128, "blocks": 3},
        "second-pose-open": {"epochs": 5, "batch": 128, "learning_rate": 3e-3},
        "pose-open": {"epochs": 8, "batch": 128, "learning_rate": 3e-3, "mirrored": True},
        "first-head-detector-open": {"epochs": 9, "batch": 32},
        "detector-open": {"epochs": 4, "batch": 32, "learning_rate": 2e-3},
        "first-head-open": {"epochs": 15, "batch": 192, "mirrored": True},
        "head-open": {"epochs": 11, "batch": 192, "learning_rate": 2.5e-3},
    },
    {"published": {}, "head_poses": {}, "open_scenes": {}},
)
