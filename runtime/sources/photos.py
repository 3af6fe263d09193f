"""A photo, or a folder of them."""

import logging
from collections.abc import Iterator
from pathlib import Path

from cbof.runtime.errors import CbofError
from cbof.runtime.files import existing_file
from cbof.runtime.geometry.mounting import Mounting
from cbof.runtime.images import read_photo
from cbof.runtime.paths import files_under, visible
from cbof.runtime.sources.frame import Frame, Sensor, Source

_log = logging.getLogger("cbof")

# HEIC is listed so that a phone's photos are named as unreadable, not passed over as strays.
_ENDINGS = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff"),
    *(".pgm", ".ppm", ".pnm", ".jp2", ".avif", ".heic", ".heif"),
}
_VIDEO_ENDINGS = {".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".ts", ".mts", ".mpg", ".h264"}


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in _ENDINGS


def is_video(path: Path) -> bool:
    return path.suffix.lower() in _VIDEO_ENDINGS


def photos_in(folder: Path) -> list[Path]:
    """In name order, without hidden files, such as the `._` twins that macOS leaves."""
    photos = [path for path in visible(folder) if is_photo(path) and not path.is_dir()]
    if not photos:
        raise CbofError(f"folder {folder} holds no photos")
    return photos


def photos_under(path: Path) -> list[Path]:
    """A file itself, or a folder's photos at any depth."""
    if not path.is_dir():
        return [existing_file(path, "photo")]
    if not (photos := list(filter(is_photo, files_under(path)))):
        raise CbofError(f"folder {path} holds no photos")
    return photos


class Photos(Source):
    """An unreadable photo is named and passed over, and the run fails once the rest are done."""

    fps = 1.0

    def __init__(self, paths: list[Path], mounting: Mounting) -> None:
        self.files, self.length, self._mounting = tuple(paths), len(paths), mounting

    def __iter__(self) -> Iterator[Frame]:
        failure = None
        for index, path in enumerate(self.files):
            try:
                image = self._mounting.upright(read_photo(path))
            except (CbofError, OSError) as error:
                if failure:
                    _log.warning("%s", failure)
                failure = error
            else:
                yield Frame(
                    image,
                    index,
                    float(index),
                    1.0,
                    independent=True,
                    file=path.name,
                    sensor=Sensor(self._mounting),
                )
        if failure:
            raise failure
