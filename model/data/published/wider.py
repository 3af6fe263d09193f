"""WIDER FACE as published, or any part of its photos."""

import logging
from pathlib import Path

from cbof.model.data.items import Scene
from cbof.model.data.published.matlab import read_variables
from cbof.runtime.errors import CbofError
from cbof.runtime.geometry.boxes import Square

_log = logging.getLogger("cbof")

_HEAVY = 2  # the label for a face more than 30% hidden


def is_wider(folder: Path) -> bool:
    return (folder / "wider_face_split").is_dir()


def read_wider(folder: Path, split: str = "train") -> list[Scene]:
    events, *columns = read_variables(
        folder / "wider_face_split" / f"wider_face_{split}.mat",
        "event_list",
        "file_list",
        "face_bbx_list",
        "invalid_label_list",
        "occlusion_label_list",
    )
    images = folder / f"WIDER_{split}" / "images"
    scenes = []
    for index, event in enumerate(events[:, 0]):
        photos = zip(*(column[index, 0][:, 0] for column in columns), strict=True)
        for name, boxes, invalid, occlusion in photos:
            photo = images / event[0] / f"{name[0]}.jpg"
            if photo.is_file():
                squares = [
                    Square.below_forehead((x, y, x + max(w, 1), y + max(h, 1)))
                    for x, y, w, h in boxes.tolist()
                ]
                clear = (invalid.ravel() == 0) & (occlusion.ravel() != _HEAVY)
                scenes.append(Scene(photo, tuple(squares), tuple(clear.tolist())))
    if not scenes:
        raise CbofError(f"{images} holds none of WIDER FACE's {split} photos")
    if absent := sum(map(len, columns[0][:, 0])) - len(scenes):
        _log.warning("%s lacks %d of WIDER FACE's %s photos", images, absent, split)
    return scenes
