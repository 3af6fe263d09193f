"""Labelling videos and photos, and writing the set."""

import csv
import io
import logging
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2

from cbof.model.data.sheets import GREEN, GREY, RED, head_tile, write_sheet
from cbof.model.labelling.choosing import Novelty, Shot, same_scene, shots_of
from cbof.model.labelling.mending import Label, of_a_photo
from cbof.runtime.errors import CbofError
from cbof.runtime.files import write_atomically
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import same_head
from cbof.runtime.images import Image, read_photo
from cbof.runtime.paths import files_under, visible
from cbof.runtime.sources import open_source
from cbof.runtime.sources.photos import is_photo, is_video
from cbof.runtime.table import inert
from cbof.runtime.tracking.tracker import HeadTracker

_log = logging.getLogger("cbof")

_BOX = ("file", "clip", "head_x0", "head_y0", "head_x1", "head_y1")
_POSE = ("yaw", "pitch", "roll", "qx", "qy", "qz", "qw", "uncertainty")
_ORIGIN = ("model", "terms")
_TILES_ON_A_SHEET = 96


@dataclass
class Tally:
    frames: int = 0
    clips: int = 0
    posed: int = 0
    boxed: int = 0  # a head for sure, but in a doubtful pose
    doubted: int = 0
    mended: int = 0


def find_footage(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        if not path.exists():
            raise CbofError(f"footage {path} does not exist")
        inside = (
            [x for x in files_under(path) if is_video(x) or is_photo(x)]
            if path.is_dir()
            else [path]
        )
        if not inside:
            raise CbofError(f"folder {path} holds no videos or photos")
        files += inside
    return list({path.resolve(): path for path in files}.values())


class SetWriter:
    """The tables are written last: until then, the folder is no set."""

    def __init__(self, tracker: HeadTracker, out: Path) -> None:
        if out.exists() and (not out.is_dir() or visible(out)):
            raise CbofError(f"--out {out} is not empty: choose a new folder")
        self._tracker, self._out, self.tally = tracker, out, Tally()
        self._heads: list[list[object]] = [[*_BOX, *_POSE, *_ORIGIN]]
        self._scenes: list[list[object]] = [[*_BOX, "clear", *_ORIGIN]]
        self._tiles, self._sheets, self._clips = list[Image](), 0, Counter[str]()
        self._novelty = Novelty()
        self._last_photo: tuple[Image, str] | None = None

    def label(self, files: Sequence[Path], advance: Callable[[], None] = lambda: None) -> Tally:
        """A file that cannot be read is named and passed over, after whatever it did give."""
        for path in files:
            try:
                for clip, shot in (
                    self._of_a_photo(path) if is_photo(path) else self._of_a_video(path)
                ):
                    self._keep(clip, path, shot)
            except CbofError as error:
                if len(files) == 1 and not self.tally.frames:
                    raise
                _log.warning("%s", error)
            advance()
        if not (self.tally.posed or self.tally.boxed):
            raise CbofError(
                "no head was found for sure in this footage, so there is nothing to learn"
            )
        self._write_sheet()
        for name, rows in (("heads", self._heads), ("scenes", self._scenes)):
            csv.writer(text := io.StringIO()).writerows(rows)
            write_atomically(
                self._out / name / "labels.csv", text.getvalue().encode(errors="replace")
            )
        self.tally.clips = len(self._clips)
        return self.tally

    def _of_a_video(self, path: Path) -> Iterator[tuple[str, Shot]]:
        with open_source(path) as source:
            for shot in shots_of(self._tracker.follow(source), source.fps):
                # A closer search, so that a head that the tracks lack is not taught as background.
                others = [
                    Label(x.head, clear=False)
                    for x in of_a_photo(self._tracker.photo(shot.image).faces)
                    if not any(same_head(x.head, known.head) for known in shot.labels)
                ]
                yield _clip_name(path), shot._replace(labels=shot.labels + others)

    def _of_a_photo(self, path: Path) -> Iterator[tuple[str, Shot]]:
        image, last = read_photo(path), self._last_photo
        clip = last[1] if last and same_scene(last[0], image) else _clip_name(path)
        self._last_photo, labels = (image, clip), of_a_photo(self._tracker.photo(image).faces)
        if self._novelty.admits(image, labels):
            yield clip, Shot(image, 0, labels)

    def _keep(self, clip: str, path: Path, shot: Shot) -> None:
        name, tally = f"frames/{_clip_name(path)}-{shot.frame:06d}.jpg", self.tally
        write_atomically(self._out / name, cv2.imencode(".jpg", shot.image)[1].tobytes())
        tally.frames, self._clips[clip] = tally.frames + 1, self._clips[clip] + 1
        place, terms = [f"../{name}", inert(clip)], inert(self._tracker.terms)
        self._scenes += [[*place, *[""] * 6, terms]] * (not shot.labels)
        for label in shot.labels:
            box, origin = [f"{x:.1f}" for x in label.head.box], [inert(label.model, "./"), terms]
            if not (
                0 <= label.head.x <= shot.image.shape[1] and 0 <= label.head.y <= len(shot.image)
            ):
                continue
            self._scenes.append([*place, *box, int(label.clear), *origin])
            if pose := label.rotation:
                angles = (f"{x:.1f}" for x in rotation.to_angles(pose, "yaw-first"))
                numbers = *angles, *(f"{x:.5f}" for x in pose), f"{label.uncertainty:.1f}"
                self._heads.append([*place, *box, *numbers, *origin])
            tally.posed, tally.boxed = (
                tally.posed + bool(pose),
                tally.boxed + (label.clear and not pose),
            )
            tally.doubted, tally.mended = (
                tally.doubted + (not label.clear),
                tally.mended + label.mended,
            )
            outline = GREEN if pose else GREY if label.clear else RED
            poses = [(pose, GREEN)] if pose else []
            self._tiles.append(head_tile(shot.image, label.head, poses, Path(name).stem, outline))
            if len(self._tiles) == _TILES_ON_A_SHEET:
                self._write_sheet()

    def _write_sheet(self) -> None:
        if self._tiles:
            self._sheets += 1
            write_sheet(self._out / "sheets" / f"{self._sheets:04d}.jpg", self._tiles)
            self._tiles = []


def _clip_name(path: Path) -> str:
    """Cameras reuse names from card to card, so the whole path counts too."""
    stem = "".join(x if x.isalnum() else "_" for x in path.stem.encode(errors="replace").decode())
    return f"{stem[:40]}-{zlib.crc32(bytes(path)):08x}"
