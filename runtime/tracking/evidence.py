"""How sure the networks together must be that a head is there. All are logits."""

import math
from typing import NamedTuple

from cbof.runtime.inference.observation import Observation

# The weights are a logistic fit to the candidates in held-out photos.
_NETWORK, _DETECTOR, _BIAS = 1.1, 1.25, -2.45

WORTH_A_SECOND_LOOK = -2.2
IN_A_PHOTO, IN_A_PHOTO_IN_COMPANY = 1.5, 0.5
# A stream gives a head many chances, and a false alarm too.
TO_START, TO_RESUME = 3.5, 1.0
COMPANY = 2.9  # beside a sure head of about the same size, another is likelier by this much
COMPANY_REACH = 10.0  # how near that must be, in heads
EVEN_IF_STILL = 6.5  # below this, a lone head must show a sign of life to start
EVEN_IF_A_STILL_FACE = 5.2  # lower, since the detector thinks little of a face with no shoulders
TO_STAY = 0.0  # for a track's average over the last second or so
TO_BE_SEEN = -1.0  # for the network alone, in one frame
IN_DOUBT = -4.0, 0.5  # between these, it is worth asking a second network
FAINTEST_SCORE = 0.1  # a detector's lower scores all count as this
VOUCHED_SCORE = 0.9  # that of a box from the user's own detector


def together(logit: float, score: float) -> float:
    """A head or face model's logit and the detector's score, as one logit."""
    score = min(max(score, FAINTEST_SCORE), 0.99)
    return _NETWORK * logit + _DETECTOR * math.log(score / (1 - score)) + _BIAS


def is_open(evidence: float) -> bool:
    """Whether a second opinion could change what becomes of a candidate."""
    return IN_A_PHOTO - COMPANY < evidence < EVEN_IF_STILL


class Found(NamedTuple):
    seen: Observation
    score: float  # the detector's
    sure: bool = False  # enough to start a track with no company

    @property
    def evidence(self) -> float:
        return together(self.seen.logit, self.score)
