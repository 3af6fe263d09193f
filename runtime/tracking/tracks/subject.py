"""Whom the vehicle is told about."""

import logging
import math
from collections import deque
from collections.abc import Sequence
from numbers import Integral
from typing import Literal

from cbof.runtime.errors import CbofError
from cbof.runtime.geometry.head_shape import pointed_at
from cbof.runtime.images import Floats
from cbof.runtime.tracking.tracks.appearance import Appearance
from cbof.runtime.tracking.tracks.track import State, Track

_log = logging.getLogger("cbof")

Rule = Literal["largest", "centre"] | tuple[float, float]

CLEARLY_LARGER = 1.3
_LARGER_FOR = 1.5  # seconds, before such a head takes over from an unlocked subject
_AWAY_SECONDS, _AWAY_SECONDS_LOCKED = 8.0, 30.0
_LONGEST_CHOOSING = 1.0  # seconds that a rule waits for the search, once there is a head
# To be the subject again, someone must look this much like them, and more so than like a bystander.
_SAME_PERSON, _MARGIN, _MARGIN_OVER_ITSELF = 0.78, 0.03, 0.1
_BYSTANDERS = 24
_FASTEST = 40.0  # sides a second
_GROWTH, _GROWTH_PER_SECOND = 0.35, 0.15  # the most by which the log of their size may have changed


def parse_rule(rule: object) -> Rule:
    """`largest`, `centre`, or a point in pixels: a pair, or text as in "640,360"."""
    words = rule.lower().strip(" ()[]") if isinstance(rule, str) else ""
    if words == "largest":
        return "largest"
    if words in ("centre", "center"):
        return "centre"
    try:
        x, y = map(float, words.replace(",", " ").split() if words else rule)  # type: ignore[call-overload]
    except (TypeError, ValueError):
        x = y = math.nan
    if not (0 <= x < math.inf and 0 <= y < math.inf):
        raise CbofError(f"the subject is largest, centre, or a point X,Y in pixels, not {rule!r}")
    if 0 < max(x, y) <= 1:
        raise CbofError(f"the subject's point {rule!r} must be in pixels, not from 0 to 1")
    return x, y


class Subject:
    """`lock` and `unlock` may come from any thread. They take effect in the next frame."""

    def __init__(self) -> None:
        self.track: Track | None = None
        self.locked = False
        self.challenger: Track | None = None  # clearly larger than an unlocked subject
        self._challenged_at = self._choosing_since = math.inf
        self._requests: deque[int | Rule | None] = deque(maxlen=1)
        self._rule: Rule | None = None  # that has found nobody yet
        self._bystanders: dict[int, Appearance] = {}  # seen beside the subject, so not them

    def lock(self, choice: int | Rule) -> None:
        self._requests.append(int(choice) if isinstance(choice, Integral) else choice)

    def unlock(self) -> None:
        self._requests.append(None)

    @property
    def is_choosing(self) -> bool:
        return bool(self._rule) or any(isinstance(x, str | tuple) for x in tuple(self._requests))

    @property
    def is_missing(self) -> bool:
        return self.track is not None and self.track.state in (State.HIDDEN, State.AWAY)

    @property
    def remembered_for(self) -> float:
        return _AWAY_SECONDS_LOCKED if self.locked else _AWAY_SECONDS

    def resemblance(self, track: Track, colours: Floats, time: float) -> float:
        """Above zero if this track is the lost subject again.

        An older track may have passed to them, where its own person went out of sight.
        """
        lost = self.track
        if not (lost and self.is_missing):
            return 0.0
        is_new = track.born_at > lost.seen_at
        if not (is_new or lost.state is State.AWAY):
            return 0.0
        (x, y, side), seconds = lost.expected(time), time - lost.seen_at
        distance = math.hypot(track.head.x - x, track.head.y - y) / side
        growth = abs(math.log(track.head.side / side))
        if distance > 2 + _FASTEST * seconds or growth > _GROWTH + _GROWTH_PER_SECOND * seconds:
            return 0.0
        others = [x.similarity(colours) + _MARGIN for x in self._bystanders.values()]
        if not is_new:
            others.append(track.appearance.similarity(colours) + _MARGIN_OVER_ITSELF)
        return lost.appearance.similarity(colours) - max([_SAME_PERSON, *others])

    def returns_as(self, track: Track) -> None:
        assert self.track
        track.id, track.appearance = self.track.id, self.track.appearance
        self.track.state, self.track = State.GONE, track

    def update(
        self, tracks: Sequence[Track], time: float, size: tuple[int, int], settled: bool
    ) -> None:
        """`settled` says that the search has been everywhere."""
        followed = [track for track in tracks if track.state is State.FOLLOWED]
        if self._requests:
            self._obey(self._requests.pop(), tracks)
        if self._rule:
            self._choose(self._rule, followed, time, size, settled)
        elif not self.locked:
            self._keep_the_largest(followed, time)
        elif self.track and self.track.state is State.GONE:
            _log.warning("Subject %d has gone: lock another, or unlock", self.track.id)
            self.track = None
        if self.track and self.track.seen_at == time:
            for track in followed[: _BYSTANDERS + 1]:
                if track is not self.track and track.id not in self._bystanders:
                    self._bystanders[track.id] = track.appearance
            while len(self._bystanders) > 2 * _BYSTANDERS:
                del self._bystanders[next(iter(self._bystanders))]

    def _become(self, track: Track | None) -> None:
        if track is not self.track:
            if self.track and self.track.state is State.AWAY:
                self.track.state = State.GONE
            self.track, self._bystanders = track, {}
        self.challenger = self._rule = None

    def _obey(self, request: int | Rule | None, tracks: Sequence[Track]) -> None:
        self.locked, self._rule, self._choosing_since = request is not None, None, math.inf
        if isinstance(request, int):
            self._become(next((track for track in tracks if track.id == request), None))
        elif request:
            self._become(None)
            self._rule = request

    def _choose(
        self, rule: Rule, followed: list[Track], time: float, size: tuple[int, int], settled: bool
    ) -> None:
        if not followed:
            return
        self._choosing_since = min(self._choosing_since, time)
        if not (settled or time - self._choosing_since >= _LONGEST_CHOOSING):
            return
        if rule == "largest":
            self._become(max(followed, key=lambda track: track.head.side))
        elif rule == "centre":
            middle = size[1] / 2, size[0] / 2
            self._become(min(followed, key=lambda track: math.dist(track.head[:2], middle)))
        elif (index := pointed_at(rule, [track.head for track in followed])) is not None:
            self._become(followed[index])

    def _keep_the_largest(self, followed: list[Track], time: float) -> None:
        largest, held = max(followed, key=lambda track: track.head.side, default=None), self.track
        if not held or held.state is State.GONE or (largest and held.state is State.AWAY):
            self._become(largest)
        elif not largest or largest.head.side < CLEARLY_LARGER * held.head.side:
            self.challenger = None
        else:
            self._challenged_at = self._challenged_at if self.challenger else time
            self.challenger = largest
            if time - self._challenged_at >= _LARGER_FOR:
                self._become(largest)
