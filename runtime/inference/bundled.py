"""The models that come with the package, and the names that stand for them."""

from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from cbof.runtime.errors import CbofError
from cbof.runtime.files import PathLike

OPEN = "open"  # the set that was trained on openly licensed data alone
_OPEN_HEAD, _OPEN_FACE, _OPEN_DETECTOR = "head-open", "pose-open", "detector-open"
_OPEN_MODELS = _OPEN_HEAD, _OPEN_FACE
_FOLDER = resources.files("cbof.runtime") / "models"


def bundled_models() -> list[str]:
    """The names that stand for a model's path. A head model's begins "head", a face's "pose"."""
    return sorted(Path(file.name).stem for file in _FOLDER.iterdir() if file.name.endswith(".onnx"))


def full_name(name: PathLike) -> str:
    """Where one model is wanted, the open set stands for its head model."""
    return _OPEN_HEAD if name == OPEN else str(name)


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


def default_models() -> list[Path]:
    """They form one ladder. The open models were validated on other data, so they stand apart."""
    names = (x for x in bundled_models() if x.startswith(("head", "pose")))
    return [bundled_path(name) for name in names if name not in _OPEN_MODELS]


def with_the_open_faces(models: Sequence[PathLike]) -> list[PathLike]:
    """To a tracker, `open` is the face model as well."""
    return [*models, _OPEN_FACE] if OPEN in models and _OPEN_FACE not in models else list(models)


def default_detector(models: Sequence[PathLike]) -> Path:
    """Whoever asks for an open model must not be given a restricted detector with it."""
    is_open = any(model in (OPEN, *_OPEN_MODELS) for model in models)
    return bundled_path(_OPEN_DETECTOR if is_open else "detector")
