"""Help, as users ask for it."""

import re
from importlib import metadata

import pytest
import typer.main
from typer.testing import CliRunner

from cbof.cli import make_app
from support.tools import cbof

APP = make_app()
COMMANDS = typer.main.get_command(APP).commands


def test_the_version_and_the_short_flag():
    assert cbof("--version", check=True).stdout == f"cbof {metadata.version('cbof')}\n"
    overview = cbof("-h", check=True).stdout
    assert all(f"\n  {verb} " in overview for verb in COMMANDS)


@pytest.mark.parametrize("verb", COMMANDS)
def test_every_option_has_its_meaning_and_no_python_shows(verb):
    done = CliRunner().invoke(APP, [verb, "-h"])
    assert done.exit_code == 0 and not re.search(r"[<{]\w|None|True|False", done.output)
    for parameter in COMMANDS[verb].params:
        assert len(parameter.help) > 10, parameter.name
        assert parameter.opts[0].lower() in done.output.lower()


def test_defaults_are_shown():
    text = " ".join(CliRunner().invoke(APP, ["run", "--help"]).output.split())
    assert "run SOURCE [OPTIONS]" in text
    assert "--threads N CPU threads for the networks. Default: 1." in text
