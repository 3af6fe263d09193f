"""Hair, hats and whatever else hides a head's shape, as meshes fitted to its cranium."""

import math
from random import Random

import numpy as np

from cbof.model.synthetic.avatar import BONES, Avatar, Mesh, joined
from cbof.model.synthetic.gltf import Array
from cbof.runtime.geometry.rotation import Vector

_ROWS, _COLUMNS = 10, 21
_DOWN, _AROUND = np.meshgrid(
    np.linspace(0, 1, _ROWS), np.linspace(-1, 1, _COLUMNS), indexing="ij"
)  # `_AROUND` is 0 at the back of the head
_CORNERS = np.arange(_ROWS * _COLUMNS).reshape(_ROWS, _COLUMNS)[:-1, :-1].reshape(-1, 1)
_QUAD = (0, 1, _COLUMNS, 1, _COLUMNS + 1, _COLUMNS)
_TRIANGLES = (_CORNERS + _QUAD).reshape(-1, 3).astype(np.uint32)


def _surface(x: Array, y: Array, z: Array, on_head: Array | float = 1.0) -> Mesh:
    """What is not `on_head` follows the chest."""
    points = np.stack(np.broadcast_arrays(x, y, z), -1)
    normals = np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1))
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True) + 1e-9
    rest = np.broadcast_arrays(_AROUND / 2, _DOWN, BONES["Head"], BONES["Spine2"], on_head)
    vertices = np.concatenate([points, normals + 1e-6, np.stack(rest, -1)], -1)
    return Mesh(vertices.reshape(-1, 11).astype(np.float32), _TRIANGLES)


def _ellipsoid(
    centre: Array | Vector, radii: Array | Vector, reach: Array | float = 180.0, on_head: float = 1
) -> Mesh:
    """From the top down to `reach` degrees, which may differ around it."""
    polar, azimuth = np.radians(reach) * (0.02 + 0.98 * _DOWN), math.pi * _AROUND
    unit = np.sin(polar) * np.sin(azimuth), -np.cos(polar), np.sin(polar) * np.cos(azimuth)
    x, y, z = (at + radius * axis for at, radius, axis in zip(centre, radii, unit, strict=True))
    return _surface(x, y, z, on_head)


def _dome(avatar: Avatar, thickness: float, front: float, back: float, rise: float = 0.0) -> Mesh:
    """A shell on the cranium, whose rim is `front` and `back` degrees from the crown."""
    reach = back + (front - back) * (1 - np.cos(math.pi * _AROUND)) ** 1.5 / 2**1.5
    return _ellipsoid(avatar.brow, avatar.cranium * 1.06 + thickness + (0, rise, 0), reach)


def _brim(avatar: Avatar, inner: float, front: float, around: float, droop: float) -> Mesh:
    azimuth = math.pi * _AROUND
    width = (around + front * np.maximum(-np.cos(azimuth), 0) ** 1.5 + 0.004) * _DOWN
    (x, y, z), (across, _, deep) = avatar.brow, avatar.cranium * 1.03 + inner
    tilt = 0.07 * np.cos(azimuth) - 0.04
    return _surface(
        x + (across + 0.7 * width) * np.sin(azimuth),
        y + tilt + droop * width,
        z + (deep + width) * np.cos(azimuth),
    )


def _curtain(avatar: Avatar, random: Random, thickness: float, length: float, arc: float) -> Mesh:
    """It hangs from the cranium's widest line, `arc` degrees to each side of the back."""
    (x, y, z), (across, _, deep) = avatar.brow, avatar.cranium * 1.06 + thickness
    ragged = 1 - random.uniform(0, 0.45) * _AROUND**2
    ragged += random.uniform(0, 0.08) * np.sin(random.uniform(8, 30) * _AROUND)
    fall = _DOWN * length * ragged
    below_the_jaw = np.clip((fall - 0.5) / 0.5, 0, 1)
    azimuth = math.radians(arc) * _AROUND * (1 - random.uniform(0, 0.55) * below_the_jaw)
    flare = 1 + random.uniform(-0.12, 0.3) * np.minimum(fall, 0.8)
    flare += random.uniform(0, 0.06) * _DOWN * np.sin(9 * fall + random.uniform(5, 20) * _AROUND)
    over_the_back = 0.2 * below_the_jaw * np.maximum(np.cos(azimuth), 0)
    return _surface(
        x + across * flare * np.sin(azimuth),
        y - 0.03 + fall,
        z + deep * np.cos(azimuth) + over_the_back,
        1 - 0.85 * np.clip((fall - 0.25) / 0.7, 0, 1),
    )


def loose_hair(avatar: Avatar, random: Random) -> Mesh:
    thickness, length = random.uniform(0.01, 0.07), random.uniform(0.45, 1.9)
    return joined(
        [
            _dome(avatar, thickness, random.uniform(50, 88), 112),
            _curtain(avatar, random, thickness, length, random.uniform(85, 135)),
        ]
    )


def short_hair(avatar: Avatar, random: Random) -> Mesh:
    thickness = random.uniform(0.08, 0.2) if random.random() < 0.15 else random.uniform(0, 0.05)
    return _dome(avatar, thickness, random.uniform(48, 78), random.uniform(122, 145))


def tied_hair(avatar: Avatar, random: Random) -> Mesh:
    """A bun or a ponytail, to add to short hair."""
    polar, radius = math.radians(random.uniform(35, 115)), random.uniform(0.09, 0.18)
    knot = avatar.brow + (avatar.cranium + 0.08) * (0, -math.cos(polar), math.sin(polar))
    if random.random() < 0.4:
        return _ellipsoid(knot, (radius, radius, radius))
    half = random.uniform(0.3, 0.7)
    centre = random.gauss(0, 0.05), knot[1] + 0.85 * half, avatar.cranium[2] + 0.12
    tail = _ellipsoid(centre, (radius, half, 0.7 * radius), on_head=0.7)
    return joined([_ellipsoid(knot, (0.09, 0.1, 0.11)), tail])


def cap(avatar: Avatar, random: Random) -> Mesh:
    peak = _brim(avatar, 0.02, random.uniform(0.2, 0.36), 0, random.uniform(0, 0.35))
    if random.random() < 0.1:  # worn backward
        peak.vertices[:, 2] = 2 * avatar.brow[2] - peak.vertices[:, 2]
    return joined([_dome(avatar, 0.03, 76, 98, random.uniform(0, 0.05)), peak])


def hat(avatar: Avatar, random: Random) -> Mesh:
    brim = _brim(avatar, 0.02, 0.04, random.uniform(0.08, 0.3), random.uniform(-0.3, 0.5))
    return joined([_dome(avatar, 0.03, 78, 95, random.uniform(0, 0.15)), brim])


def beanie(avatar: Avatar, random: Random) -> Mesh:
    rim = random.uniform(70, 88), random.uniform(105, 130)
    return _dome(avatar, 0.035, *rim, random.uniform(0, 0.12))


def helmet(avatar: Avatar, random: Random) -> Mesh:
    thickness = random.uniform(0.05, 0.11)
    if random.random() < 0.4:  # for sport
        return _dome(avatar, thickness, random.uniform(72, 86), random.uniform(95, 135))
    brim = _brim(avatar, thickness, random.uniform(0.05, 0.16), random.uniform(0.02, 0.07), 0.3)
    return joined([_dome(avatar, thickness, 80, 95, random.uniform(0.02, 0.1)), brim])


def hood(avatar: Avatar, random: Random) -> Mesh:
    thickness = random.uniform(0.04, 0.12)
    sides = _curtain(avatar, random, thickness, random.uniform(0.85, 1.1), random.uniform(120, 145))
    return joined([_dome(avatar, thickness, random.uniform(62, 85), 115, 0.04), sides])


def _band(avatar: Avatar, top: float, height: Array, arc: float, bulge: Array | float) -> Mesh:
    """Across the face, from `top` down."""
    azimuth = math.radians(arc) * _AROUND
    (x, _, z), (across, _, deep) = avatar.brow, avatar.cranium + 0.025
    squarish = np.sign(azimuth) * np.abs(np.sin(azimuth)) ** 0.8
    return _surface(
        x + across * squarish, top + height * _DOWN, z - (deep + bulge) * np.cos(azimuth)
    )


def sunglasses(avatar: Avatar, random: Random) -> Mesh:
    lenses = (np.abs(_AROUND) > 0.03) & (np.abs(_AROUND) < 0.55)
    return _band(avatar, -0.05, 0.025 + random.uniform(0.1, 0.16) * lenses, 95, 0.03)


def mask(avatar: Avatar, random: Random) -> Mesh:
    height = 0.4 * (1 - 0.6 * _AROUND**2)
    return _band(avatar, random.uniform(0.08, 0.14), height, 75, 0.11 - 0.13 * _DOWN**2)


def collar(avatar: Avatar, random: Random) -> Mesh:
    """A coat's collar, a scarf or a hood that is down."""
    x, _, z = avatar.joints[BONES["Neck"]]
    centre = x, random.uniform(0.55, 0.72), z + random.uniform(-0.03, 0.2)
    radii = random.uniform(0.32, 0.48), random.uniform(0.15, 0.3), random.uniform(0.33, 0.42)
    return _ellipsoid(centre, radii, on_head=0)


def backpack(avatar: Avatar, random: Random) -> Mesh:
    x, y, z = avatar.joints[BONES["Neck"]]
    radii = random.uniform(0.5, 0.72), random.uniform(0.8, 1.1), random.uniform(0.35, 0.55)
    centre = x, radii[1] + random.uniform(0.6, 1.0), z + 0.4
    bag = _ellipsoid(centre, radii, on_head=0)
    unit = (bag.vertices[:, :3] - centre) / radii
    bag.vertices[:, :3] = centre + np.sign(unit) * np.abs(unit) ** random.uniform(0.5, 1) * radii
    strap = random.uniform(0.09, 0.14), 0.85, random.uniform(0.52, 0.6)
    straps = (_ellipsoid((x + side, y + 0.9, z - 0.08), strap, on_head=0) for side in (-0.42, 0.42))
    return joined([bag, *straps])
