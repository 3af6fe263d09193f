"""What cameras do to pictures."""

import math
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Floats, Image

_LEVELS = np.arange(256) / 255
_NOISE = np.random.default_rng(0).standard_normal((1280, 1280), np.float32)


class Augmentation(NamedTuple):
    """How much a whole photo is varied."""

    shift: float = 0.0  # of its side
    turn: float = 0.0  # degrees
    zoom: float = 1.0
    exposure: float = 1.0
    mirror: bool = False
    stretch: float = 1.0  # of its width over its height


AUGMENTATIONS = {
    "none": Augmentation(),
    "shift": Augmentation(0.07, 10),
    "crop": Augmentation(0.1, 10, 1.3, 1.25),
    "mirror": Augmentation(0.1, 10, 1.3, 1.25, mirror=True),
    "strong": Augmentation(0.13, 15, 1.5, 1.3, mirror=True, stretch=1.3),
}


def varied(square: Image, limits: Augmentation, random: Random) -> tuple[Image, Floats]:
    """And its view: the 2 x 3 map from its places to the square's, which both run from -1 to 1."""
    if not limits.shift:
        return square, np.eye(2, 3, dtype=np.float32)
    side = len(square)
    zoom = log_uniform(random, limits.zoom**-0.3, limits.zoom)
    turn = random.uniform(-limits.turn, limits.turn)
    matrix = cv2.getRotationMatrix2D((0, 0), turn, zoom)
    matrix[:, 2] = [2 * random.uniform(-limits.shift, limits.shift) for _ in range(2)]
    if limits.stretch > 1:
        wider = log_uniform(random, 1 / limits.stretch, limits.stretch) ** 0.5
        matrix[:, :2] *= wider, 1 / wider
    in_pixels = matrix * (1, 1, side / 2)
    in_pixels[:, 2] += (side - 1) / 2 * (1 - matrix[:, :2].sum(1))
    square = cv2.warpAffine(square, in_pixels, (side, side), borderMode=cv2.BORDER_REPLICATE)
    if limits.exposure > 1:
        gain = log_uniform(random, 1 / limits.exposure, limits.exposure)
        square = cv2.convertScaleAbs(square, alpha=gain)
    if limits.mirror and random.random() < 0.5:
        square, matrix = cv2.flip(square, 1), matrix * ((-1,), (1,))
    return square, cv2.invertAffineTransform(matrix).astype(np.float32)


def log_uniform(random: Random, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def misplaced(square: Square, correction: tuple[float, float, float], turn: float) -> Square:
    """Where to cut, turned by `turn` degrees, so that `square` lies at this correction from it."""
    right, down, log_scale = correction
    side = square.side / math.exp(log_scale)
    cos, sin = math.cos(math.radians(turn)), math.sin(math.radians(turn))
    x, y = side * (cos * right + sin * down), side * (cos * down - sin * right)
    return Square(square.x - x, square.y - y, side)


def shrunk(grey: Image, factor: float) -> Image:
    """The picture as a camera with `factor` times the pixels a side would have seen it."""
    height, width = grey.shape[:2]
    small = (max(round(width * factor), 2), max(round(height * factor), 2))
    return cv2.resize(cv2.resize(grey, small, interpolation=cv2.INTER_AREA), (width, height))


def streaked(image: Image, length: float, degrees: float) -> Image:
    """Motion blur along a line of `length` pixels."""
    side = 2 * math.ceil(length / 2) + 1
    down, across = np.ogrid[-(side // 2) : side // 2 + 1, -(side // 2) : side // 2 + 1]
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    along, beside = abs(across * cos + down * sin), abs(down * cos - across * sin)
    line = np.clip((length + 1) / 2 - along, 0, 1) * np.maximum(1 - beside, 0)
    return cv2.filter2D(image, -1, line / line.sum())


def degraded(grey: Image, random: Random, blur: float = 1.0) -> Image:
    """Random blur, exposure, sensor noise and compression. `blur` scales the first."""
    if random.random() < 0.08:
        grey = cv2.GaussianBlur(grey, (0, 0), blur * random.uniform(0.4, 1.1))
    if random.random() < 0.08:
        grey = streaked(grey, blur * random.uniform(2, 8), random.uniform(0, 180))
    gain = log_uniform(random, 0.15, 0.7) if random.random() < 0.15 else random.uniform(0.7, 1.25)
    haze = random.uniform(0, 0.4) if random.random() < 0.2 else 0.0
    curve = haze + (1 - haze) * gain * _LEVELS ** log_uniform(random, 0.6, 1.7)
    grey = cv2.LUT(grey, (np.minimum(curve, 1) * 255 + 0.5).astype(np.uint8))
    if random.random() < 0.25:
        top, left = random.randrange(256), random.randrange(256)
        noise: Image = _NOISE[top : top + grey.shape[0], left : left + grey.shape[1]]
        noise = noise if grey.ndim == 2 else cv2.merge([noise] * 3)
        grey = cv2.addWeighted(grey, 1, noise, random.uniform(1, 7) * gain**0.5, 0, dtype=cv2.CV_8U)
    if random.random() < 0.05:
        _, jpeg = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, random.randint(15, 70)])
        grey = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_UNCHANGED), np.uint8)
    return grey


def obstructed(grey: Image, random: Random) -> Image:
    """Sometimes something in front of the face, or the black beyond the frame's edge."""
    grey, side = grey.copy(), len(grey)
    if random.random() < 0.15:
        height, width = (round(side * random.uniform(0.12, 0.42)) for _ in range(2))
        top, left = random.randint(0, side - height), random.randint(0, side - width)
        grey[top : top + height, left : left + width] = random.randrange(256)
    if random.random() < 0.04:
        np.rot90(grey, random.randrange(4))[: round(side * random.uniform(0.05, 0.35))] = 0
    return grey
