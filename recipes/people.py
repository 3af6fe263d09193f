"""The person models and the body detectors."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import cbof
from cbof.export.verb import export_file
from cbof.model.training.checkpoint import LAST, Checkpoint
from cbof.runtime.errors import CbofError
from cbof.runtime.inference.metadata import joined_terms
from recipes import real_people, renders
from recipes.sources import SOURCES
from recipes.steps import Step
from recipes.tables import Photo, write_set
from recipes.teacher import Teacher

MODELS = ("person", "body-detector", "person-open", "body-detector-open")


class Plan(NamedTuple):
    scenes: dict[str, int]  # of each set of renders
    runs: dict[str, dict[str, Any]]  # each run's options for `cbof train`
    precision: str = "int8"


_LADDER = {"resolutions": [32, 48, 64], "batch": 144}
# A person model's first runs leave out the dear 64 px.
FULL = Plan(
    {"renders": 5_000, "more-renders": 6_000},
    {
        "body-detector-open": {"epochs": 18, "batch": 64, "learning_rate": 5e-3},
        "body-detector": {"epochs": 24, "batch": 64, "learning_rate": 3e-3},
        "first-person-open": {"epochs": 45, "batch": 128, "learning_rate": 5e-3}
        | {"width": 64, "blocks": 3, "codewords": 48, "resolutions": [32, 48]},
        "person-open": _LADDER | {"epochs": 20, "learning_rate": 2.5e-3},
        "second-person": {"epochs": 32, "batch": 128, "learning_rate": 4e-3, "blocks": 4},
        "person": _LADDER | {"epochs": 12, "learning_rate": 2e-3},
    },
)
_STARTS = {
    "body-detector": "body-detector-open",
    "person-open": "first-person-open",
    "second-person": "first-person-open",
    "person": "second-person",
}
_MATERIALS = Step(
    "materials", renders.gather, ("valid", "amc", "bvh", "caliterra", "brighton", "seneca", "hdri")
)


def recipe(name: str, plan: Plan = FULL) -> Step:
    """Its last step, whose folder holds the model file and the checkpoint."""
    needs = _run(name, plan), _renders(plan)[0]
    return Step(name, _export, needs, {"precision": plan.precision} | credited(name, needs))


def _renders(plan: Plan) -> list[Step]:
    return [
        Step(name, renders.render, [_MATERIALS], {"scenes": scenes, "seed": seed})
        for seed, (name, scenes) in enumerate(plan.scenes.items(), 1)
    ]


def _run(name: str, plan: Plan) -> Step:
    options = plan.runs[name] | {"task": "person" if "person" in name else "detector"}
    needs = _renders(plan)[: len(plan.scenes) if name in MODELS else 1]
    if name != "first-person-open":
        needs += [Step("scenery", renders.scenery, [_MATERIALS])]
        needs += () if name.endswith("-open") else _REAL
        needs += [_real_set(real_people.faces, "fairface")] if name in MODELS else []
    if name not in _STARTS:
        return Step(f"{name}-run", _train, needs, options)
    # The open detector has met little clutter, so its false alarms are many and varied.
    earlier = [_run(_STARTS[name], plan), recipe("body-detector-open", plan)]
    return Step(f"{name}-run", _train_on, earlier + needs, options)


def credited(name: str, steps: Sequence[Step]) -> dict[str, str]:
    """From the sources themselves, so that none can go unnamed or slip into an open model."""
    sources = [SOURCES[source] for step in steps for source in step.sources]
    for source in sources if name.endswith("-open") else ():
        if not source.is_open:
            raise CbofError(f"{name} may not come from {source.credit}: {source.terms}")
    credit = ", ".join(dict.fromkeys(source.credit for source in sources))
    restricted = joined_terms(source.terms for source in sources if not source.is_open)
    licences = ", ".join(dict.fromkeys(source.terms for source in sources))
    is_open = all(source.is_open for source in sources)
    return {
        "credit": credit,
        "terms": f"Trained on data under {licences}" if is_open else restricted,
    }


def _train(out: Path, *sets: Path, **options: Any) -> None:
    first, *also = (x / "bodies" if (x / "bodies").is_dir() else x for x in sets)
    cbof.train(first, out, also=also, **options)


def _train_on(out: Path, start: Path, detector: Path, *sets: Path, **options: Any) -> None:
    if options["task"] == "person":
        options["detector"] = detector / f"{detector.name}.onnx"
    _train(out, *sets, init=start / LAST, retention=0, **options)


def _export(out: Path, run: Path, rendered: Path, precision: str, credit: str, terms: str) -> None:
    """The last epoch's averaged weights, since validation is mostly of renders."""
    last, weights = Checkpoint.load(run / LAST), out / f"{out.name}.safetensors"
    Checkpoint(last.network, replace(last.metadata, training_data=credit, terms=terms)).save(
        weights
    )
    data = rendered / "bodies" if precision == "int8" else None
    model = weights.with_suffix(".onnx")
    export_file(weights, model, precision=precision, calibration=data, overwrite=True)


def _real_set(read: Callable[..., Iterable[Photo]], *needs: str) -> Step:
    return Step(needs[0], lambda out, *files: write_set(read(*files), out), needs)


def _mixed(files: list[Path], yolox: list[Path]) -> Iterable[Photo]:
    return real_people.mixed_people(files, Teacher(*yolox))


def _from_drones(frames: list[Path], yolox: list[Path]) -> Iterable[Photo]:
    return real_people.backgrounds(frames[::10], Teacher(*yolox), longest=1280)


def _things(photos: list[Path], yolox: list[Path]) -> Iterable[Photo]:
    return real_people.backgrounds(photos, Teacher(*yolox), longest=320)


_REAL = (
    _real_set(real_people.market, "market", "va"),
    _real_set(real_people.leeds_sports, "lsp"),
    _real_set(_mixed, "human", "yolox"),
    _real_set(real_people.visdrone, "visdrone"),
    _real_set(real_people.football, "football"),
    _real_set(_from_drones, "uav", "yolox"),
    _real_set(_things, "imagenet", "yolox"),
)
