"""What one frame showed of one person."""

import math
from typing import NamedTuple

from cbof.runtime.geometry.boxes import Box, Square, iou, same_head
from cbof.runtime.images import Floats
from cbof.runtime.inference.body_cells import EVEN_COSINE, Body
from cbof.runtime.inference.readings import HeadReading
from cbof.runtime.tracking.parameters import Parameters

FAINTEST_SCORE = -2.2  # a detector's lower logits all count as this
VOUCHED = 6.0  # the user's word, as a detector's logit; no detector is given as much
SURE = 4.0  # a network's logit, past which a place needs no other look
_PLAIN_BODY = 2.8  # a logit
_NEAR_HEAD = 20.0  # pixels
_SQUAT = 0.6  # a box's width over its height
_SAME_BODY = 0.55  # IoU


class Observation(NamedTuple):
    """It has a body, a head or both."""

    body: Body | None
    head: HeadReading | None
    score: float | None = None  # the detector's logit, where it was asked
    colours: Floats | None = None

    @classmethod
    def of(cls, body: Body) -> "Observation":
        return cls(body, None, body.score)

    @property
    def is_read(self) -> bool:
        """By more than the detector."""
        return bool(self.head or (self.body and self.body.reading))

    @property
    def head_square(self) -> Square:
        if self.head:
            return self.head.square
        assert self.body
        return self.body.head

    @property
    def logit(self) -> float:
        """The surer part's. The other can only add to it, since either may be hidden."""
        if self.body and self.head:
            low, high = sorted((self.body.logit, self.head.logit))
            return high + max(low, 0.0) / 2
        part = self.body or self.head
        assert part
        return part.logit

    def evidence(self, score: float, p: Parameters) -> float:
        """That this is a person, given the detector's `score`."""
        if self.head and (self.head.logit > SURE / 2 or not self.body):
            if self.head.by_face and self.head.logit > SURE + 1:
                score = max(score, 1.0)  # the detector thinks little of a face with no shoulders
            return self.logit + score - (p.body_bias if self.body else p.head_bias)
        return self.logit + score - p.body_bias - p.headless * is_near(self.head_square)

    def fits(self, box: Box) -> bool:
        """Whether a box of a face, head or body is theirs, and not that of someone near them."""
        head, (x0, y0, x1, _) = self.head_square, box
        if self.body and self.body.square.iou(Square.around(box)) > 0.45:
            return holds(box, self.body.square)
        return holds(box, head) and head.y - y0 < 2 * head.side + 0.15 * (x1 - x0)

    def is_same_person(self, other: "Observation") -> bool:
        if self.head and other.head and same_head(self.head.square, other.head.square):
            return True
        if self._explains(other) or other._explains(self):
            return True
        if self.head and other.head and min(self.head.logit, other.head.logit) > SURE / 2:
            return False
        if self.body and other.body:
            small, large = sorted((self.body, other.body), key=lambda body: body.square.side)
            is_a_limb = (
                2.2 * small.square.side < large.square.side and small.logit < large.logit - 2
            )
            return (
                _is_a_part(small, large)
                or iou(small.box, large.box) > _SAME_BODY
                or (is_a_limb and holds(large.box, small.square))
            )
        body, head = self.body or other.body, other.head if self.body else self.head
        return bool(body and head and not (self.head and other.head) and belongs(head.square, body))

    def _explains(self, other: "Observation") -> bool:
        """A faint head on someone who is in plain view is a part of them: it hides nothing."""
        if not (self.body and self.head and other.head):
            return False
        fainter = other.logit < min(self.body.logit, self.head.logit) / 2
        return fainter and holds(self.body.box, other.head.square)

    def joined(self, other: "Observation") -> "Observation":
        """The surer reading of each part. One that failed is dropped beside one that did not."""
        body = max(self.body, other.body, key=lambda x: (bool(x and x.reading), _logit(x)))
        if self.body and other.body:
            small, large = sorted((self.body, other.body), key=lambda body: body.square.side)
            body = large if _is_a_part(small, large) else body
        head = max(self.head, other.head, key=_logit)
        if (
            body
            and head
            and body.reading
            and body.logit < least_body_logit(head) * (1 + 0.7 * body.cut_off)
        ):
            body = None
        elif body and head and head.logit < 0:
            head = None
        score = max((x for x in (self.score, other.score) if x is not None), default=None)
        colours = None if head is None else (self if head is self.head else other).colours
        return Observation(body, head, score, colours)


def _is_a_part(small: Body, large: Body) -> bool:
    """A track that is sized for someone's trunk keeps finding it, but the search sees all."""
    x0, y0, x1, y1 = small.box
    return (
        1.4 * small.square.side < large.square.side
        and x1 - x0 > _SQUAT * (y1 - y0)
        and bool(large.reading and large.logit > max(small.logit - 2, SURE / 2))
        and holds(large.box, small.square)
        and float(small.embedding @ large.embedding) > EVEN_COSINE
    )


def least_body_logit(head: HeadReading) -> float:
    """For a body to count beside this head. Under a close-up, a faint one is only background."""
    if head.logit <= 0:
        return -math.inf
    return _PLAIN_BODY if head.logit > SURE and is_near(head.square) else 0.0


def is_near(head: Square) -> bool:
    """Whether the head models should have no trouble with it."""
    return head.side >= _NEAR_HEAD


def holds(box: Box, square: Square) -> bool:
    x0, y0, x1, y1 = box
    margin = 0.2 * min(x1 - x0, y1 - y0)
    return x0 - margin <= square.x <= x1 + margin and y0 - margin <= square.y <= y1 + margin


def belongs(head: Square, body: Body) -> bool:
    """Whether a head is the one that a body's reading points to."""
    reach = max(0.75 * min(head.side, body.head.side), 0.15 * body.square.side)
    return math.dist(head[:2], body.head[:2]) < reach and 0.45 < head.side / body.head.side < 2.2


def _logit(part: Body | HeadReading | None) -> float:
    return part.logit if part else -math.inf
