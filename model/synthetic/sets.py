"""Rendering a training set, a batch at a time, so that a run can be resumed."""

import csv
import io
import json
import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from random import Random

import cv2
import numpy as np

from cbof.model.data.faults import read_each
from cbof.model.synthetic import backdrops, shots
from cbof.model.synthetic.avatar import Avatar, check_rig, person_of
from cbof.model.synthetic.gltf import Array
from cbof.model.synthetic.renderer import Person, Renderer
from cbof.runtime.errors import CbofError
from cbof.runtime.files import write_atomically
from cbof.runtime.geometry import rotation
from cbof.runtime.images import Image, read_photo
from cbof.runtime.paths import visible

SHEET, SETTINGS, LABELS = "contact-sheet.jpg", "synth.json", "labels.csv"
_BOX = ("head_x0", "head_y0", "head_x1", "head_y1")
_POSE = ("yaw", "pitch", "roll", "qx", "qy", "qz", "qw", "elevation")
_COLUMNS = {
    "heads": ("file", "split", "person", *_BOX, *_POSE),
    "scenes": ("file", "split", "person", *_BOX, *_POSE, "clear"),
}
_BATCH = {"heads": 100, "scenes": 25}
_CAST = 4  # avatars in a batch of scenes
_HELD_OUT = 12  # one person in this many validates, and another tests
_CLEAR, _HIDDEN = 0.6, 0.1  # shares of a head that show
_SHEET_WIDTH = 1536

Row = list[object]


@dataclass(frozen=True)
class Order:
    """All that decides the pictures, but for how many there are."""

    avatars: Sequence[Path]
    backgrounds: Sequence[Path]
    size: int
    seed: int

    def to_record(self) -> dict[str, object]:
        sums = {"avatars": checksum(self.avatars), "backgrounds": checksum(self.backgrounds)}
        return {**sums, "size": self.size, "seed": self.seed}


class HeadWriter:
    def __init__(self, order: Order, out: Path) -> None:
        self._order, self._out = order, out
        self._split_of = splits(order.avatars)
        self._load = lru_cache(256)(Avatar.load)
        check_folder(out, order.to_record())
        list(read_each(check_rig, order.avatars))
        self._renderer = Renderer()

    def write(self, kind: str, count: int) -> Iterator[int]:
        """Make `count` heads or scenes, and yield how many each step has added."""
        folder, size, lines = self._out / kind, _BATCH[kind], [as_csv([list(_COLUMNS[kind])])]
        for batch in range(math.ceil(count / size)):
            wanted = min(size, count - batch * size)
            done = folder / f"{batch:04d}" / f".{wanted}.csv"
            if not done.exists():
                write_atomically(done, as_csv(list(self._batch(kind, batch, wanted))))
            lines.append(done.read_bytes())
            yield wanted
        if count:
            write_atomically(folder / LABELS, b"".join(lines))

    def _batch(self, kind: str, batch: int, count: int) -> Iterator[Row]:
        avatars, seed = self._order.avatars, self._order.seed
        first = Random(seed).sample(avatars, len(avatars))[batch % len(avatars)]
        random, split = Random(f"{seed}/{kind}/{batch}"), self._split_of[first]
        others = random.choices([x for x in avatars if self._split_of[x] == split], k=_CAST - 1)
        cast = {self._load(path): path for path in [first] + others * (kind == "scenes")}
        write_atomically(self._out / SETTINGS, json.dumps(self._order.to_record()).encode())
        for index in range(count):
            if kind == "heads":
                shot = shots.portrait(self._load(first), self._order.size, random)
                picture = cv2.cvtColor(self._renderer.draw(*shot), cv2.COLOR_mRGBA2RGBA)
            else:
                shot = shots.scene(list(cast), random)
                picture = backdrops.in_front_of(
                    self._renderer.draw(*shot), self._backdrop(shot, random)
                )
            name = f"{batch:04d}/{index:02d}.{'png' if kind == 'heads' else 'jpg'}"
            # The batch's labels are written last, and atomically: until then it does not count.
            (self._out / kind / name).parent.mkdir(parents=True, exist_ok=True)
            cv2.imencode(name[-4:], picture)[1].tofile(self._out / kind / name)
            rows = [
                [name, split, person_of(cast[x.avatar]), *_labels(shot, x), int(shown >= _CLEAR)]
                for x in shot.people
                if (shown := self._renderer.visible_share(x, shot.camera)) >= _HIDDEN
            ]
            yield from [row[: len(_COLUMNS[kind])] for row in rows or [[name, split]]]
        self._renderer.forget_avatars()

    def _backdrop(self, shot: shots.Shot, random: Random) -> Image:
        if self._order.backgrounds and random.random() < 0.85:
            photo = read_photo(random.choice(self._order.backgrounds))
            return backdrops.part_of_photo(photo, shot.camera, random)
        height = max((shot.camera.from_world.T @ shot.people[0].centre)[1], 0) + 7
        tile, texel = backdrops.random_ground(random), random.uniform(0.04, 0.15)
        return backdrops.landscape(tile, texel, shot.camera, (0, height, 0))


def checksum(paths: Sequence[Path]) -> int:
    return zlib.crc32(ascii([(x.name, x.stat().st_size) for x in paths]).encode())


def check_folder(out: Path, record: Mapping[str, object]) -> None:
    if out.exists() and not out.is_dir():
        raise CbofError(f"--out {out} is a file: rendering needs a folder")
    if (out / SETTINGS).exists():
        earlier = json.loads((out / SETTINGS).read_bytes())
        if changed := [x for x, value in record.items() if earlier.get(x) != value]:
            raise CbofError(
                f"{out} was rendered with other {' and '.join(changed)}: repeat its settings "
                "to resume it, or choose another --out"
            )
    elif out.exists() and visible(out):
        raise CbofError(f"{out} holds other files: choose an empty or new --out")


def write_contact_sheet(out: Path) -> None:
    """Some of each kind, with their boxes and which way they face."""
    bands = []
    for kind, across, down in (("heads", 12, 5), ("scenes", 4, 2), ("bodies", 4, 4)):
        if not (out / kind / LABELS).exists():
            continue
        heads: dict[str, list[dict[str, str]]] = {}
        for row in csv.DictReader(io.StringIO((out / kind / LABELS).read_text("utf-8"))):
            heads.setdefault(row["file"], []).append(row)
        names = Random(0).sample(list(heads), min(across * down, len(heads)))
        tiles = [_drawn(out / kind / x, heads[x], _SHEET_WIDTH // across) for x in names]
        tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % across)
        bands += [np.hstack(tiles[at : at + across]) for at in range(0, len(tiles), across)]
    write_atomically(out / SHEET, cv2.imencode(".jpg", np.vstack(bands))[1].tobytes())


def _drawn(path: Path, heads: list[dict[str, str]], width: int) -> Image:
    picture = read_photo(path)
    scale = width / picture.shape[1]
    picture = cv2.resize(picture, (width, round(picture.shape[0] * scale)))
    for head in (x for x in heads if x.get("qx")):
        corners = np.array([float(head[name]) for name in _BOX]).reshape(2, 2) * scale
        x, y, z, w = (float(head[name]) for name in ("qx", "qy", "qz", "qw"))
        nose = -np.array(rotation.to_matrix((x, y, z, w)))[:2, 2] * np.ptp(corners[:, 0])
        _mark(picture, corners, nose)
    for body in (x for x in heads if x.get("body_yaw")):
        corners = np.array([float(body[x.replace("head", "body")]) for x in _BOX]).reshape(2, 2)
        yaw, elevation = (math.radians(float(body[x])) for x in ("body_yaw", "elevation"))
        ahead = np.array([-math.sin(yaw), math.cos(yaw) * max(math.sin(elevation), 0.3)])
        _mark(picture, corners * scale, ahead * np.ptp(corners, axis=0).max() * scale / 2)
    return picture


def _mark(picture: Image, corners: Array, way: Array) -> None:
    start, end, centre, tip = np.rint([*corners, corners.mean(0), corners.mean(0) + way])
    cv2.rectangle(picture, start.astype(int), end.astype(int), (80, 220, 80))
    cv2.line(picture, centre.astype(int), tip.astype(int), (255, 90, 30), 2, cv2.LINE_AA)


def _labels(shot: shots.Shot, person: Person) -> Row:
    pose = person.rotation
    return [
        *(f"{x:.2f}" for x in person.head(shot.camera).box),
        *(f"{x:.2f}" for x in rotation.to_angles(pose, "yaw-first")),
        *(f"{x:.5f}" for x in pose),
        f"{shot.elevation(person):.1f}",
    ]


def splits(avatars: Sequence[Path]) -> dict[Path, str]:
    """By person, and whatever the seed, so that sets of several seeds can be mixed."""
    people = sorted(
        {person_of(x) for x in avatars}, key=lambda name: zlib.crc32(ascii(name).encode())
    )
    held = dict.fromkeys(people[1::_HELD_OUT], "val") | dict.fromkeys(people[2::_HELD_OUT], "test")
    return {path: held.get(person_of(path), "train" if held else "") for path in avatars}


def as_csv(rows: list[Row]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
