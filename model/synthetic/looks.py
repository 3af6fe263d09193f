"""What someone wears and how they are lit, drawn at random."""

import colorsys
import math
from random import Random
from typing import Literal, NamedTuple

import numpy as np

from cbof.model.synthetic import headwear
from cbof.model.synthetic.avatar import Avatar, Mesh, joined
from cbof.runtime.geometry.rotation import Vector

_HAIR_COLOURS = (  # BGR, with each one's share
    ((0.07, 0.07, 0.08), 4),
    ((0.11, 0.15, 0.21), 3),
    ((0.2, 0.3, 0.43), 2),
    ((0.42, 0.62, 0.76), 2),
    ((0.14, 0.26, 0.52), 0.5),
    ((0.68, 0.68, 0.68), 1),
)
_HATS = {headwear.cap: 4, headwear.helmet: 3.5, headwear.hat: 2, headwear.beanie: 1.5}
_HATS |= {headwear.hood: 1.5}
_HAT_SHARE = 0.3
NEVER = -1e3  # a height above everyone


class Material(NamedTuple):
    kind: Literal["hair", "cloth"]
    colour: Vector
    second: Vector  # of a pattern, or of the hair's tips
    pattern: tuple[float, float, float, float]  # frequency across and down, threshold, and place
    gloss: float


class Look(NamedTuple):
    extras: list[tuple[Mesh, Material]]
    hair: Material
    hair_from: float  # the avatar's own hair is drawn below this height
    top: Material
    bottom: Material
    redressed: float  # how far `top` and `bottom` replace the avatar's own clothes
    skin_gain: float
    brim: float  # how far one reaches from the head's centre, for its shadow
    build: Vector  # scales of the body, and of the head's width and depth


class Light(NamedTuple):
    """Linear BGR. `toward_sun` is in the world's axes."""

    toward_sun: Vector
    sun: Vector
    sky: Vector
    ground: Vector


def random_look(avatar: Avatar, random: Random) -> Look:
    hair, top = _hair(random), _cloth(random)
    style = random.choices(("own", "loose", "short", "tied", "none"), (40, 25, 12, 15, 8))[0]
    extras, hair_from, brim = [], NEVER if style == "own" else -NEVER, 0.0
    if style == "loose":
        extras.append((headwear.loose_hair(avatar, random), hair))
    elif style == "short":
        extras.append((headwear.short_hair(avatar, random), hair))
    elif style == "tied":
        tied = [headwear.short_hair(avatar, random), headwear.tied_hair(avatar, random)]
        extras.append((joined(tied), hair))
    if random.random() < _HAT_SHARE:
        (wear,) = random.choices(list(_HATS), list(_HATS.values()))
        material = top if wear is headwear.hood else _cloth(random)
        if wear is headwear.helmet:
            material = _plain(_colour(random, 0.3), random.uniform(0.2, 0.9))
        for mesh, _ in extras:  # a hat presses the hair down
            mesh.vertices[mesh.vertices[:, 1] < avatar.brow[1], :3] *= 0.88
        extras = [] if wear is headwear.hood else extras
        extras.append((wear(avatar, random), material))
        hair_from = -NEVER if wear is headwear.hood else max(hair_from, avatar.brow[1])
        brim = {headwear.cap: 0.65, headwear.hat: 0.62, headwear.helmet: 0.55}.get(wear, 0.0)
    for share, wear, material in (
        (0.12, headwear.sunglasses, _plain((0.05, 0.05, 0.05), 0.6)),
        (0.05, headwear.mask, _plain(_colour(random, 0.1), 0.0)),
        (0.22, headwear.collar, top if random.random() < 0.6 else _cloth(random)),
        (0.25, headwear.backpack, _cloth(random)),
    ):
        if random.random() < share:
            extras.append((wear(avatar, random), material))
    build = random.uniform(0.88, 1.15), random.uniform(0.94, 1.1), random.uniform(0.94, 1.06)
    redressed = random.choice((0.0, 0.8, 1.0, 1.0))
    skin_gain = math.exp(random.uniform(-0.45, 0.25))
    return Look(extras, hair, hair_from, top, _cloth(random), redressed, skin_gain, brim, build)


def random_light(random: Random) -> Light:
    azimuth, height = random.uniform(0, math.tau), math.radians(random.uniform(5, 85))
    level = math.cos(height)
    toward_sun = level * math.sin(azimuth), -math.sin(height), level * math.cos(azimuth)
    hardness = random.choice((0.15, 0.5, 0.85)) + random.uniform(-0.1, 0.1)
    exposure, warmth = math.exp(random.gauss(0.1, 0.35)), random.gauss(0.03, 0.08)
    sun = 1.9 * exposure * hardness * np.array([1 - warmth, 1, 1 + warmth])
    sky = 1.3 * exposure * (1 - hardness) * np.array([1 + warmth, 1, 1 - warmth])
    return Light(toward_sun, tuple(sun), tuple(sky), tuple(sky * random.uniform(0.2, 0.9)))


def _colour(random: Random, darkest: float = 0.04) -> Vector:
    value = darkest + (0.95 - darkest) * random.random() ** 1.5
    return colorsys.hsv_to_rgb(random.random(), 0.9 * random.random() ** 1.5, value)


def _plain(colour: Vector, gloss: float) -> Material:
    return Material("cloth", colour, colour, (1, 1, 0.5, 0), gloss)


def _cloth(random: Random) -> Material:
    colour, across, down = _colour(random), random.uniform(-5, -1), random.uniform(-5, -1)
    pattern = math.exp(across), math.exp(down), random.uniform(0.45, 0.7), random.random()
    second = _colour(random) if random.random() < 0.45 else colour
    return Material("cloth", colour, second, pattern, random.uniform(0, 0.08))


def _hair(random: Random) -> Material:
    colours, shares = zip(*_HAIR_COLOURS, strict=True)
    roots, tips = np.array(random.choices(colours, shares, k=2)) * random.uniform(0.7, 1.25)
    tips = tips if random.random() < 0.2 else roots
    curly = random.random() < 0.25
    pattern = random.uniform(0.5, 2), random.uniform(0.2, 0.5) if curly else 0.04
    strands = (*pattern, random.uniform(0.3, 1), random.random())
    return Material("hair", tuple(roots), tuple(tips), strands, random.uniform(0, 0.12))
