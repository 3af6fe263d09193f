"""Opening things with OpenCV: quietly, with time-outs, and with the cure when it cannot."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2

from cbof.runtime.errors import CbofError
from cbof.runtime.files import PathLike
from cbof.runtime.images import check_size
from cbof.runtime.platform.device import GSTREAMER_CURE, has_video_backend, opencv_fault
from cbof.runtime.redaction import redacted

OPEN_TIMEOUT_MS, READ_TIMEOUT_MS = 8_000, 3_000
_TO_BGR = "videoconvert ! video/x-raw,format=BGR ! appsink max-buffers=1 sync=false"
_USUAL_FPS = 30.0


@dataclass(frozen=True, repr=False)
class Address:
    name: str  # safe to show
    target: str | int
    backend: int
    file: Path | None = None

    def open(self) -> cv2.VideoCapture:
        if fault := opencv_fault():
            raise CbofError(fault)
        silence_opencv()
        options = []
        if self.backend in (cv2.CAP_FFMPEG, cv2.CAP_GSTREAMER) and not self.file:
            options += [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, OPEN_TIMEOUT_MS]
            options += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, READ_TIMEOUT_MS]
        if self.backend == cv2.CAP_FFMPEG:
            # Each further decoding thread holds a frame back, and competes with the pose loop.
            options += [cv2.CAP_PROP_N_THREADS, 1]
        target = self.target if isinstance(self.target, int) else opencv_name(self.target)
        capture = cv2.VideoCapture(target, self.backend, options)
        if not capture.isOpened():
            if self.file:
                raise CbofError(f"source {self.name} is cut off, damaged, or not a video or photo")
            raise CbofError(
                f"source {self.name} cannot be opened: it is absent, busy or refused us"
            )
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # its default differs among versions
        width, height = (
            capture.get(cv2.CAP_PROP_FRAME_WIDTH),
            capture.get(cv2.CAP_PROP_FRAME_HEIGHT),
        )
        check_size(int(width), int(height), f"source {self.name}")
        return capture


def opencv_name(name: PathLike) -> Any:
    """OpenCV crashes on text that is not Unicode. Newer builds take such a name as bytes."""
    raw = os.fsencode(name)
    try:
        return raw.decode()
    except UnicodeDecodeError as error:
        if cv2.__version__.startswith("4."):
            raise CbofError(
                f"OpenCV 4 cannot open {raw!r}, which is not UTF-8: rename it"
            ) from error
        return raw


def silence_opencv() -> None:
    """OpenCV and FFmpeg print URLs, passwords and all. Our messages name the causes instead."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # only newer builds have utils.logging


def stated_fps(capture: cv2.VideoCapture) -> float:
    fps = capture.get(cv2.CAP_PROP_FPS)
    return fps if 0 < fps < 1000 else _USUAL_FPS  # some streams state their clock rate


def camera(device: int | str) -> Address:
    if isinstance(device, int) and device >= 100:  # OpenCV reads the hundreds as a backend
        raise CbofError(f"there is no camera {device}; write ./{device} for a file or folder")
    return Address(
        f"camera {device}", device, cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY
    )


def url(text: str) -> Address:
    return Address(redacted(text), text, cv2.CAP_FFMPEG)


def pipeline(text: str, name: str | None = None) -> Address:
    name = name or repr(redacted(text))
    if not has_video_backend(cv2.CAP_GSTREAMER):
        raise CbofError(f"source {name} needs GStreamer, which this OpenCV lacks: {GSTREAMER_CURE}")
    if "appsink" not in text:
        text += f" ! {_TO_BGR}"
    return Address(name, text, cv2.CAP_GSTREAMER)


def csi_camera(text: str) -> Address:
    return pipeline(csi_pipeline(text), f"csi://{text}")


def csi_pipeline(text: str) -> str:
    """From `0` or `0?width=1920&height=1080&fps=30`. Only digits reach the pipeline."""
    if not re.fullmatch(r"[0-9]+(\?(width|height|fps)=[0-9]+(&(width|height|fps)=[0-9]+)*)?", text):
        raise CbofError("a CSI camera is csi://0, or csi://0?width=1280&height=720&fps=30")
    settings = {"width": "1280", "height": "720", "fps": "30"} | dict(
        re.findall(r"(\w+)=(\d+)", text)
    )
    return (
        f"nvarguscamerasrc sensor-id={text.partition('?')[0]} ! video/x-raw(memory:NVMM),"
        f"width={settings['width']},height={settings['height']},framerate={settings['fps']}/1 ! "
        f"nvvidconv ! video/x-raw,format=BGRx ! {_TO_BGR} drop=true"
    )
