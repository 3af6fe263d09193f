"""Between the head model, which sees any side, and the face models, which are more exact.

The face's share of the answer falls smoothly to nothing as it shrinks, turns away or tilts, so
the pose makes no jump where one model takes over from the other.
"""

import math

from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.head_shape import face_of, facing
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.inference.observation import Observation

# Each pair is where the face counts for nothing, and where it counts in full.
_HEAD_PIXELS = 24.0, 32.0
_TURNED_AWAY = 108.0, 84.0  # degrees between the nose and the way to the camera
_TILTED = 70.0, 50.0  # between the head's vertical and the picture's
_FACE_LOGIT = 0.0, 3.5
_DISAGREEMENT = 60.0, 35.0  # degrees between the two answers
_BEYOND_DOUBT = 5.0, 8.0  # a face's logit, at which it overrules the head model
_FACE_ALONE_WITHIN = 70.0  # degrees from frontal; further round, a face model reads too little
_FACE_EVIDENCE = 0.6  # of a face's logit adds to the head's


def large_enough(head: Square) -> bool:
    return head.side > _HEAD_PIXELS[0]


def shows_a_face(head: Observation) -> bool:
    """Whether a face model may have something to add."""
    away = _away(head.rotation) - head.uncertainty / 2
    return large_enough(head.head) and away < _TURNED_AWAY[0]


def stands_alone(face: Observation) -> bool:
    """Whether the head model has nothing to add."""
    return (
        face.head.side >= _HEAD_PIXELS[1]
        and face.logit >= _BEYOND_DOUBT[0]
        and _away(face.rotation) < _FACE_ALONE_WITHIN
        and _tilt(face.rotation) <= _TILTED[1]
    )


def is_a_plain_face(face: Observation) -> bool:
    """Whether it counts in full, though a head model might yet mend its pose."""
    return face.head.side >= _HEAD_PIXELS[1] and face.logit >= _FACE_LOGIT[1]


def combined(head: Observation, face: Observation) -> Observation:
    apart = rotation.degrees_between(face.rotation, head.rotation)
    sure = _ramp(face.logit, _BEYOND_DOUBT)
    if face.head.iou(head.head) < 0.3:  # someone else's
        return head
    # A face model reads no turn past profile, nor any steep tilt, so the head model has a say.
    away, tilt = (
        x(face.rotation) + (1 - sure) / 2 * (x(head.rotation) - x(face.rotation))
        for x in (_away, _tilt)
    )
    trust = _ramp(face.logit, _FACE_LOGIT) * max(sure, _ramp(apart, _DISAGREEMENT))
    share = _ramp(face.head.side, _HEAD_PIXELS) * _ramp(away, _TURNED_AWAY) * _ramp(tilt, _TILTED)
    share *= trust
    pose = rotation.between(head.rotation, face.rotation, share)
    square = Square(*(a + share * (b - a) for a, b in zip(head.head, face.head, strict=True)))
    return (face if share > 0.5 else head)._replace(
        head=square,
        face=face_of(square, pose),
        rotation=pose,
        logit=max(
            head.logit + trust * _FACE_EVIDENCE * face.logit,
            sure * face.logit + (1 - sure) * head.logit,
        ),
        uncertainty=head.uncertainty + share * (face.uncertainty - head.uncertainty),
    )


def _ramp(value: float, ends: tuple[float, float]) -> float:
    return min(max((value - ends[0]) / (ends[1] - ends[0]), 0.0), 1.0)


def _away(pose: Quaternion) -> float:
    return _degrees(facing(pose))


def _tilt(pose: Quaternion) -> float:
    return _degrees(1 - 2 * (pose[0] ** 2 + pose[2] ** 2))


def _degrees(cosine: float) -> float:
    return math.degrees(math.acos(min(max(cosine, -1.0), 1.0)))
