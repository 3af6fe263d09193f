"""A sheet of a face or head model's worst errors."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cbof.model.data.items import PosedFace, PosedHead
from cbof.model.data.sheets import GREEN, GREY, RED, head_tile, write_sheet
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.images import read_photo

WORST = "worst.jpg"
_SHOWN = 60


def write_worst(
    items: Sequence[PosedFace] | Sequence[PosedHead],
    answers: Sequence[Quaternion],
    errors: NDArray[np.float64],
    folder: Path,
    keep_earlier: bool,
) -> list[Path]:
    """The label in green, and the answer in red."""
    tiles = []
    for index in np.argsort(-errors, kind="stable")[:_SHOWN].tolist():
        image = read_photo((item := items[index]).photo)
        if isinstance(item, PosedFace):
            square, true = item.square_in(*image.shape[:2]), rotation.from_angles(*item.angles)
        else:
            square, true = item.square, item.rotation
        caption = f"{item.photo.stem} {errors[index]:.0f} deg"
        tiles.append(
            head_tile(image, square, [(true, GREEN), (answers[index], RED)], caption, GREY)
        )
    write_sheet(folder / WORST, tiles, keep_earlier)
    return [folder / WORST]
