"""The models that come with the package, and the names that stand for them."""

from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from cbof.runtime.errors import CbofError
from cbof.runtime.files import PathLike
from cbof.runtime.inference.terms import restrictions

OPEN = "open"  # the set that was trained on openly licensed data alone
_FOLDER = resources.files("cbof.runtime") / "models"


def bundled_models() -> list[str]:
    """The names that stand for a model's path. Each begins with what it is for."""
    return sorted(Path(file.name).stem for file in _FOLDER.iterdir() if file.name.endswith(".onnx"))


def full_name(name: PathLike) -> str:
    """Where one model is wanted, the open set stands for its head model."""
    return f"head-{OPEN}" if name == OPEN else str(name)


def bundled_path(name: PathLike) -> Path:
    return Path(str(_FOLDER / f"{full_name(name)}.onnx"))


def is_bundled(model: PathLike) -> bool:
    """The one test of a name, for model files and checkpoints. `./pose` is never bundled."""
    if model not in (OPEN, *bundled_models()):
        return False
    if any(Path(model).glob("*.safetensors")):
        raise CbofError(
            f"{model} is both a bundled model and a run in this folder: write ./{model} for the "
            "run, or work from another folder for the bundled one"
        )
    return True


def default_name(name: str) -> str:
    """This bundled model or, in an install of the open set alone, the open one of its kind."""
    return name if name in bundled_models() else f"{name.removesuffix('-large')}-{OPEN}"


def default_models() -> list[Path]:
    """They form one ladder. The open models were validated on other data, so they stand apart."""
    restricted = [name for name in _crop_models() if not name.endswith(OPEN)]
    return [bundled_path(name) for name in restricted or _crop_models()]


def with_the_open_set(models: Sequence[PathLike]) -> list[PathLike]:
    """To a tracker, `open` is the person, head and face models together."""
    named = [model for model in models if model != OPEN]
    whole_set = (x for x in _crop_models() if x.endswith(OPEN) and x not in named)
    return [*named, *whole_set] if OPEN in models and is_bundled(OPEN) else named


def bundled_detectors(terms: Sequence[str]) -> dict[str, Path]:
    """For models with these terms, by what each finds. None adds a restriction to a run."""
    suffix = "" if any(map(restrictions, terms)) else f"-{OPEN}"
    return {
        "head": bundled_path(default_name(f"detector{suffix}")),
        "body": bundled_path(default_name(f"body-detector{suffix}")),
    }


def _crop_models() -> list[str]:
    return [name for name in bundled_models() if name.startswith(("person", "head", "pose"))]
