"""Whom the vehicle is told about."""

import logging
import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Literal

from cbof.runtime.errors import CbofError
from cbof.runtime.geometry.boxes import Box, Square
from cbof.runtime.geometry.camera import Point
from cbof.runtime.geometry.head_shape import misfit_of_point
from cbof.runtime.tracking.camera_motion import Warp
from cbof.runtime.tracking.observation import VOUCHED, Observation
from cbof.runtime.tracking.parameters import Parameters
from cbof.runtime.tracking.tracks.track import State, Track

_log = logging.getLogger("cbof")

Rule = Literal["largest", "centre"] | Point | Box

CLEARLY_LARGER = 1.3
_LARGER_FOR = 1.5  # seconds, before such a person takes over from an unlocked subject
_LONGEST_CHOOSING = 1.0  # seconds that a rule waits for the search, once there is someone
_POINT_SECONDS = 5.0  # that a point waits for someone


def parse_rule(rule: object) -> Rule:
    """`largest`, `centre`, or a point or a box in pixels: numbers, or text as in "640,360"."""
    words = rule.lower().strip(" ()[]") if isinstance(rule, str) else ""
    if words == "largest":
        return "largest"
    if words in ("centre", "center"):
        return "centre"
    try:
        numbers = tuple(map(float, words.replace(",", " ").split() if words else rule))  # type: ignore[call-overload]
    except (TypeError, ValueError):
        numbers = ()
    if len(numbers) not in (2, 4) or not math.isfinite(sum(numbers)) or min(numbers[-2:]) < 0:
        raise CbofError(
            "the subject is largest, centre, a point X,Y or a box X0,Y0,X1,Y1 in pixels, "
            f"not {rule!r}"
        )
    if 0 < max(numbers) <= 1:
        raise CbofError(f"the subject {rule!r} must be in pixels, not from 0 to 1")
    if len(numbers) == 4 and not (numbers[0] < numbers[2] and numbers[1] < numbers[3]):
        raise CbofError(f"the subject's box {rule!r} is empty: a box is X0,Y0,X1,Y1, not X,Y,W,H")
    return numbers


def check_in_frame(rule: Rule | None, width: int, height: int) -> None:
    if isinstance(rule, tuple) and (rule[0] > width or rule[1] > height):
        place = ",".join(f"{x:g}" for x in rule)
        raise CbofError(f"the subject {place} is outside the {width} x {height} frame")


class Subject:
    """`request` may come from any thread, and takes effect in the next frame."""

    def __init__(self) -> None:
        self.track: Track | None = None
        self.locked = False
        self.seen_beside: set[Track] = set()  # and clear of them, so they are other people
        self.rule: Rule | None = None  # that has found nobody yet
        self._requests: deque[int | Rule | None] = deque(maxlen=1)
        self.challenger: Track | None = None  # clearly larger than an unlocked subject
        self._since = math.inf  # the challenge began, or the rule's wait

    def request(self, choice: int | Rule | None) -> None:
        self._requests.append(choice)

    def begin(
        self, tracks: Sequence[Track], time: float, warp: Warp, size: tuple[int, int]
    ) -> None:
        if self._requests:
            request = self._requests.pop()
            if not isinstance(request, int):
                check_in_frame(request, *size)
            self.locked, self.rule = request is not None, None
            if isinstance(request, int):
                self._become(next((track for track in tracks if 0 < track.id == request), None))
            elif request:
                self._become(None)
                self.rule, self._since = request, time if isinstance(request, tuple) else math.inf
        elif isinstance(self.rule, tuple):
            self.rule = warp(*Square.around(self.rule)[:2] if len(self.rule) == 4 else self.rule)
            if time - self._since > _POINT_SECONDS:
                _log.warning("Nobody came to the subject's point: lock another, or unlock")
                self.rule = None

    def pointed_at(self, latest: Mapping[Track, Observation], searched: bool) -> Track | None:
        """Whoever is in the pilot's box or, once that place has been searched, at their point."""
        rule = self.rule
        if not isinstance(rule, tuple):
            return None
        if len(rule) == 4:
            middle = Square.around(rule)[:2]
            boxed = (x for x, seen in latest.items() if seen.score == VOUCHED)
            return min(boxed, key=lambda x: math.dist(x.motion.square[:2], middle), default=None)
        misfits = {
            track: misfit_of_point(rule, seen.head_square, seen.body and seen.body.box)
            for track, seen in latest.items()
            if searched and track.existence > 1
        }
        nearest = min(misfits, key=misfits.__getitem__, default=None)
        return nearest if nearest and misfits[nearest] < math.inf else None

    def update(
        self,
        tracks: Sequence[Track],
        pointed_at: Track | None,
        time: float,
        size: tuple[int, int],
        searched: bool,
        p: Parameters,
    ) -> None:
        present = [track for track in tracks if track.state is State.CONFIRMED]
        largest = max(present, key=lambda track: track.head_motion.side, default=None)
        if pointed_at:
            self._become(pointed_at)
        elif largest and isinstance(self.rule, str):
            self._since, middle = min(self._since, time), (size[0] / 2, size[1] / 2)
            if searched or time - self._since >= _LONGEST_CHOOSING:
                central = min(present, key=lambda x: math.dist(x.motion.square[:2], middle))
                self._become(largest if self.rule == "largest" else central)
        elif not self.locked:
            self._keep_the_largest(largest, time, p)
        elif self.track and self.track.state is State.DELETED:
            _log.warning("Subject %d has gone: lock another, or unlock", self.track.id)
            self.track = None
        if self.track and self.track.seen_at == time:
            self.seen_beside.intersection_update(x for x in tracks if x is not self.track)
            self.seen_beside.update(
                x for x in tracks if x.seen_at == time and x.is_clear_of(self.track)
            )

    def _become(self, track: Track | None) -> None:
        self.track, self.challenger, self.rule, self.seen_beside = track, None, None, set()

    def _keep_the_largest(self, largest: Track | None, time: float, p: Parameters) -> None:
        held = self.track
        if (
            not held
            or held.state is State.DELETED
            or (largest and time - held.seen_at > p.lost_seconds)
        ):
            self._become(largest)
        elif not largest or largest.head_motion.side < CLEARLY_LARGER * held.head_motion.side:
            self.challenger = None
        elif (
            not (rival := self.challenger)
            or rival.state is not State.CONFIRMED
            or (largest.head_motion.side >= CLEARLY_LARGER * rival.head_motion.side)
        ):
            self.challenger, self._since = largest, time
        elif time - self._since >= _LARGER_FOR:
            self._become(rival)
