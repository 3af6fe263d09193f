"""Which items train, which validate and which test."""

import logging
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from scipy.cluster.hierarchy import DisjointSet

from cbof.model.data.checksum import checksum
from cbof.model.data.copies import exact_copies, near_copies
from cbof.model.data.items import BodyScene, Labelled, PosedFace, PosedHead, Scene
from cbof.runtime.errors import CbofError

_log = logging.getLogger("cbof")

Group = str | Path  # a clip or person, or else a photo
Item = TypeVar("Item", PosedFace, PosedHead, Scene, BodyScene, Labelled)

_FACES_HELD_OUT, _PHOTOS_HELD_OUT = 20, 10  # one in this many
_RARE, _ENOUGH = (
    4,
    8,
)  # a class is rare at this many times fewer; it has up to 8 held out, or a quarter


def train_and_val(items: Sequence[Item], data: Path) -> tuple[list[Item], list[Item]]:
    """Items marked `test` are in neither. Where none is marked `val`, some are held out."""
    train = [item for item in items if item.split in ("train", "")]
    val = [item for item in items if item.split == "val"]
    if not train:
        raise CbofError(f"{data} is for testing only: it has nothing to train on")
    if val:
        train = without_copies(train, val)
    else:
        if copies := _copies(train):
            told = "%d photo(s) are copies, as %s is of %s: the split keeps them with the originals"
            _log.warning(told, len(copies), *min(copies.items()))
        train, val = _divided(train, copies)
    if not (train and val):
        raise CbofError(
            f"{data} needs a photo, clip or person to train on and another to validate on"
        )
    return train, val


def with_more(
    train: list[Item], val: list[Item], more: Mapping[Path, Sequence[Item]]
) -> tuple[list[Item], list[Item]]:
    """Add other sets. None of theirs is held out, unless it is marked so."""
    for data, items in more.items():
        if not (unheld := [item for item in items if item.split in ("train", "")]):
            raise CbofError(f"{data} is for testing only: it has nothing to train on")
        train, val = train + unheld, val + [item for item in items if item.split == "val"]
    return without_copies(train, val) if more and val else train, val


def to_test(items: Sequence[Item], validation: str | None = None) -> tuple[list[Item], str]:
    """The items, and a few words on which they are. `validation` is the model's own checksum."""
    for split in ("test", "val"):
        if chosen := [item for item in items if item.split == split]:
            return chosen, f"the {split} split"
    for search in (False, True) if validation else ():  # for copies, which reads every photo
        _, chosen = _divided(items, _copies(items) if search else {})
        if chosen and checksum(chosen) == validation:
            return chosen, "those that the run held out"
    return list(items), "all of it: this is a fair test only if the model never trained on it"


def _copies(items: Sequence[Item]) -> dict[Path, Path]:
    return near_copies(item.photo for item in items if _may_leak(item))


def _may_leak(item: Item) -> bool:
    """A fixed camera's clips all show the same empty scene, which gives no answer away."""
    if isinstance(item, Labelled):
        return item.pixels is None
    if isinstance(item, Scene):
        return bool(item.squares)
    return bool(item.bodies) if isinstance(item, BodyScene) else True


def without_copies(train: list[Item], val: list[Item]) -> list[Item]:
    """A split that was given stands, so what copies a validation photo is left out of training.

    Sets of people that come split are mostly vast or rendered, so only their bytes are compared.
    """
    find = near_copies if isinstance(val[0], Labelled) else exact_copies
    copies, photos = find(x.photo for x in train + val if _may_leak(x)), {x.photo for x in val}
    originals = {copies.get(photo, photo) for photo in photos}
    leaks = {x.photo for x in train if copies.get(x.photo, x.photo) in originals} - photos
    if leaks:
        told = "Not training on %d photo(s) that are copies of validation photos, such as %s"
        _log.warning(told, len(leaks), min(leaks))
    return [item for item in train if item.photo not in leaks]


def _divided(items: Sequence[Item], copies: Mapping[Path, Path]) -> tuple[list[Item], list[Item]]:
    """Those to train on, and those held out. A copy joins its group to its original's."""
    own: list[Group] = [item.group or item.photo for item in items]
    joined, first_groups = DisjointSet(own), dict[Path, Group]()
    originals = set(copies.values())
    for item, group in zip(items, own, strict=True):
        if (original := copies.get(item.photo, item.photo)) in originals:
            joined.merge(first_groups.setdefault(original, group), group)
    names = {group: name for x in joined.subsets() for name in [min(x, key=str)] for group in x}
    held_out = _held_out(items, [names[group] for group in own])
    sides: tuple[list[Item], list[Item]] = [], []
    for item, group in zip(items, own, strict=True):
        sides[names[group] in held_out].append(item)
    return sides


def _held_out(items: Sequence[Item], groups_of_items: Sequence[Group]) -> set[Group]:
    """Whole photos, clips or people, from every class, by name: no seed or order changes them."""
    classes: dict[str, set[Group]] = defaultdict(set)
    for item, group in zip(items, groups_of_items, strict=True):
        classes[item.label if isinstance(item, Labelled) else ""].add(group)
    every = _PHOTOS_HELD_OUT if isinstance(items[0], Labelled) else _FACES_HELD_OUT
    commonest, held_out = max(map(len, classes.values())), set[Group]()

    def shuffled(group: Group) -> tuple[int, str]:
        return zlib.crc32(Path(group).name.encode(errors="replace")), str(group)

    for groups in (groups for groups in classes.values() if len(groups) > 1):
        # One or two photos would say nothing of a rare class.
        is_rare = len(groups) * _RARE <= commonest
        step = min(max(len(groups) // _ENOUGH, _RARE), every) if is_rare else every
        held_out.update(sorted(groups, key=shuffled)[::step])
    return held_out
