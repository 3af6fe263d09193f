"""What someone looks like."""

import math

from cbof.runtime.images import Floats
from cbof.runtime.tracking.parameters import Parameters

_DRIFT = 0.12  # of a cosine: the last few looks may be of something else
_LONGEST_LOOK = 0.1  # seconds; after a longer gap, a look still counts for no more


class Appearance:
    """Vectors of length 1, which are compared by their cosine.

    One is `learnt` over seconds, so that whatever hides them for a moment teaches it little. The
    other is how they have looked `lately`, since a turn or a shadow changes someone by degrees.
    """

    __slots__ = ("expected", "lately", "learnt", "looks")

    def __init__(self, first: Floats, looks: float) -> None:
        self.learnt = self.lately = self.expected = first
        self.looks = looks

    def update(
        self, new: Floats, seconds: float, worth: float, recency: float, p: Parameters
    ) -> float:
        """At first `learnt` is the mean of all looks, each by its `worth`. Returns its share."""
        most = p.appearance_seconds / min(seconds + 1e-9, _LONGEST_LOOK)
        self.looks = min(self.looks + worth, most)
        share, late_share = worth / self.looks, recency * min(seconds / p.lately_seconds, 0.5)
        self.learnt = _blend(self.learnt, new, share)
        self.lately = _blend(self.lately, new, late_share)
        self.expected = _blend(self.learnt, self.lately, 0.5)
        return share

    def cosine(self, new: Floats, lasting: bool = False) -> float:
        """A `lasting` one is with what was learnt alone."""
        learnt = float(self.learnt @ new)
        if lasting or self.expected is self.learnt:
            return learnt
        return max(learnt, float(self.expected @ new), float(self.lately @ new) - _DRIFT)

    def fade(self) -> None:
        """While they are unseen. The last looks of someone who goes are the least like them."""
        self.expected = self.learnt

    def take_over(self, other: "Appearance") -> None:
        """What the other has learnt is of this person, and the other is someone new."""
        self.learnt, self.looks = other.learnt, other.looks
        other.learnt, other.looks = other.lately, 1.0


def _blend(known: Floats, new: Floats, share: float) -> Floats:
    vector: Floats = known + float(share) * (new - known)  # NumPy's own float would widen it
    vector /= math.sqrt(vector @ vector) + 1e-9
    return vector
