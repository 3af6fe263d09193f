"""One head, from frame to frame."""

import math
from enum import Enum, auto

from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.head_shape import face_of
from cbof.runtime.images import Floats
from cbof.runtime.inference.observation import Observation
from cbof.runtime.tracking.evidence import EVEN_IF_STILL, Found, together
from cbof.runtime.tracking.tracks.appearance import Appearance
from cbof.runtime.tracking.tracks.filters import RotationFilter, TwistFilter

_COASTING_SECONDS = 1.0  # for which a head is taken to go on as it was going
_EVIDENCE_SECONDS = 0.7
_LONGEST_STEP = 4.0  # frames over which a turn is carried on
# A box's small corrections are mostly noise, and a steady crop makes for steady angles.
_CALMEST_GAIN, _GAIN_PER_SIDE = 0.35, 10.0
# Of a correction, what goes into the velocity. Beside another head the box is pulled off course.
_PUSH, _CROWDED_PUSH = 0.4, 0.05


class State(Enum):
    FOLLOWED = auto()  # measured in every frame that has time
    HIDDEN = auto()  # just lost: looked for where it should be, and resumed near there
    AWAY = auto()  # the subject alone: known again by its appearance, anywhere
    GONE = auto()


class Track:
    def __init__(self, number: int, found: Found, time: float) -> None:
        seen = found.seen
        self.id, self.state, self.latest, self.head = number, State.FOLLOWED, seen, seen.head
        self.rotation, self.uncertainty = seen.rotation, seen.uncertainty
        self.score, self.evidence = found.score, found.evidence  # the score is the detector's
        self.was_sure = found.sure  # only then is it company, or look-alikes would back each other
        self.born_at = self.seen_at = self.sought_at = self.checked_at = time
        self.twists = TwistFilter(seen, time)
        self.filter = RotationFilter(seen.rotation, seen.uncertainty)
        self.appearance, self.colours_at = Appearance(), -math.inf
        self.colours: Floats | None = None  # as they were then
        self.met: set[Track] = (
            set()
        )  # those whose heads it overlapped, with whom it may have swapped
        # The picture's last shift here, and by how much that missed this head.
        self.last_shift = self.last_miss = (0.0, 0.0)
        self._velocity = (0.0, 0.0)  # pixels a second, without the camera's part
        self._observations = 1

    @property
    def face(self) -> Square:
        return face_of(self.head, self.latest.rotation if self.latest.by_face else self.rotation)

    def expected(self, time: float) -> Square:
        seconds = min(time - self.seen_at, _COASTING_SECONDS)
        (x, y, side), (vx, vy) = self.head, self._velocity
        return Square(x + vx * seconds, y + vy * seconds, side)

    def move(self, right: float, down: float) -> None:
        """With the picture."""
        self.head = self.head.shifted(right, down)

    def checked(self, score: float, time: float) -> None:
        self.score, self.checked_at = (self.score + score) / 2, time

    def update(
        self, seen: Observation, time: float, period: float, crowded: bool, smooth: bool
    ) -> None:
        seconds, resumed = max(time - self.seen_at, period / 2), self.state is not State.FOLLOWED
        self._correct(seen.head, time, seconds, crowded)
        if resumed:
            self.filter = RotationFilter(seen.rotation, seen.uncertainty)
            self.last_shift = self.last_miss = (0.0, 0.0)
        self.rotation, self.uncertainty = seen.rotation, seen.uncertainty
        if smooth:
            frames = min(seconds / period, _LONGEST_STEP)
            self.rotation = self.filter.update(seen.rotation, frames, seen.uncertainty)
            self.uncertainty = self.filter.uncertainty
        share = 1.0 if resumed else 1 - math.exp(-seconds / _EVIDENCE_SECONDS)
        self.evidence += share * (together(seen.logit, self.score) - self.evidence)
        self.was_sure |= self.evidence >= EVEN_IF_STILL
        self.latest, self.seen_at, self.state = seen, time, State.FOLLOWED
        self._observations += 1

    def _correct(self, to: Square, time: float, seconds: float, crowded: bool) -> None:
        x, y, side = self.expected(time)
        dx, dy, growth = to.x - x, to.y - y, to.side - side
        gain = min(_CALMEST_GAIN + _GAIN_PER_SIDE * math.hypot(dx, dy, growth / 2) / side, 1.0)
        self.head = Square(x + gain * dx, y + gain * dy, side + gain * growth)
        learning = 1 / self._observations**1.5  # a new track has no velocity to remember
        push = max(_CROWDED_PUSH if crowded else _PUSH * gain, learning) / seconds
        self._velocity = (self._velocity[0] + push * dx, self._velocity[1] + push * dy)
