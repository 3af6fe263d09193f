"""One string names any source."""

import os
import re
from pathlib import Path

import cv2

from cbof.runtime.errors import CbofError
from cbof.runtime.files import PathLike, existing_file
from cbof.runtime.geometry.mounting import Mounting
from cbof.runtime.redaction import redacted
from cbof.runtime.sources.capture import (
    STANDARD_INPUT,
    Address,
    Capture,
    camera,
    csi_camera,
    pipeline,
    url,
)
from cbof.runtime.sources.frame import Source
from cbof.runtime.sources.live import LiveSource
from cbof.runtime.sources.photos import Photos, is_photo, photos_in
from cbof.runtime.sources.video import Video

_SCHEME = re.compile(r"([a-z][a-z0-9+]*)://", re.IGNORECASE)
_STREAM_SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtp", "udp", "tcp", "srt", "ros")
_FINITE_PIPELINE = re.compile(r"\b(filesrc|multifilesrc|num-buffers)\b")


def open_source(
    source: PathLike | int, *, mirror: bool = False, rotate: int = 0, attitude: str | None = None
) -> Source:
    """Open a camera, stream, ROS topic, GStreamer pipeline, video, photo or folder of photos.

    `attitude` is a `mavlink://` address, from which each frame gets the camera's.
    """
    mounting = Mounting(rotate, mirror)
    if attitude is None:
        return _open(source, mounting)
    from cbof.runtime.sources.attitude import AttitudeFeed, WithAttitude  # needs an extra

    feed = AttitudeFeed(attitude)
    try:
        return WithAttitude(_open(source, mounting), feed)
    except BaseException:
        feed.close()
        raise


def _open(source: PathLike | int, mounting: Mounting) -> Source:
    text = str(source) if isinstance(source, int) else os.fspath(source)
    if not text.strip():
        raise CbofError("the source is empty: name a camera, stream, video, photo or folder")
    # A bare number is a camera, even beside a folder of that name; `./0` is the folder.
    address = _address(text.strip()) if not isinstance(source, os.PathLike) else None
    if address is None and os.path.realpath(text).startswith("/dev/video"):
        address = camera(os.path.realpath(text))
    if address is None:
        path = Path(text).expanduser()
        if path.is_dir():
            return Photos(photos_in(path), mounting)
        if not os.path.exists(path):  # perhaps a mistyped URL
            raise CbofError(f"source {redacted(text)} does not exist")
        existing_file(path, "source")
        if is_photo(path):
            return Photos([path], mounting)
        # An absolute path, so that FFmpeg takes no part of the name for a protocol.
        address = Address(str(path), str(path.absolute()), file=path)
    capture = address.open()
    if address.is_local or _ends(address, capture):
        return Video(address, capture, mounting)
    return LiveSource(address, capture, mounting)


def _address(text: str) -> Address | None:
    if text == "-":
        return Address("standard input", STANDARD_INPUT)
    if re.match(r"[0-9]+$|([0-9]+|/dev/video[0-9]+)\?", text):
        return camera(text)
    if scheme := _SCHEME.match(text):
        name, rest = scheme[1].lower(), text[scheme.end() :]
        if name == "csi":
            return csi_camera(rest)
        if name not in _STREAM_SCHEMES:
            known = ", ".join(("csi", *_STREAM_SCHEMES))
            raise CbofError(f"source {redacted(text)} has an unknown scheme; cbof reads {known}")
        return url(f"{name}://{rest}")
    if re.match(r"\w+(src|bin\d?)\b.*!", text, re.DOTALL) and not os.path.exists(text):
        return pipeline(text)
    return None


def _ends(address: Address, capture: Capture) -> bool:
    """Whether this is a recording after all, whose every frame is wanted."""
    target = str(address.target)
    if address.backend == cv2.CAP_GSTREAMER:
        return bool(_FINITE_PIPELINE.search(target))
    return target.startswith("http") and bool(capture.length)
