"""Facts about this computer."""

import platform
import re
import shutil
from pathlib import Path

import cv2

GSTREAMER_CURE = (
    "run `pip uninstall opencv-python opencv-python-headless`, and use the system's OpenCV, such "
    "as JetPack's, from a virtual environment made with --system-site-packages. It must be "
    "OpenCV 4.8 or later"
)
CPUS = Path("/sys/devices/system/cpu")
NVCC_CURE = "install the CUDA toolkit (on a Jetson, `apt install nvidia-jetpack`)"


def onnxruntime_fault() -> str | None:
    """On Arm, versions before 1.27 abort as they load if some cores are turned off."""
    if platform.machine() != "aarch64" or not (CPUS / "present").exists():
        return None
    from importlib import metadata  # slow to import

    version = next((x.version for x in metadata.distributions(name="onnxruntime")), "")
    online, present = ((CPUS / name).read_text().strip() for name in ("online", "present"))
    if online == present or not version or _numbers(version) >= (1, 27):
        return None
    return (
        f"onnxruntime {version} aborts when cores are off, and only {online} of {present} are on: "
        "choose a power mode that has them all (`sudo nvpmodel -m`), or install onnxruntime 1.27"
    )


def opencv_fault() -> str | None:
    if _numbers(cv2.__version__) >= (4, 8):
        return None
    return (
        f"OpenCV {cv2.__version__} is older than 4.8: on a Jetson, `apt install nvidia-opencv`; "
        "elsewhere, `pip install opencv-python-headless`"
    )


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def find_nvcc() -> str | None:
    return shutil.which("nvcc") or shutil.which("nvcc", path="/usr/local/cuda/bin")


def processor_name() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.machine()


def has_video_backend(backend: int) -> bool:
    return backend in cv2.videoio_registry.getBackends() and cv2.videoio_registry.hasBackend(
        backend
    )
