"""Facts about this computer."""

import platform
import re
from pathlib import Path

import cv2

GSTREAMER_CURE = (
    "run `pip uninstall opencv-python opencv-python-headless`, and use JetPack's OpenCV or Debian's "
    "python3-opencv from a virtual environment made with --system-site-packages"
)


def processor_name() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.machine()


def has_video_backend(backend: int) -> bool:
    return backend in cv2.videoio_registry.getBackends() and cv2.videoio_registry.hasBackend(
        backend
    )
