"""Where a face lies in its head.

A head's square is centred in the head and is as tall as it, crown to chin, whichever way it is
turned. The figures are medians of where `pose-large` puts the faces of rendered heads.
"""

import math
from collections.abc import Sequence

from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.rotation import Quaternion

HEAD_METRES = 0.235  # an adult's, from crown to chin
_BODY_LENGTH, _NEAR_A_PERSON = 6.5, 2.0  # in heads: from the head's centre down, and around that
FACE_SHARE = 0.572  # of the head's side
_FACE_DOWN, _FACE_FORWARD = 0.196, 0.225  # from the head's centre, in its own axes and sides


def face_of(head: Square, pose: Quaternion) -> Square:
    right, down = _face_offset(pose)
    return Square(head.x + right * head.side, head.y + down * head.side, head.side * FACE_SHARE)


def head_of(face: Square, pose: Quaternion) -> Square:
    (right, down), side = _face_offset(pose), face.side / FACE_SHARE
    return Square(face.x - right * side, face.y - down * side, side)


def facing(pose: Quaternion) -> float:
    """The cosine of the angle between the nose and the way to the camera."""
    return 1 - 2 * (pose[0] * pose[0] + pose[1] * pose[1])


def pointed_at(point: tuple[float, float], heads: Sequence[Square]) -> int | None:
    """Whose head or body is at this point, or nearly. A head counts before a body."""

    def misfit(index: int) -> tuple[bool, float]:
        x, y, side = heads[index]
        right, down = (point[0] - x) / side, (point[1] - y) / side
        beside = math.hypot(right, down - min(max(down, 0), _BODY_LENGTH))
        return beside > _NEAR_A_PERSON, beside + 0.3 * abs(down)

    best = min(range(len(heads)), key=misfit, default=None)
    return None if best is None or misfit(best)[0] else best


def _face_offset(pose: Quaternion) -> tuple[float, float]:
    x, y, z, w = pose
    right = 2 * (_FACE_DOWN * (x * y - z * w) - _FACE_FORWARD * (x * z + y * w))
    return right, _FACE_DOWN * (1 - 2 * (x * x + z * z)) - 2 * _FACE_FORWARD * (y * z - x * w)
