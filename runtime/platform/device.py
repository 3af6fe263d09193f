"""Facts about this computer."""

import platform
import re
import shutil
from pathlib import Path

import cv2

GSTREAMER_CURE = (
    "run `pip uninstall opencv-python opencv-python-headless`, and use the system's OpenCV, such "
    "as JetPack's, from a virtual environment made with --system-site-packages"
)
NVCC_CURE = "install the CUDA toolkit (on a Jetson, `apt install nvidia-jetpack`)"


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
