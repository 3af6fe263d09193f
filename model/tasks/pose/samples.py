"""Augmented crops for the pose network, with what it should answer."""

from random import Random

import cv2

from cbof.model.data.augment import degraded, log_uniform, misplaced, obstructed
from cbof.model.data.store import FaceStore
from cbof.model.tasks.crops.sample import Sample
from cbof.runtime.crop import Preprocessing
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.images import Floats, Image

PREPROCESSING = Preprocessing("standardise", view=1.3)
_DISTANT_SHARE, _SMALLEST_CROP = 0.25, 18  # a face of 14 px
_BORDERS = (cv2.BORDER_REFLECT, cv2.BORDER_REPLICATE, cv2.BORDER_REFLECT_101)


def posed_face(faces: FaceStore, index: int, resolution: int, random: Random) -> Sample:
    image, (x, y, side) = faces.images[index], faces.squares[index]
    if random.random() < 0.5:
        # Move the photo's edges, or the seam that padding leaves would give the box away.
        x0, y0, x1, y1 = Square(x, y, side * 1.1).box
        height, width = image.shape
        left, top = (random.randint(0, max(int(edge), 0)) for edge in (x0, y0))
        right = random.randint(min(int(x1) + 1, width), width)
        bottom = random.randint(min(int(y1) + 1, height), height)
        image, x, y = image[top:bottom, left:right], x - left, y - top
    return face(image, Square(x, y, side), faces.rotations[index], resolution, random)


def face(
    image: Image, square: Square, pose: Quaternion | None, resolution: int, random: Random
) -> Sample:
    turn = random.gauss(0, 12) if random.random() < 0.85 else random.uniform(-50, 50)
    right, down, log_scale = box_error(random)
    seen = misplaced(square, (right, down, log_scale), turn)
    grey = PREPROCESSING.cut(image, seen, resolution, turn, random.choice(_BORDERS))
    if pose is not None:
        pose = rotation.multiply(rotation.from_angles(0, 0, turn), pose)
    if random.random() < 0.5:
        grey, right, pose = cv2.flip(grey, 1), -right, pose and rotation.mirrored(pose)
    return Sample(_as_filmed(grey, random), True, (right, down, log_scale), pose)


def non_face(image: Image, square: Square, resolution: int, random: Random) -> Sample:
    border = random.choice((cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE))
    grey = PREPROCESSING.cut(image, square, resolution, random.gauss(0, 5), border)
    return Sample(_as_filmed(grey, random), False)


def box_error(random: Random) -> tuple[float, float, float]:
    """Where the face lies from the square that was cut: right, down and log scale."""
    kind = random.random()
    if kind < 0.1:  # a detector whose boxes take in the forehead
        return random.gauss(0, 0.07), random.gauss(0.1, 0.07), random.gauss(-0.17, 0.08)
    if kind < 0.24:  # a face that moved since the last frame
        return random.uniform(-0.3, 0.3), random.uniform(-0.3, 0.3), random.uniform(-0.3, 0.3)
    return random.gauss(0, 0.05), random.gauss(0, 0.05), random.gauss(0, 0.07)


def _as_filmed(grey: Image, random: Random) -> Floats:
    """A distant face takes its blur and noise at its own few pixels, and is then enlarged."""
    side = len(grey)
    if random.random() < _DISTANT_SHARE:
        pixels = round(log_uniform(random, _SMALLEST_CROP, side))
        grey = cv2.resize(grey, (pixels, pixels), interpolation=cv2.INTER_AREA)
    grey = cv2.resize(degraded(grey, random, len(grey) / 64), (side, side))
    return PREPROCESSING.to_input(obstructed(grey, random))
