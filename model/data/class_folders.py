"""A folder for each class, as 15-Scene and Caltech-101 are published too."""

import logging
from pathlib import Path

from cbof.model.data.items import Labelled
from cbof.model.data.labels_csv import SPLITS, unlabelled
from cbof.runtime.errors import CbofError
from cbof.runtime.inference.person_crops import CropName
from cbof.runtime.paths import files_under, visible
from cbof.runtime.sources.photos import is_photo, is_video

_log = logging.getLogger("cbof")


def read_class_folders(folder: Path) -> list[Labelled]:
    """The classes may lie under train, val and test, or inside one folder that an archive made."""
    items, strays = _read(folder, ""), [x for x in files_under(folder) if not is_photo(x)]
    if not items and (videos := list(filter(is_video, strays))):
        raise unlabelled(f"video {videos[0]} has no labels")
    if not items:
        raise CbofError(f"{folder} holds no CSV of labels, no folders of photos and no known set")
    if strays:
        _log.warning("Passing over %d file(s) that are not photos: %s, ...", len(strays), strays[0])
    return items


def _read(folder: Path, split: str) -> list[Labelled]:
    entries = visible(folder)
    if loose := [path for path in entries if is_photo(path) and not path.is_dir()]:
        raise unlabelled(
            f"photo {loose[0]} has no class: put it in its class's folder, or add a labels.csv"
        )
    # A run saved among the classes holds a plot, which is no class's photo.
    folders = [path for path in entries if path.is_dir() and not _holds_runs(path)]
    parts = [path for path in folders if path.name.lower() in SPLITS]
    if not split and parts and all(_holds_only_folders(path) for path in parts):
        if others := [x for x in folders if x not in parts and any(map(is_photo, files_under(x)))]:
            raise CbofError(f"folder {others[0]} is beside {parts[0].name}, but is not a split")
        return [item for path in parts for item in _read(path, SPLITS[path.name.lower()])]
    if not split and len(folders) == 1 and _holds_only_folders(folders[0]):
        return _read(folders[0], split)
    if len(parts) > 1:
        raise CbofError(f"{parts[0]} needs a folder for each class, and no photos beside them")
    items = []
    for path in folders:
        photos = list(filter(is_photo, files_under(path)))
        if not photos:
            _log.warning("Folder %s holds no photos, so it is not a class", path)
        items += [Labelled(photo, path.name, split=split, group=_track(photo)) for photo in photos]
    return items


def _track(photo: Path) -> str:
    """The crops of one track are much alike, so they must stay on one side of the split."""
    name = CropName.of(photo)
    return name.track if name else ""


def _holds_only_folders(folder: Path) -> bool:
    return all(path.is_dir() or not is_photo(path) for path in visible(folder))


def _holds_runs(folder: Path) -> bool:
    return any(folder.glob("*.safetensors")) or any(folder.glob("*/*.safetensors"))
