"""One person, from frame to frame."""

import math
from enum import Enum, auto

from cbof.runtime.geometry.boxes import iou
from cbof.runtime.inference import head_row
from cbof.runtime.inference.head_row import Distribution
from cbof.runtime.inference.readings import HeadReading
from cbof.runtime.tracking.camera_motion import Warp
from cbof.runtime.tracking.observation import VOUCHED, Observation, is_near
from cbof.runtime.tracking.parameters import Parameters
from cbof.runtime.tracking.tracks.appearance import Appearance
from cbof.runtime.tracking.tracks.body_track import BodyTrack
from cbof.runtime.tracking.tracks.direction import (
    Direction,
    RotationFilter,
    head_prior,
)
from cbof.runtime.tracking.tracks.motion import Motion

_HEADS_IN_A_SIDE, _LARGE_HEAD = (3.0, 1.5), 60.0  # fewer from this size, which is read exactly
_CLEAR = 0.05  # IoU
_PLAIN_HEAD = 3.0  # a logit
_HEAD_TRUST = 4.0  # a head's size is read that much better than a body's
_VOUCHED_LOOKS = 10  # that the user's own view counts for: it alone is surely of them
_MERGED = 0.15
_PART_SECONDS = 0.45  # for which a part that is no longer read is still reported


class State(Enum):
    TENTATIVE = auto()  # not believed yet, and without an id
    CONFIRMED = auto()
    LOST = auto()  # looked for and not there, so it coasts
    DELETED = auto()


class Track:
    """Only `predict`, `update` and `miss` write it, and its state and id are the `Population`'s."""

    def __init__(self, seen: Observation, time: float, p: Parameters) -> None:
        assert seen.score is not None
        self.id, self.state, self.born_at = 0, State.TENTATIVE, time
        self.seen_at = self.sought_at = self.checked_at = self.head_at = self._weighed_at = time
        self.met_at = time  # when it began, or last overlapped a locked subject
        self.score, self.existence = seen.score, seen.evidence(seen.score, p)
        # What the networks usually make of them. The pilot's word counts, however little that is.
        self._usual = seen.logit + min(seen.score, 1.0)
        self.head_motion = Motion(
            seen.head_square, _HEADS_IN_A_SIDE[bool(seen.head_square.side >= _LARGE_HEAD)], p, None
        )
        looks = _VOUCHED_LOOKS if seen.score == VOUCHED else 1.0
        self.body = seen.body and BodyTrack(seen.body, time, looks, None, p)
        self.colours = None if seen.colours is None else Appearance(seen.colours, looks)
        self.head: HeadReading | None = None  # the latest
        self.rotation: RotationFilter | None = None
        self._twists = Direction()
        if seen.head:
            self._learn_head(seen.head, time, p)

    @property
    def motion(self) -> Motion:
        """Of the part that carries it."""
        return self.body.motion if self.body else self.head_motion

    @property
    def has_a_plain_head(self) -> bool:
        """One that the head models place more exactly than the body does."""
        if not (head := self.head):
            return False
        if is_near(head.square) and head.logit > 1:
            return True
        return head.logit > _PLAIN_HEAD and self.head_at == self.seen_at

    def trade_places(self, other: "Track") -> None:
        """Each keeps who they are, and takes where the other is and all that was read there."""
        for name in vars(self).keys() - {"id", "state", "born_at"}:
            mine = getattr(self, name)
            setattr(self, name, getattr(other, name))
            setattr(other, name, mine)
        if self.body and other.body:
            self.body.template.take_over(other.body.template)
            self.body.embedding.take_over(other.body.embedding)

    def is_clear_of(self, other: "Track") -> bool:
        if self.body and other.body:
            return iou(self.body.latest.box, other.body.latest.box) < _CLEAR
        return self.head_motion.square.iou(other.head_motion.square) < _CLEAR

    def shortfall(self, seen: Observation, p: Parameters) -> float:
        """By how much less the networks make of this than they do of this person."""
        score = min(self.score, 1.0) if seen.score is None else seen.score
        return max(min(self._usual - 1, p.plain_logit) - seen.logit - score, 0.0) * seen.is_read

    def twist_prior(self, time: float, p: Parameters) -> Distribution:
        earlier = self._twists.predicted(time, p)
        return earlier * head_prior(self.body.yaws.belief) if self.body else earlier

    def predict(self, seconds: float, warp: Warp, filmed: bool, p: Parameters) -> None:
        self.head_motion.predict(seconds, warp, p, filmed)
        if self.body:
            self.body.locked = filmed
            self.body.motion.predict(seconds, warp, p, filmed)

    def update(self, seen: Observation, time: float, p: Parameters, merged: bool = False) -> None:
        """A `merged` observation may be of someone else in front, so it teaches little."""
        seconds, weight, head = time - self.seen_at, _MERGED if merged else 1.0, seen.head_square
        if seen.score is not None:
            self.score, self.checked_at = (self.score + seen.score) / 2, time
        trust = math.exp(-self.shortfall(seen, p))  # so that a track does not learn what hides it
        if seen.is_read:
            self._weigh(seen, time, weight * trust, p)
        if seen.body and self.body:
            by_head = bool(seen.head) and self.has_a_plain_head
            trust = self.body.update(seen.body, time, weight, by_head, p)
            head = head if seen.is_read else self.body.head_on(seen.body)
        sizing = _HEAD_TRUST if seen.head else float(not self.head)
        self.head_motion.update(head, p, weight * trust * sizing, weight)
        if self.body and self.body.motion.unseen > _PART_SECONDS:
            self.body = None
        elif not self.body and seen.body and seen.body.reading:
            self.body = BodyTrack(seen.body, time, 1.0, self.head_motion, p)
        self.seen_at = self.sought_at = time
        if seen.head:
            self._learn_head(seen.head, time, p)
        elif time - self.head_at > _PART_SECONDS:
            self.head = self.rotation = None
        if seen.colours is not None and self.colours:
            self.colours.update(seen.colours, max(seconds, 0.1), weight * trust, 1.0, p)
        elif seen.colours is not None:
            self.colours = Appearance(seen.colours, 1.0)

    def miss(self, time: float, checked: bool) -> None:
        self.sought_at = time
        if checked:
            self.checked_at = time
        if time - self.seen_at > _PART_SECONDS:
            of_body = (self.body.template, self.body.embedding) if self.body else ()
            for appearance in filter(None, (self.colours, *of_body)):
                appearance.fade()

    def _weigh(self, seen: Observation, time: float, trust: float, p: Parameters) -> None:
        """A thing gives the same answer in every frame. Someone who moves gives new evidence."""
        seconds, self._weighed_at = time - self._weighed_at, time
        moving = min(math.hypot(self.motion.vx, self.motion.vy) / self.head_motion.side / 2, 1.0)
        summed = seen.evidence(self.score, p)
        summed += p.moving_gain * moving * max(summed, 0.0)
        self.existence += (1 - math.exp(-seconds / p.existence_seconds)) * (summed - self.existence)
        share = min(seconds, 0.1) / min(time - self.born_at + 0.1, p.appearance_seconds)
        self._usual += trust * share * (seen.logit + min(self.score, 1.0) - self._usual)

    def _learn_head(self, head: HeadReading, time: float, p: Parameters) -> None:
        if head.turns:
            self._twists.update(head.turns.twists, time, p)
        elif time - self._twists.time > p.independent_seconds:  # now and then is enough
            self._twists.update(head_row.around(head.rotation), time, p)
        if self.rotation and time - self.head_at <= _PART_SECONDS:
            self.rotation.update(head.rotation, head.uncertainty, time - self.head_at, p)
        else:
            self.rotation = RotationFilter(head.rotation, head.uncertainty)
        self.head, self.head_at = head, time
