"""`cbof train`. Its options are the fields of the tasks' configs."""

import inspect
import logging
import shlex
from collections.abc import Callable
from dataclasses import Field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Argument, BadParameter, Option

from cbof.cli.common import progress_bar
from cbof.model.tasks.options import OPTIONS
from cbof.model.training.config import DATA, about
from cbof.runtime.inference.bundled import OPEN, bundled_models
from cbof.runtime.inference.metadata import Task

_MACHINE = "Machine"


def _one_of(*words: str) -> Callable[[str | None], str | None]:
    def checked(word: str | None) -> str | None:
        if word is not None and word.lower() not in words:
            raise BadParameter(f"{word!r} is not one of: {', '.join(words)}.")
        return word and word.lower()

    return checked


def _option(panel: str | None, text: str, *words: str, **limits: Any) -> Any:
    if words:
        limits |= {"callback": _one_of(*words), "metavar": "|".join(words)}
    return Option(help=text, rich_help_panel=panel, **limits)


def train(
    data: Annotated[Path, Argument(help="A folder for each class, a CSV, or a published set.")],
    task: Annotated[
        str | None, _option(DATA, "What to learn. Default: what the data suits.", *get_args(Task))
    ] = None,
    device: Annotated[
        str, _option(_MACHINE, "auto takes a GPU if there is one.", "auto", "cpu", "cuda")
    ] = "auto",
    precision: Annotated[
        str, _option(_MACHINE, "auto takes bfloat16 where native.", "auto", "float32", "bfloat16")
    ] = "auto",
    threads: Annotated[
        int | None, _option(_MACHINE, "CPU threads. Default: every core.", min=1)
    ] = None,
    **options: Any,
) -> None:
    """Train a classifier, a regression, a pose or head model, or a detector."""
    from cbof.model.tasks import verbs

    options |= {"task": task, "device": device, "precision": precision, "threads": threads}
    best = verbs.train(data, progress=partial(progress_bar, "Training"), **options)
    name = f"./{best.parent}" if str(best.parent) in (OPEN, *bundled_models()) else str(best.parent)
    logging.getLogger("cbof").info("Saved %s\nNext: cbof export %s", best, shlex.quote(name))


def _parameter(known: "Field[Any]") -> inspect.Parameter:
    rule = about(known)
    kind = str | None if rule.words or known.type == tuple[int, ...] | None else known.type
    typed = _option(rule.panel, rule.help, *rule.words, min=rule.min, max=rule.max)
    return inspect.Parameter(
        known.name,
        inspect.Parameter.POSITIONAL_OR_KEYWORD,
        default=known.default,
        annotation=Annotated[kind, typed],
    )


_data, *_own, _ = inspect.signature(train).parameters.values()
_configs = [_parameter(known) for name, known in OPTIONS.items() if name != _data.name]
train.__signature__ = inspect.Signature([_data, *_configs, *_own])  # type: ignore[attr-defined]
