"""`python -m recipes`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from cbof.runtime.errors import CbofError
from recipes import people
from recipes.heads import models as heads
from recipes.heads import plan
from recipes.sources import FOLDERS, Sources
from recipes.steps import Step

MODELS = (*people.MODELS, *heads.MODELS)


def recipe(name: str, longer: int = 1, distil: bool = False) -> Step:
    full = people.FULL if name in people.MODELS else plan.FULL
    runs = {run: x | {"epochs": x["epochs"] * longer} for run, x in full.runs.items()}
    if name in people.MODELS:
        return people.recipe(name, people.FULL._replace(runs=runs))
    return heads.recipe(name, plan.FULL._replace(runs=runs, distil=distil))


def make(
    models: Annotated[list[str], typer.Argument(help=f"Any of: {', '.join(MODELS)}.")],
    work: Annotated[Path, typer.Option(help="The folder for every step. Work there is resumed.")],
    sources: Annotated[
        Path | None, typer.Option(help="A folder that holds each source under its own name.")
    ] = None,
    source: Annotated[
        list[str] | None,
        typer.Option(help=f"NAME=FOLDER, for one that lies elsewhere: {', '.join(FOLDERS)}."),
    ] = None,
    longer: Annotated[
        int, typer.Option(min=1, help="Train every run for this many times its epochs.")
    ] = 1,
    distil: Annotated[
        bool, typer.Option("--distil", help="Have `pose-large` label the faces for `pose`.")
    ] = False,
) -> None:
    """Make bundled models from their sources."""
    folders = {name: sources / name for name in FOLDERS} if sources else {}
    for name, _, folder in (pair.partition("=") for pair in source or ()):
        if name not in FOLDERS or not folder:
            raise typer.BadParameter(f"--source is NAME=FOLDER, with one of: {', '.join(FOLDERS)}")
        folders[name] = Path(folder).expanduser()
    for name in set(models) - set(MODELS):
        raise typer.BadParameter(f"{name} is not one of: {', '.join(MODELS)}")
    log = logging.getLogger("cbof")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        for name in models:
            made = recipe(name, longer, distil).run(work.resolve(), Sources(folders))
            log.info("%s is in %s", name, made)
    except CbofError as error:
        raise SystemExit(f"Error: {error}") from error


if __name__ == "__main__":
    typer.run(make)
