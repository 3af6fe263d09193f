"""Photos with their answers drawn on."""

import os
from collections.abc import Sequence
from pathlib import Path

import cv2

from cbof.runtime.errors import CbofError
from cbof.runtime.files import write_atomically
from cbof.runtime.results import Result
from cbof.runtime.sinks.drawing import drawn


class PhotoWriter:
    """Lays them out in `folder` as `photos` are below the folder that they share."""

    def __init__(self, folder: Path, photos: Sequence[Path], overwrite: bool) -> None:
        sources = [Path(os.path.abspath(photo)) for photo in photos]
        root = Path(os.path.commonpath([source.parent for source in sources]))
        # Another kind keeps its own ending too, so that a.png and a.jpg stay apart.
        names = (f"{x.relative_to(root)}{'' if x.suffix == '.jpg' else '.jpg'}" for x in sources)
        self._paths, self._overwrite = [folder / name for name in names], overwrite
        if folder.exists() and not folder.is_dir():
            raise CbofError(f"--draw {folder} is a file: the drawn photos need a folder")
        if not {x.resolve() for x in sources}.isdisjoint(x.resolve() for x in self._paths):
            raise CbofError(f"--draw {folder} would land on the photos: choose another folder")

    def write(self, result: Result) -> None:
        picture = cv2.imencode(".jpg", drawn(result))[1].tobytes()
        write_atomically(self._paths[result.frame], picture, not self._overwrite)

    def close(self) -> None:
        pass
