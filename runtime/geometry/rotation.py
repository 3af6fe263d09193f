"""The one angle convention: R = Rx(-pitch) Ry(yaw) Rz(roll), x right, y down, z into the scene.

Plain floats, not arrays: for one face, numpy's overhead would rival the network's time.
"""

import math
from collections.abc import Sequence
from typing import Literal

Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]
Quaternion = tuple[float, float, float, float]  # x, y, z, w
AngleOrder = Literal["aflw", "yaw-first"]

IDENTITY: Quaternion = (0.0, 0.0, 0.0, 1.0)
_LOCKED = 1e-9


def multiply(a: Quaternion, b: Quaternion) -> Quaternion:
    """The rotation b, then a."""
    ax, ay, az, aw = a
    bx, by, bz, bw = b
    return (
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    )


def inverse(q: Quaternion) -> Quaternion:
    return (-q[0], -q[1], -q[2], q[3])


def mirrored(q: Quaternion) -> Quaternion:
    """The pose in an image flipped left to right."""
    return (q[0], -q[1], -q[2], q[3])


def normalised(x: float, y: float, z: float, w: float) -> Quaternion:
    """The unit quaternion with w >= 0."""
    scale = math.copysign(1 / math.hypot(x, y, z, w), w)
    return (x * scale, y * scale, z * scale, w * scale)


def from_angles(yaw: float, pitch: float, roll: float, order: AngleOrder = "aflw") -> Quaternion:
    y, p, r = math.radians(yaw) / 2, math.radians(pitch) / 2, math.radians(roll) / 2
    turn = (0.0, math.sin(y), 0.0, math.cos(y))
    nod = (-math.sin(p), 0.0, 0.0, math.cos(p))
    tilt = (0.0, 0.0, math.sin(r), math.cos(r))
    aim = multiply(nod, turn) if order == "aflw" else multiply(turn, nod)
    return normalised(*multiply(aim, tilt))


def to_matrix(q: Quaternion) -> Matrix:
    x, y, z, w = q
    return (
        (1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)),
        (2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)),
        (2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)),
    )


def apply(q: Quaternion, vector: Vector) -> Vector:
    x, y, z = (a * vector[0] + b * vector[1] + c * vector[2] for a, b, c in to_matrix(q))
    return x, y, z


def to_angles(q: Quaternion, order: AngleOrder = "aflw") -> Vector:
    """Yaw, pitch and roll in degrees. Where two axes coincide, roll is zero."""
    (r00, r01, r02), (r10, r11, r12), (r20, r21, r22) = to_matrix(q)
    level = math.hypot(r12, r22) if order == "aflw" else math.hypot(r02, r22)
    locked = level < _LOCKED
    if order == "aflw":
        yaw = math.atan2(r02, level)
        pitch = math.atan2(-r21, r11) if locked else math.atan2(r12, r22)
        roll = 0.0 if locked else math.atan2(-r01, r00)
    else:
        yaw = math.atan2(-r20, r00) if locked else math.atan2(r02, r22)
        pitch = math.atan2(r12, level)
        roll = 0.0 if locked else math.atan2(r10, r11)
    return math.degrees(yaw), math.degrees(pitch), math.degrees(roll)


def from_6d(columns: Sequence[float]) -> Quaternion:
    """The rotation that Gram-Schmidt makes of a network's estimate of R's first two columns."""
    ax, ay, az, bx, by, bz = columns
    cx, cy, cz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
    first, third = math.hypot(ax, ay, az), math.hypot(cx, cy, cz)
    if not 0 < third < math.inf:
        return IDENTITY
    ax, ay, az, cx, cy, cz = ax / first, ay / first, az / first, cx / third, cy / third, cz / third
    bx, by, bz = cy * az - cz * ay, cz * ax - cx * az, cx * ay - cy * ax
    # Solve for the largest component, so that nothing is divided by a small number.
    if ax + by + cz > 0:
        return normalised(bz - cy, cx - az, ay - bx, 1 + ax + by + cz)
    if ax >= by and ax >= cz:
        return normalised(1 + ax - by - cz, ay + bx, cx + az, bz - cy)
    if by >= cz:
        return normalised(ay + bx, 1 - ax + by - cz, bz + cy, cx - az)
    return normalised(cx + az, bz + cy, 1 - ax - by + cz, ay - bx)


def to_vector(q: Quaternion) -> Vector:
    """The axis, as long as the angle in degrees, the short way round."""
    x, y, z, w = q
    sine = math.hypot(x, y, z)
    scale = math.copysign(math.degrees(2 * math.atan2(sine, abs(w))) / sine, w) if sine else 0.0
    return (x * scale, y * scale, z * scale)


def from_vector(x: float, y: float, z: float) -> Quaternion:
    degrees = math.hypot(x, y, z)
    half = math.radians(degrees) / 2
    scale = math.sin(half) / degrees if degrees else 0.0
    return (x * scale, y * scale, z * scale, math.cos(half))


def between(a: Quaternion, b: Quaternion, share: float) -> Quaternion:
    """This share of the shortest way from a to b. It may be past 1."""
    x, y, z = to_vector(multiply(b, inverse(a)))
    return normalised(*multiply(from_vector(share * x, share * y, share * z), a))


def degrees_between(a: Quaternion, b: Quaternion) -> float:
    return math.hypot(*to_vector(multiply(a, inverse(b))))
