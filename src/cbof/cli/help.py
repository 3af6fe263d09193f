"""Help in the user's terms. Typer's own shows Python's types, and differently in each version."""

import inspect
import shutil
import textwrap
from collections import defaultdict
from enum import Enum
from pathlib import Path
from typing import Any, get_args

from typer.core import TyperCommand, TyperGroup

_PLACEHOLDERS = {int: "N", float: "NUMBER", Path: "PATH", str: "TEXT"}
_NAMES_WIDTH, _WIDEST = 28, 110
_HELP = ("-h, --help", "Show this.")

Sections = dict[str, list[tuple[str, str]]]


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        assert self.callback
        declared, sections = inspect.signature(self.callback).parameters, defaultdict(list)
        usage = [ctx.command_path]
        parameter: Any
        for parameter in self.params:
            kind, many = _kind(declared[parameter.name].annotation)
            text = _explained(parameter.help or "", declared[parameter.name].default)
            if parameter.param_type_name == "argument":
                name = parameter.name.upper() + "..." * many
                usage.append(name if parameter.required else f"[{name}]")
                choices = f" One of: {_placeholder(kind)}." if issubclass(kind, Enum) else ""
                sections["Arguments"].append((name, text + choices))
                continue
            names = ", ".join((*parameter.opts, *parameter.secondary_opts))
            value = "" if kind is bool else f" {parameter.metavar or _placeholder(kind)}"
            panel = parameter.rich_help_panel or "Options"
            sections[panel].append((names + value, text + " Required." * parameter.required))
        sections["Options"].append(_HELP)
        formatter.write(_page(" ".join([*usage, "[OPTIONS]"]), self.help or "", sections))


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        sections = {
            "Commands": [(name, command.help or "") for name, command in self.commands.items()],
            "Options": [("--version", "Print the version."), _HELP],
        }
        formatter.write(_page(f"{ctx.command_path} COMMAND [OPTIONS]", self.help or "", sections))


def _kind(annotation: Any) -> tuple[type, bool]:
    """The type of one value, and whether there may be several."""
    many = False
    while parts := get_args(annotation):
        annotation, many = parts[0], many or getattr(annotation, "__origin__", None) is list
    return annotation, many


def _placeholder(kind: type) -> str:
    return "|".join(x.value for x in kind) if issubclass(kind, Enum) else _PLACEHOLDERS[kind]


def _explained(text: str, default: object) -> str:
    if default is None or default is False or default is inspect.Parameter.empty:
        return text
    shown = "on" if default is True else default.value if isinstance(default, Enum) else default
    return f"{text} Default: {shown}."


def _page(usage: str, about: str, sections: Sections) -> str:
    width, indent = min(shutil.get_terminal_size().columns, _WIDEST), " " * _NAMES_WIDTH
    lines = [f"Usage: {usage}", "", *textwrap.wrap(about, width)]
    for title, entries in sections.items():
        lines += ["", f"{title}:"]
        for names, text in entries:
            first = f"  {names}  ".ljust(_NAMES_WIDTH)
            if len(first) > _NAMES_WIDTH:
                lines, first = [*lines, first.rstrip()], indent
            lines += textwrap.wrap(
                text,
                max(width, 60),
                initial_indent=first,
                subsequent_indent=indent,
                break_on_hyphens=False,
            )
    return "\n".join(lines) + "\n"
