"""Steps that are each done once, in a folder of their own, and that know what they came from."""

import json
import logging
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from cbof.runtime.errors import CbofError
from cbof.runtime.files import write_atomically
from recipes.sources import Sources

_log = logging.getLogger("cbof")


@dataclass(frozen=True)
class Step:
    """`make` is given its folder, then the files of each source and the folder of each earlier
    step in `needs`, then `settings` by name. It reads nothing else."""

    name: str
    make: Callable[..., object]
    needs: Sequence["Step | str"]
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def sources(self) -> list[str]:
        """All that it comes from, through any earlier step."""
        each = ([need] if isinstance(need, str) else need.sources for need in self.needs)
        return list(dict.fromkeys(name for names in each for name in names))

    def __truediv__(self, name: str) -> "Output":
        return Output(self, name)

    def record(self, sources: Sources) -> dict[str, Any]:
        """All that decides its result."""
        needs = [
            sources.manifests[x] if isinstance(x, str) else x.record(sources) for x in self.needs
        ]
        return {"name": self.name, "settings": self.settings, "needs": needs}

    def run(self, work: Path, sources: Sources) -> Path:
        """A step that is done needs neither its sources nor the steps before it."""
        folder, done = work / self.name, work / f"{self.name}.done"
        record = json.dumps(self.record(sources)).encode()
        if done.exists() and folder.is_dir():
            if done.read_bytes() != record:
                raise CbofError(f"{folder} was made in another way: choose another --work")
            return folder
        given = [
            sources.files(x) if isinstance(x, str) else x.run(work, sources) for x in self.needs
        ]
        _log.info("Making %s", folder)
        folder.mkdir(parents=True, exist_ok=True)
        self.make(folder, *given, **self.settings)
        write_atomically(done, record)
        return folder


class Output(NamedTuple):
    """A file or folder that a step makes, written as `step / name`."""

    step: Step
    name: str


def call(name: str, function: Callable[..., object], /, **arguments: Any) -> Step:
    """A step that calls `function(out=folder, **arguments)`.

    An argument that is a `Step` or an `Output`, or a list of them, is needed, and becomes a path.
    """
    needs: dict[str, Step] = {}

    def place(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(place, value))
        if not isinstance(value, Step | Output):
            return value
        step, within = value / "." if isinstance(value, Step) else value
        needs[step.name] = step
        return {"output": f"{step.name}/{within}"}

    def path(value: Any, work: Path) -> Any:
        if isinstance(value, list):
            return [path(x, work) for x in value]
        return work / value["output"] if isinstance(value, dict) else value

    def make(out: Path, *_: Path, **settings: Any) -> None:
        function(out=out, **{key: path(value, out.parent) for key, value in settings.items()})

    settings = {key: place(value) for key, value in arguments.items()}
    return Step(name, make, list(needs.values()), settings)


def copied(source: str) -> Step:
    """A source's checked files, laid out as they were, for steps that read a folder.

    Tables of labels point into this copy, so a later change to the source cannot reach them.
    """
    return Step(f"{source}-files", _copy, [source])


def _copy(out: Path, files: Sequence[Path]) -> None:
    root = os.path.commonpath([path.parent for path in files])
    for path in files:
        (copy := out / path.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
