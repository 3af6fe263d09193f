"""The `cbof` command. Only the verb that is asked for is imported, to start quickly."""

from importlib import import_module
from typing import Annotated

import typer

from cbof.cli.help import Command, Group

# Each verb's module and function.
_VERBS = {
    "run": "run.run",
    "predict": "predict.predict",
    "demo": "demo.demo",
    "plot": "plot.plot",
    "info": "info.info",
    "bench": "bench.bench",
    "synth": "synth.synth",
    "label": "label.label",
    "train": "train.train",
    "eval": "evaluate.evaluate",
    "export": "export.export",
    "explain": "predict.explain",
    "reproduce": "reproduce.reproduce",
}


def make_app(first_word: str | None = None) -> typer.Typer:
    app = typer.Typer(
        cls=Group,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_overview)
    for verb in [first_word] if first_word in _VERBS else _VERBS:
        module, function = _VERBS[verb].split(".")
        app.command(verb, cls=Command)(getattr(import_module(f"cbof.cli.{module}"), function))
    return app


def _overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Head pose within a time budget."""
    if version:
        from importlib import metadata

        print("cbof", metadata.version("cbof"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())
