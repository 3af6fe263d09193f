"""One frame's work, in order of importance, until the time runs out."""

import logging
import math
from collections import deque

from cbof.runtime.boxes import Square
from cbof.runtime.budget import Planner, Subject
from cbof.runtime.cells import Detection
from cbof.runtime.costs import Clock, Costs, Estimator, Pace
from cbof.runtime.description import Rung
from cbof.runtime.detector import Detector
from cbof.runtime.images import Image
from cbof.runtime.pose import Sighting
from cbof.runtime.search import SWEEP_SECONDS, Sweep, whole_sweep
from cbof.runtime.tracks import TO_KEEP, TO_RESUME, Track, Tracks, same_face

_log = logging.getLogger("cbof")

_USABLE = 0.95  # of the budget; the rest is for noise
_WORTH_A_SECOND_LOOK = 0.3
_FAR_OFF = 0.6  # a face whose overlap with its crop is under this is looked at again
_CENTRED = 0.93
_MOST_LOOKS_AT_A_LEAD = 5
_NO_OPINION = 0.5
_MOST_LEADS = 2_000
_SHORT_FRAMES_BEFORE_WARNING = 5


class Follower:
    """Follows the known faces, then spends what is left on finding new ones.

    The plan comes from predicted costs, but each step starts only if the clock agrees, so a
    device that slows down is answered within the same frame.
    """

    def __init__(
        self,
        estimator: Estimator,
        detector: Detector,
        ladder: tuple[Rung, ...],
        costs: Costs,
        clock: Clock,
        max_faces: int,
        smooth: bool,
    ) -> None:
        self._estimator, self._detector, self._costs, self._clock = (
            estimator,
            detector,
            costs,
            clock,
        )
        self._planner, self._pace = Planner(ladder, costs), Pace()
        self._max_faces, self._smooth = max_faces, smooth
        self._upkeep = costs.looks[self._planner.resolutions[0]] / 4  # a face's bookkeeping; learnt
        self._short_frames, self._warned = 0, False
        self.restart()

    def restart(self) -> None:
        self._tracks = Tracks(self._max_faces, self._smooth)
        self._size = (0, 0)

    def step(
        self, image: Image, time: float, period: float, started: float, budget: float
    ) -> list[Track]:
        """The faces measured in a frame whose `budget` seconds began at `started`."""
        self._begin(image, time, started, budget)
        present = self._tracks.present()
        self._check_budget(len(present), budget)
        followed = self._follow(present, period, budget)
        found: list[Sighting] = []
        if len(present) < self._max_faces:
            self._search(followed, found)
        if self._predicted and budget < math.inf:
            self._pace.observe(self._spent / self._predicted)
        self._worked_until = self._clock()
        self._tracks.update(followed, found, time, period)
        return [track for track in self._tracks.present() if track.seen_at == time]

    def finish(self, faces: int) -> float:
        """Note that the frame's result is ready, and return the time."""
        now = self._clock()
        upkeep = (now - self._worked_until) / (faces + 1) / self._pace.typical
        self._upkeep += 0.1 * (min(upkeep, 3 * self._upkeep) - self._upkeep)
        return now

    def prepare(self, width: int, height: int, finest_step: float | None = None) -> None:
        """Lay out the search, if the frame's size is new."""
        if (width, height) != self._size:
            self._size, self._sweep = (width, height), Sweep(width, height, finest_step)
            tiles = whole_sweep(width, height, finest_step)
            self._sweep_cost = sum(self._costs.tile(tile.shape, tile.step) for tile in tiles)
            self._leads: deque[Detection] = deque(maxlen=_MOST_LEADS)
            self._time = -math.inf

    def cheapest_plan(self, faces: int) -> float:
        """The smallest budget, in seconds, for this many faces and a little searching."""
        look = self._costs.looks[self._planner.resolutions[0]] + self._upkeep
        work = faces * look + max(look, self._costs.smallest_tile) + self._upkeep
        return work * self._pace.cautious / _USABLE

    def _begin(self, image: Image, time: float, started: float, budget: float) -> None:
        self._sweep.advance(time - self._time)
        self._image, self._time = image, time
        self._deadline = started + budget * _USABLE
        self._spent = self._predicted = 0.0
        self._faces = 0

    def _check_budget(self, faces: int, budget: float) -> None:
        needed = self.cheapest_plan(faces)
        self._short_frames = self._short_frames + 1 if needed > budget else 0
        if self._short_frames >= _SHORT_FRAMES_BEFORE_WARNING and not self._warned:
            self._warned = True
            _log.warning(
                "A budget of %.3g ms is too small for %d face(s) and a search, so the main subject "
                "comes first; the smallest budget that would do is %.2f ms",
                budget * 1000,
                faces,
                needed * 1000,
            )

    def _fits(self, cost: float) -> bool:
        """Whether this much more work, and the bookkeeping after it, would end in time."""
        pace = self._pace.cautious
        if self._predicted:
            pace = max(pace, 1.1 * self._spent / self._predicted)
        return self._clock() + (cost + (self._faces + 1) * self._upkeep) * pace <= self._deadline

    def _follow(self, present: list[Track], period: float, budget: float) -> dict[Track, Sighting]:
        looks, cheapest = self._costs.looks, self._planner.resolutions[0]
        subjects = [Subject(track.square.side, track.resolution) for track in present]
        searching = len(present) < self._max_faces
        search = self._sweep_cost * min(period / SWEEP_SECONDS, 1.0) if searching else 0.0
        time = budget * _USABLE / self._pace.typical - (len(present) + 1) * self._upkeep
        plan = dict(zip(present, self._planner.choose(subjects, time, search), strict=True))
        turn = present
        if self._short_frames:  # after the main subject, whoever has waited longest
            turn = present[:1] + sorted(present[1:], key=lambda track: track.sought_at)
        followed: dict[Track, Sighting] = {}
        for index, track in enumerate(turn):
            others = (len(turn) - index - 1) * (looks[cheapest] + self._upkeep)
            resolution = self._best_fitting(plan[track], others + self._upkeep)
            if (
                followed
                and resolution == cheapest
                and not self._fits(looks[cheapest] + self._upkeep)
            ):
                break
            expected = track.expected(self._time)
            seen = self._look(expected, resolution)
            self._faces += 1
            far_off = seen.confidence >= TO_KEEP / 2 and seen.square.overlap(expected) < _FAR_OFF
            if far_off and self._fits(looks[resolution] + others):
                seen = self._look(seen.square, resolution)
            followed[track] = seen
        return followed

    def _best_fitting(self, planned: int, reserved: float) -> int:
        """The planned resolution or, if the frame is running behind, a cheaper one."""
        resolutions = self._planner.resolutions
        for resolution in resolutions[resolutions.index(planned) : 0 : -1]:
            if self._fits(self._costs.looks[resolution] + reserved):
                return resolution
        return resolutions[0]

    def _search(self, followed: dict[Track, Sighting], found: list[Sighting]) -> None:
        known = [seen.square for seen in followed.values() if seen.confidence >= TO_KEEP]
        known += [t.expected(self._time) for t in self._tracks.present() if t not in followed]
        # Where a face was just lost is the best lead, but must not crowd out the search.
        if hidden := self._tracks.just_lost(self._time):
            track = min(hidden, key=lambda track: track.sought_at)
            if self._fits(
                self._costs.looks[self._planner.resolutions[0]] + self._costs.smallest_tile
            ):
                track.sought_at = self._time
                self._leads.appendleft((track.expected(self._time), _NO_OPINION))
        searched = False
        while self._check_leads(known, found):
            tile = self._sweep.take(
                lambda shape, step: self._fits(self._costs.tile(shape, step)), thrifty=searched
            )
            if tile is None and not self._predicted:  # any budget must be able to find a first face
                tile = self._sweep.take(lambda shape, _: shape == min(self._costs.tiles))
            if tile is None:
                return
            start, searched = self._clock(), True
            detections = self._detector.detect(self._image, tile)
            self._count(start, self._costs.tile(tile.shape, tile.step))
            self._leads.extend(detections)

    def _check_leads(self, known: list[Square], found: list[Sighting]) -> bool:
        """Ask the pose network about each place that may hold a face; false if time ran out."""
        cheapest = self._planner.resolutions[0]
        cost = self._costs.looks[cheapest] + self._upkeep
        while self._leads:
            if self._predicted and not self._fits(cost):
                return False
            lead, score = self._leads.popleft()
            if not self._is_new(lead, known):
                continue
            seen = self._examine(lead, score, known)
            if seen.confidence >= TO_RESUME and self._is_new(seen.square, known):
                self._faces += 1
                found.append(seen)
                known.append(seen.square)
        return True

    def _examine(self, lead: Square, score: float, known: list[Square]) -> Sighting:
        """Look until the crop is centred, so that the answer owes nothing to the detector's box."""
        cheapest = resolution = self._planner.resolutions[0]
        for _ in range(_MOST_LOOKS_AT_A_LEAD):
            seen = self._look(lead, resolution)
            seen = seen._replace(confidence=_together(seen.confidence, score))
            suited = self._planner.suited_to(Subject(seen.square.side, 0))[-1]
            settled = resolution == suited and seen.square.overlap(lead) > _CENTRED
            hopeless = seen.confidence < _WORTH_A_SECOND_LOOK or not self._is_new(
                seen.square, known
            )
            if settled or hopeless or not self._fits(self._costs.looks[cheapest] + self._upkeep):
                break
            lead, resolution = seen.square, self._best_fitting(suited, self._upkeep)
        return seen

    def _is_new(self, square: Square, known: list[Square]) -> bool:
        (x, y, side), (width, height) = square, self._size
        if not (0 <= x <= width and 0 <= y <= height):
            return False
        return not any(
            abs(other.x - x) < max(side, other.side) and same_face(square, other) for other in known
        )

    def _look(self, square: Square, resolution: int) -> Sighting:
        start = self._clock()
        (seen,) = self._estimator.look(self._image, [square], resolution)
        self._count(start, self._costs.looks[resolution])
        (x, y, side), (width, height) = seen.square, self._size
        visible = 0 <= x <= width and 0 <= y <= height and 8 <= side <= 2 * min(width, height)
        return seen if visible else seen._replace(confidence=0.0)

    def _count(self, start: float, predicted: float) -> None:
        self._spent += self._clock() - start
        self._predicted += predicted


def _together(confidence: float, score: float) -> float:
    """The two networks' opinions as one, in which the detector's odds count twice."""
    face, other = confidence * score**2, (1 - confidence) * (1 - score) ** 2
    return face / (face + other) if face else 0.0
