"""Labelling videos and photos, and writing the set."""

import csv
import io
import logging
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2

from cbof.model.data.sheets import write_sheet
from cbof.model.labelling import tables
from cbof.model.labelling.choosing import Novelty, Shot, same_scene, shots_of
from cbof.model.labelling.crops import crops_of
from cbof.model.labelling.journal import Journal
from cbof.model.labelling.mending import Label, of_a_photo
from cbof.runtime.errors import CbofError
from cbof.runtime.files import write_atomically
from cbof.runtime.images import Image, read_photo
from cbof.runtime.sources import open_source
from cbof.runtime.sources.photos import is_photo
from cbof.runtime.tracking.tracker import HeadTracker

_log = logging.getLogger("cbof")

_TILES_ON_A_SHEET = 96
_PHOTOS_IN_A_PART = 200  # the most that a stop loses; a video is a part by itself


@dataclass
class Tally:
    frames: int = 0
    clips: int = 0
    posed: int = 0
    boxed: int = 0  # a head for sure, but in a doubtful pose
    doubted: int = 0
    mended: int = 0
    bodies: int = 0  # that are clear
    facing: int = 0  # of those, with a yaw
    sheets: int = 0
    crops: int = 0
    unread: int = 0  # files, in whole or in part

    def add(self, label: Label) -> None:
        self.posed += bool(label.rotation)
        self.boxed += label.clear and not label.rotation
        self.doubted += not label.teaches
        self.mended += label.mended
        if label.body and label.body.clear:
            self.bodies += 1
            self.facing += label.body.yaw is not None


class SetWriter:
    """The tables are written last: until then, the folder is no set, and labelling can resume.

    `settings` are whatever decided the tracker's answers. Resuming needs the same.
    """

    def __init__(
        self, tracker: HeadTracker, out: Path, settings: Mapping[str, object] | None = None
    ) -> None:
        self._tracker, self._out, self.tally = tracker, out, Tally()
        self._journal = Journal(out, settings or {})
        self._rows: dict[str, list[list[object]]] = {name: [] for name in tables.HEADERS}  # unsaved
        self._tiles, self._novelty = list[Image](), Novelty()
        self._last_photo: tuple[Path, Image, str] | None = None  # with its clip
        for entry in self._journal.entries[-1:]:
            self.tally = Tally(**entry["tally"])

    def label(self, files: Sequence[Path], advance: Callable[[], None] = lambda: None) -> Tally:
        """A file that cannot be read is named and counted, after whatever it did give."""
        left, unsaved, retried = self._resume(files), list[Path](), 0
        for _ in range(len(files) - len(left)):
            advance()
        for path in left:
            before = self.tally.frames
            try:
                for clip, shot in (
                    self._of_a_photo(path) if is_photo(path) else self._of_a_video(path)
                ):
                    self._keep(clip, path, shot)
                unsaved.append(path)
            except CbofError as error:
                if len(files) == 1 and not self.tally.frames:
                    raise
                _log.warning("%s", error)
                if self.tally.frames == before:  # so a resumed run tries it again
                    retried += 1
                else:
                    unsaved.append(path)
                    self.tally.unread += 1
            if not is_photo(path) or len(unsaved) >= _PHOTOS_IN_A_PART:
                self._save(unsaved)
                unsaved = []
            advance()
        self._save(unsaved)
        self.tally.unread += retried
        self._write_tables()
        return self.tally

    def _resume(self, files: Sequence[Path]) -> list[Path]:
        """The files that are left."""
        left = self._journal.left_of(files)
        if done := len(files) - len(left):
            _log.info("Resuming after %d of %d files", done, len(files))
            if last := self._journal.entries[-1]["last_photo"]:
                self._last_photo = Path(last[0]), read_photo(last[0]), last[1]
        self._save([])  # which marks the folder as ours before it holds a picture
        return left

    def _save(self, files: Sequence[Path]) -> None:
        self._write_sheet()
        last = self._last_photo and (str(self._last_photo[0].resolve()), self._last_photo[2])
        state = {"rows": self._rows, "tally": asdict(self.tally), "last_photo": last}
        self._journal.add(files, state)
        self._rows = {name: [] for name in tables.HEADERS}

    def _write_tables(self) -> None:
        if not (self.tally.posed or self.tally.boxed or self.tally.bodies):
            raise CbofError(
                "nobody was found for sure in this footage, so there is nothing to learn"
            )
        clips = set()
        for name, header in tables.HEADERS.items():
            if name == "bodies" and not self.tally.bodies:
                continue
            rows = [row for entry in self._journal.entries for row in entry["rows"][name]]
            clips |= {row[header.index("clip")] for row in rows}
            csv.writer(text := io.StringIO()).writerows([header, *rows])
            write_atomically(
                self._out / name / "labels.csv", text.getvalue().encode(errors="replace")
            )
        self.tally.clips = len(clips)
        self._journal.finish()

    def _of_a_video(self, path: Path) -> Iterator[tuple[str, Shot]]:
        with open_source(path) as source:
            for shot in shots_of(self._tracker.follow(source), source.fps):
                # A closer search, so that someone whom the tracks lack is not taught as background.
                others = [
                    x.doubted()
                    for x in of_a_photo(self._tracker.photo(shot.image).faces)
                    if not any(map(x.is_on, shot.labels))
                ]
                yield _clip_name(path), shot._replace(labels=shot.labels + others)

    def _of_a_photo(self, path: Path) -> Iterator[tuple[str, Shot]]:
        image, last = read_photo(path), self._last_photo
        clip = last[2] if last and same_scene(last[1], image) else _clip_name(path)
        self._last_photo, labels = (path, image, clip), of_a_photo(self._tracker.photo(image).faces)
        if self._novelty.admits(image, labels):
            yield clip, Shot(image, 0, labels)

    def _keep(self, clip: str, path: Path, shot: Shot) -> None:
        name, tally = f"frames/{_clip_name(path)}-{shot.frame:06d}.jpg", self.tally
        write_atomically(self._out / name, cv2.imencode(".jpg", shot.image)[1].tobytes())
        tally.frames += 1
        for place, content in crops_of(shot, _clip_name(path)):
            write_atomically(self._out / place, content)
            tally.crops += 1
        rows = tables.rows_of(shot, f"../{name}", clip, self._tracker.terms, not is_photo(path))
        for table, its_rows in rows.items():
            self._rows[table] += its_rows
        for label in tables.in_view(shot):
            tally.add(label)
            self._tiles.append(tables.tile(shot.image, label, Path(name).stem))
            if len(self._tiles) == _TILES_ON_A_SHEET:
                self._write_sheet()

    def _write_sheet(self) -> None:
        if self._tiles:
            self.tally.sheets += 1
            write_sheet(self._out / "sheets" / f"{self.tally.sheets:04d}.jpg", self._tiles)
            self._tiles = []


def _clip_name(path: Path) -> str:
    """Cameras reuse names from card to card, so the whole path counts too."""
    stem = "".join(x if x.isalnum() else "_" for x in path.stem.encode(errors="replace").decode())
    return f"{stem[:40]}-{zlib.crc32(bytes(path)):08x}"
