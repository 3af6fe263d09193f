"""The `cbof` command. Each verb imports its machinery only when it runs, to start quickly."""

import typer

from cbof.cli.bench import bench
from cbof.cli.demo import demo
from cbof.cli.evaluate import evaluate
from cbof.cli.export import export
from cbof.cli.info import info
from cbof.cli.plot import plot
from cbof.cli.predict import explain, predict
from cbof.cli.reproduce import reproduce
from cbof.cli.run import run
from cbof.cli.synth import synth
from cbof.cli.train import train

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.callback(invoke_without_command=True)
def _overview(context: typer.Context) -> None:
    """Head pose within a time budget."""
    if context.invoked_subcommand is None:
        print(context.get_help())


for command in (run, predict, demo, plot, info, bench, synth, train, export, explain, reproduce):
    app.command()(command)
app.command("eval")(evaluate)
