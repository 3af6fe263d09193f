"""What a new model owes to other models: their names, and their terms."""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

from cbof.model.data.labels_csv import find_labels, labellers
from cbof.model.training.checkpoint import Checkpoint
from cbof.model.training.config import RunConfig
from cbof.runtime.inference.metadata import NOT_STATED, joined_terms
from cbof.runtime.inference.model_file import model_name, model_path, open_onnx, terms_of


def credits(
    config: RunConfig, start: Checkpoint | None, backbone: tuple[str, str] | None = None
) -> tuple[str, str]:
    """The data and its terms. `backbone` is a pretrained one's name and licence."""
    data, owed = config.credit or config.data.resolve().name, list[str]()
    for what, terms in dict.fromkeys(_debts(config, backbone)):
        data, owed = f"{data}, {what}", [*owed, terms]
    if start:
        earlier, name = start.metadata, Path(config.init or "").resolve().name
        if data != earlier.training_data:
            data = f"{data}, fine-tuned from {name}: {earlier.training_data}"
        owed.insert(0, earlier.terms)
    return data, joined_terms([*owed, config.terms or NOT_STATED])


def _debts(config: RunConfig, backbone: tuple[str, str] | None) -> Iterator[tuple[str, str]]:
    for path in _data_paths(config):
        if path.exists() and (table := _table(path)):
            for model, terms in labellers(table):
                yield f"model-labelled by {model}", terms
    if detector := getattr(config, "detector", None):
        path = model_path(detector)
        yield f"with the false alarms of {model_name(path)}", terms_of(open_onnx(path, 1))
    if backbone:
        yield f"on the pretrained {backbone[0]}", f"{backbone[0]}'s weights: {backbone[1]}"


def _data_paths(config: RunConfig) -> Iterator[Path]:
    for known in fields(config):
        if known.name not in ("out", "backbone_weights"):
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
