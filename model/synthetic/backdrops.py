"""What rendered people stand in front of: a photo, or made-up ground under a sky."""

import math
from random import Random

import cv2
import numpy as np

from cbof.model.synthetic.renderer import Camera
from cbof.runtime.images import Image

_GROUND_SIDE = 512


def in_front_of(people: Image, backdrop: Image) -> Image:
    """`people` is BGRA, already multiplied by its alpha."""
    showing = cv2.cvtColor(255 - people[..., 3], cv2.COLOR_GRAY2BGR)
    return cv2.add(people[..., :3], cv2.multiply(backdrop, showing, scale=1 / 255))


def part_of_photo(photo: Image, camera: Camera, random: Random) -> Image:
    height, width = photo.shape[:2]
    step = min(width / camera.width, height / camera.height) * random.uniform(0.6, 1)
    across, down = max(round(camera.width * step), 1), max(round(camera.height * step), 1)
    left, top = random.randint(0, width - across), random.randint(0, height - down)
    part = photo[top : top + down, left : left + across]
    return cv2.resize(
        part, camera[:2], interpolation=cv2.INTER_AREA if step > 1 else cv2.INTER_CUBIC
    )


def random_ground(random: Random) -> Image:
    """A tile of mottled ground, with lines and litter."""
    generator = np.random.default_rng(random.getrandbits(32))
    levels, side = np.zeros((_GROUND_SIDE,) * 2, np.float32), (_GROUND_SIDE,) * 2
    for cells in (4, 16, 64, 256):
        octave = generator.standard_normal((cells, cells), np.float32) * random.uniform(0, 0.13)
        levels += cv2.resize(octave, side, interpolation=cv2.INTER_CUBIC)
    colour = random.uniform(50, 190) * generator.uniform(0.75, 1.2, 3)
    tile: Image = np.clip((1 + levels[..., None]) * colour, 0, 255).astype(np.uint8)
    for _ in range(random.randrange(60)):
        start, end = generator.integers(0, _GROUND_SIDE, (2, 2)).tolist()
        paint = (random.uniform(0, 255) * generator.uniform(0.8, 1, 3)).tolist()
        if random.random() < 0.25:
            cv2.line(tile, start, end, paint, random.randint(1, 5), cv2.LINE_AA)
        else:
            radii = random.randint(1, 12), random.randint(1, 12)
            cv2.ellipse(tile, start, radii, random.uniform(0, 180), 0, 360, paint, -1, cv2.LINE_AA)
    return tile


def landscape(
    tile: Image, texel: float, camera: Camera, place: tuple[float, float, float]
) -> Image:
    """Level ground, seen from `place`: x, height and z, in the units of `texel`."""
    across = (np.arange(camera.width) + 0.5 - camera.width / 2) / camera.focal
    down = (np.arange(camera.height) + 0.5 - camera.height / 2) / camera.focal
    x, y, z = (a * across + b * down[:, None] + c for a, b, c in camera.from_world.T)
    reach = place[1] / np.maximum(y, 0.02)
    columns, rows = np.array([place[0] + x * reach, place[2] + z * reach], np.float32) / texel
    ground = cv2.remap(tile, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    haze = np.clip(1.2 - y / math.radians(7), 0, 1)[..., None]  # hides the far ground's aliasing
    return np.asarray(ground + haze * (np.array([232.0, 216, 200]) - ground), np.uint8)
