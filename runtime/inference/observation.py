"""What one run of a face or head network saw."""

import math
from typing import NamedTuple

from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.head_shape import face_of, facing, head_of
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.images import Image
from cbof.runtime.inference import head_row, pose_row
from cbof.runtime.inference.head_row import Turns
from cbof.runtime.scheduling.ladder import Variant

IMPOSSIBLE = -99.0  # a logit
_FURTHEST_CORRECTION = 0.5  # training shows the networks nothing further off
_NO_IDEA = 180.0
# A face model has no uncertainty of its own. Its validation error grows by these factors on small
# faces (which double it at this side), toward profile, and as it doubts that there is a face.
_SMALL_FACE, _PROFILE, _DOUBT = 36.0, 1.0, 4.0


class Observation(NamedTuple):
    head: Square
    face: Square
    rotation: Quaternion
    logit: float  # that a head is there
    uncertainty: float
    variant: Variant
    crop: Image
    given: Square  # that the crop was cut around
    turns: Turns | None = None  # where a head model answered: every way that the head may face

    @property
    def by_face(self) -> bool:
        return self.turns is None

    def with_prior(self, prior: head_row.Distribution) -> "Observation":
        """With what earlier frames said of its twist."""
        assert self.turns
        pose, uncertainty = self.turns.likeliest(prior)
        return self._replace(face=face_of(self.head, pose), rotation=pose, uncertainty=uncertainty)


def probability(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2


def of_face(row: list[float], given: Square, crop: Image, variant: Variant) -> Observation:
    if not math.isfinite(sum(row)):
        return _nothing(head_of(given, rotation.IDENTITY), crop, variant)
    face, logit = _corrected(given, row[pose_row.CORRECTION]), row[pose_row.IS_FACE]
    pose = rotation.from_6d(row[pose_row.ROTATION])
    growth = 1 + (_SMALL_FACE / face.side) ** 2 + _PROFILE * (1 - facing(pose))
    uncertainty = variant.error * growth * (1 + _DOUBT * probability(-logit))
    return Observation(
        head_of(face, pose), face, pose, logit, min(uncertainty, _NO_IDEA), variant, crop, given
    )


def of_head(
    row: list[float], given: Square, crop: Image, variant: Variant, spread_scale: float
) -> Observation:
    if not math.isfinite(sum(row)):
        return _nothing(given, crop, variant)
    head, turns = _corrected(given, row[head_row.CORRECTION]), Turns.of(row, spread_scale)
    pose, uncertainty = turns.likeliest()
    return Observation(
        head,
        face_of(head, pose),
        pose,
        row[head_row.IS_HEAD],
        uncertainty,
        variant,
        crop,
        given,
        turns,
    )


def _corrected(square: Square, correction: list[float]) -> Square:
    if math.hypot(*correction) > _FURTHEST_CORRECTION:
        correction = [min(max(x, -_FURTHEST_CORRECTION), _FURTHEST_CORRECTION) for x in correction]
    return square.moved(*correction)


def _nothing(head: Square, crop: Image, variant: Variant) -> Observation:
    face = face_of(head, rotation.IDENTITY)
    return Observation(head, face, rotation.IDENTITY, IMPOSSIBLE, _NO_IDEA, variant, crop, head)
