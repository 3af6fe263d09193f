"""The kinds of step that both sets are made of: rendering, training and finishing a model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import torch

import cbof
from cbof.cli.synth import synth
from cbof.export.verb import export_file
from cbof.model.tasks.registry import TASKS
from cbof.model.tasks.testing import inferring
from cbof.model.training.checkpoint import LAST, Checkpoint
from cbof.runtime.inference.metadata import Task
from recipes.heads.plan import Plan
from recipes.people import credited
from recipes.steps import Output, Step, call, copied

Data = Step | Output


def rendered(name: str, plan: Plan, **inputs: Data) -> Step:
    options = {"heads": 0, "scenes": 0} | plan.renders[name]
    return call(name, synth, avatars=copied("valid"), **inputs, **options)


def trained(name: str, plan: Plan, task: Task, start: Step | None = None, **inputs: Any) -> Step:
    """These sets are large and varied, so nothing holds a run near its `start`."""
    inputs |= {"init": start / LAST, "retention": 0} if start else {}
    return call(f"{name}-run", cbof.train, task=task, **inputs, **plan.runs[name])


def finished(name: str, runs: Sequence[Step], data: Data, precision: str = "fp32") -> Step:
    """Its folder holds the model file and the checkpoint. `data` is what they are measured on."""
    credit = credited(name, [*runs, data.step if isinstance(data, Output) else data])
    return call(name, finish, runs=list(runs), data=data, precision=precision, **credit)


def model_file(step: Step) -> Output:
    return step / f"{step.name}.onnx"


def finish(
    out: Path, runs: Sequence[Path], data: Path, precision: str, credit: str, terms: str
) -> None:
    """Average the runs, measure the result, credit it, and export it, which calibrates it."""
    checkpoint = averaged([run / LAST for run in runs])
    network, metadata = checkpoint.network, checkpoint.metadata
    _, measure, validation = TASKS[metadata.task].calibration(metadata, data, Random(0))
    ladder = tuple(measure(inferring(network)))
    metadata = replace(
        metadata, ladder=ladder, validation=validation, training_data=credit, terms=terms
    )
    Checkpoint(network, metadata).save(weights := out / f"{out.name}.safetensors")
    model, calibration = weights.with_suffix(".onnx"), data if precision == "int8" else None
    export_file(weights, model, precision=precision, calibration=calibration, overwrite=True)


def averaged(checkpoints: Sequence[Path]) -> Checkpoint:
    """The last, with the mean of everyone's weights. That suits runs that go on from each other."""
    loaded = [Checkpoint.load(path) for path in checkpoints]
    states = [x.network.state_dict() for x in loaded]
    for name, value in states[-1].items():
        if value.is_floating_point():
            value.copy_(torch.stack([state[name] for state in states]).mean(0))
    return loaded[-1]
