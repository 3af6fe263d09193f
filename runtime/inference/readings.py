"""What one run of a face, head or person network saw."""

import math
from typing import NamedTuple

import numpy as np

from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Box, Square
from cbof.runtime.geometry.head_shape import face_of, facing, head_of
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.images import Floats
from cbof.runtime.inference import head_row, person_row, pose_row
from cbof.runtime.inference.head_row import Distribution, Turns
from cbof.runtime.inference.metadata import Calibration
from cbof.runtime.scheduling.ladder import Variant

IMPOSSIBLE = -99.0  # a logit
NO_IDEA = 180.0  # an uncertainty
_FURTHEST_CORRECTION = 0.5  # training shows the networks nothing further off
# A face model has no uncertainty of its own. Its validation error grows by these factors on small
# faces (which double it at this side), toward profile, and as it doubts that there is a face.
_SMALL_FACE, _PROFILE, _DOUBT = 36.0, 1.0, 4.0


class HeadReading(NamedTuple):
    square: Square  # around the whole head
    face: Square
    rotation: Quaternion
    logit: float  # that a head is there
    uncertainty: float
    variant: Variant
    turns: Turns | None = None  # where a head model answered: every way that the head may face

    @property
    def by_face(self) -> bool:
        return self.turns is None

    def with_prior(self, prior: Distribution) -> "HeadReading":
        """With what the body and earlier frames say of its twist."""
        assert self.turns
        pose, uncertainty = self.turns.likeliest(prior)
        face = face_of(self.square, pose)
        return HeadReading(
            self.square, face, pose, self.logit, uncertainty, self.variant, self.turns
        )


class BodyReading(NamedTuple):
    square: Square  # on the box's longer side
    box: Box
    head: Square  # where it should be
    logit: float  # that a person is there
    yaws: Distribution
    spread_scale: float
    elevation: float  # of the camera above them, in radians
    embedding: Floats  # of length 1
    variant: Variant


def probability(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2


def log_odds(chance: float) -> float:
    chance = min(max(chance, 1e-6), 1 - 1e-6)
    return math.log(chance / (1 - chance))


def of_face(row: list[float], given: Square, variant: Variant, scale: Calibration) -> HeadReading:
    if not math.isfinite(sum(row)):
        return _nothing(head_of(given, rotation.IDENTITY), variant)
    face, logit = _corrected(given, row[pose_row.CORRECTION]), scale(row[pose_row.IS_FACE])
    pose = rotation.from_6d(row[pose_row.ROTATION])
    growth = 1 + (_SMALL_FACE / face.side) ** 2 + _PROFILE * (1 - facing(pose))
    uncertainty = variant.error * growth * (1 + _DOUBT * probability(-logit))
    return HeadReading(head_of(face, pose), face, pose, logit, min(uncertainty, NO_IDEA), variant)


def of_head(
    row: list[float], given: Square, variant: Variant, scale: Calibration, spread_scale: float
) -> HeadReading:
    if not math.isfinite(sum(row)):
        return _nothing(given, variant)
    head, turns = _corrected(given, row[head_row.CORRECTION]), Turns.of(row, spread_scale)
    (pose, uncertainty), logit = turns.likeliest(), scale(row[head_row.IS_HEAD])
    return HeadReading(head, face_of(head, pose), pose, logit, uncertainty, variant, turns)


def of_body(
    answer: Floats, given: Square, variant: Variant, scale: Calibration, spread_scale: float
) -> BodyReading:
    if not math.isfinite(sum(row := answer.tolist())):
        answer = np.zeros_like(answer)
        answer[person_row.IS_PERSON] = IMPOSSIBLE
        row = answer.tolist()
    right, down, log_width, log_height = row[person_row.BOX]
    x, y, side = square = _corrected(given, [right, down, longer := max(log_width, log_height)])
    across, up = side / 2 * math.exp(log_width - longer), side / 2 * math.exp(log_height - longer)
    embedding = answer[person_row.EMBEDDING]
    return BodyReading(
        square,
        (x - across, y - up, x + across, y + up),
        given.moved(*row[person_row.HEAD]),
        scale(row[person_row.IS_PERSON]),
        head_row.shares(row[person_row.YAW]),
        spread_scale,
        row[person_row.ELEVATION],
        embedding / (math.hypot(*row[person_row.EMBEDDING]) + 1e-9),
        variant,
    )


def _corrected(square: Square, correction: list[float]) -> Square:
    if math.hypot(*correction) > _FURTHEST_CORRECTION:
        correction = [min(max(x, -_FURTHEST_CORRECTION), _FURTHEST_CORRECTION) for x in correction]
    return square.moved(*correction)


def _nothing(head: Square, variant: Variant) -> HeadReading:
    face = face_of(head, rotation.IDENTITY)
    return HeadReading(head, face, rotation.IDENTITY, IMPOSSIBLE, NO_IDEA, variant)
