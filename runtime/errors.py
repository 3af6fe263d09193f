"""The exception for mistakes that a user can mend."""


class CbofError(ValueError):
    """Bad input, told in one line that names the cause."""


def first_line(error: BaseException) -> str:
    """Shorten a library's message so that it fits in one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


_EXTRAS = {
    "train": ("torch", "onnx", "onnxscript", "safetensors", "scipy", "sklearn", "threadpoolctl"),
    "synth": ("moderngl", "meshoptimizer"),
    "backbones": ("timm",),
    "mavlink": ("pymavlink", "serial"),
    "tensorrt": ("pycuda", "onnx", "platformdirs"),
}
TENSORRT_CURE = (
    "on a Jetson, `apt install python3-libnvinfer` and make the virtual environment with "
    '--system-site-packages; then run `pip install ".[tensorrt]"` in cbof\'s checkout'
)


def install_line(extra: str) -> str:
    return f'run `pip install ".[{extra}]"` in cbof\'s checkout'


def import_cure(error: ImportError) -> str:
    """For TensorRT, whose DLA library some Jetsons lack."""
    lacks_dla = "nvdla" in str(error)
    return first_line(error) + ": `apt install nvidia-l4t-dla-compiler`" * lacks_dla


def missing_extra(error: ModuleNotFoundError, *extras: str) -> str | None:
    """How to mend a failed import, if one of these extras (by default, any) would."""
    module = (error.name or "").partition(".")[0]
    for extra in extras or _EXTRAS:
        if module in _EXTRAS[extra]:
            return f"this needs {module}: {install_line(extra)}"
    return None
