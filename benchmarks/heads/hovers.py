"""False tracks: a camera hovers for three seconds over a photo of nobody."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from cbof.runtime.images import Image, read_photo
from cbof.runtime.tracking.tracker import HeadTracker

_FPS, _SECONDS = 15, 3
_SWAY, _NOISE = 8, 2.0  # pixels, and grey levels


def ends_with_a_track(tracker: HeadTracker, photo: Image) -> bool:
    height, width = (side - 2 * _SWAY for side in photo.shape[:2])
    noise = np.random.default_rng(0).normal(0, _NOISE, photo.shape).astype(np.float32)
    noisy = np.clip(photo + noise, 0, 255).astype(np.uint8)
    tracker.reset()
    for index in range(_FPS * _SECONDS):
        x = photo.shape[1] / 2 + (_SWAY - 1) * math.sin(index / 3)
        y = photo.shape[0] / 2 + (_SWAY - 1) * math.cos(index / 4)
        result = tracker(cv2.getRectSubPix(noisy, (width, height), (x, y)), index / _FPS)
    return bool(result.faces)


def report(tracker: HeadTracker, photos: Sequence[Path]) -> str:
    held = [path.name for path in photos if ends_with_a_track(tracker, read_photo(path))]
    return f"{len(held)} of {len(photos)} hovers end holding a track: {' '.join(held[:20])}\n"
