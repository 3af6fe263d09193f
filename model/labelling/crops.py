"""Each person's crops, in a folder for each track, for the user to sort into classes."""

from collections.abc import Iterator

import cv2

from cbof.model.labelling.choosing import Shot
from cbof.runtime.images import Image
from cbof.runtime.inference.person_crops import VIEWS, CropName, person_crop

FOLDERS = {"head": "crops/heads", "body": "crops/bodies"}
_LONGEST_SIDE = 256


def crops_of(shot: Shot, clip: str) -> Iterator[tuple[str, bytes]]:
    """Each one's place in the set, and its file. PNG keeps the colours of a few pixels."""
    for label in (x for x in shot.labels if x.teaches):
        for part, box in (("head", label.head.box), ("body", label.body and label.body.box)):
            if box and (crop := person_crop(shot.image, box, VIEWS[part])) is not None:
                name = CropName(f"{clip}-track{label.track}", part)
                path = f"{FOLDERS[part]}/{name.track}/{name.file(shot.frame)}"
                yield path, cv2.imencode(".png", _small_enough(crop))[1].tobytes()


def _small_enough(crop: Image) -> Image:
    if (scale := _LONGEST_SIDE / max(crop.shape[:2])) >= 1:
        return crop
    size = [max(round(side * scale), 1) for side in crop.shape[1::-1]]
    return cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
