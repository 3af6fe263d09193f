"""The exception for mistakes that a user can mend."""


class CbofError(ValueError):
    """Bad input, told in one line that names the cause."""


def first_line(error: BaseException) -> str:
    """Shorten a library's message so that it fits in one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


_EXTRAS = {
    "train": ("torch", "onnx", "onnxscript", "safetensors", "scipy", "sklearn"),
    "mavlink": ("pymavlink", "serial"),
}


def install_line(extra: str) -> str:
    return f'run `pip install ".[{extra}]"` in cbof\'s checkout'


def missing_extra(error: ModuleNotFoundError) -> str | None:
    """How to mend a failed import, if one of our extras would."""
    module = (error.name or "").partition(".")[0]
    for extra, modules in _EXTRAS.items():
        if module in modules:
            return f"this needs {module}: {install_line(extra)}"
    return None
