"""What a new model owes to other models: their names, and their terms."""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

from cbof.model.data.labels_csv import find_labels, labellers
from cbof.model.training.checkpoint import Checkpoint
from cbof.model.training.config import RunConfig
from cbof.runtime.inference.metadata import NOT_STATED, joined_terms
from cbof.runtime.inference.model_file import model_name, model_path, open_onnx, terms_of

_WITHOUT_LABELS = ("out", "backbone_weights", "teacher_weights", "teacher_cache", "unlabelled")


def credits(
    config: RunConfig,
    start: Checkpoint | None,
    backbone: tuple[str, str] | None = None,
    teacher: tuple[str, str] | None = None,
) -> tuple[str, str]:
    """The data and its terms. A pretrained `backbone` and a `teacher` are a name and a licence."""
    data, owed = config.credit or config.data.resolve().name, list[str]()
    for what, terms in dict.fromkeys(_debts(config, backbone, teacher)):
        data, owed = f"{data}, {what}", [*owed, terms]
    if start:
        earlier, name = start.metadata, Path(config.init or "").resolve().name
        if data != earlier.training_data:
            data = f"{data}, fine-tuned from {name}: {earlier.training_data}"
        owed.insert(0, earlier.terms)
    return data, joined_terms([*owed, config.terms or NOT_STATED])


def _debts(
    config: RunConfig, backbone: tuple[str, str] | None, teacher: tuple[str, str] | None
) -> Iterator[tuple[str, str]]:
    for path in _data_paths(config):
        if path.exists() and (table := _table(path)):
            for model, terms in labellers(table):
                yield f"model-labelled by {model}", terms
    if detector := getattr(config, "detector", None):
        path = model_path(detector)
        yield f"with the false alarms of {model_name(path)}", terms_of(open_onnx(path, 1))
    for how, network in (("on the pretrained", backbone), ("taught by", teacher)):
        if network:
            yield f"{how} {network[0]}", f"{network[0]}'s weights: {network[1]}"


def _data_paths(config: RunConfig) -> Iterator[Path]:
    for known in fields(config):
        if known.name not in _WITHOUT_LABELS:
            value = getattr(config, known.name)
            yield from (
                x for x in (value if isinstance(value, list) else [value]) if isinstance(x, Path)
            )


def _table(path: Path) -> Path | None:
    """A published set's folder may hold any number of tables, none of them ours."""
    try:
        return find_labels(path)
    except ValueError:
        return None
