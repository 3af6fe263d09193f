"""One frame's work, in order of importance, until the time runs out."""

import logging
import math
from collections import deque

from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Image
from cbof.runtime.inference.cells import Detection
from cbof.runtime.inference.detector import Detector
from cbof.runtime.inference.estimator import Sighting
from cbof.runtime.inference.metadata import Rung
from cbof.runtime.scheduling.budget import Planner, Subject
from cbof.runtime.scheduling.costs import Clock, Costs, Estimator
from cbof.runtime.scheduling.timekeeper import Timekeeper
from cbof.runtime.tracking.search import SWEEP_SECONDS, TILE_SHAPES, Shape, Sweep, Tile, whole_sweep
from cbof.runtime.tracking.tracks import TO_KEEP, TO_RESUME, TO_START, Track, Tracks, same_face

_log = logging.getLogger("cbof")

_WORTH_A_SECOND_LOOK = 0.3
_FAR_OFF = 0.6  # a face whose overlap with its crop is under this is looked at again
_CENTRED, _STILL_MOVING = 0.93, 0.8
_CENTRED_IN_A_PHOTO = 0.98  # no later frame will centre it better
_MOST_LOOKS_AT_A_LEAD = 5
_NO_OPINION, _BEYOND_DOUBT = 0.5, 0.9999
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
        self._estimator, self._detector, self._costs = estimator, detector, costs
        self._planner = Planner(ladder, costs)
        self._cheapest = self._planner.resolutions[0]
        self._keeper = Timekeeper(clock, upkeep=costs.looks[self._cheapest] / 4)
        self._max_faces, self._smooth = max_faces, smooth
        self._short_frames, self._warned = 0, False
        self.restart()

    def restart(self) -> None:
        self._tracks = Tracks(self._max_faces, self._smooth)
        self._size = (0, 0)

    def prepare(self, width: int, height: int, finest_step: float | None = None) -> None:
        """Lay out the search, if the frame's size is new."""
        if (width, height) != self._size:
            self._size, self._sweep = (width, height), Sweep(width, height, finest_step)
            tiles = whole_sweep(width, height, finest_step)
            self._sweep_cost = sum(self._costs.tile(tile.shape, tile.step) for tile in tiles)
            self._leads: deque[Detection] = deque(maxlen=_MOST_LEADS)
            self._time = -math.inf
            self._centred = _CENTRED if finest_step is None else _CENTRED_IN_A_PHOTO

    def step(
        self, image: Image, time: float, period: float, started: float, budget: float
    ) -> list[Track]:
        """The faces measured in a frame whose `budget` seconds began at `started`."""
        self._keeper.begin(started, budget)
        self._sweep.advance(time - self._time)
        self._image, self._time = image, time
        present = self._tracks.present()
        self._check_budget(len(present), budget)
        followed = self._follow(present, period)
        found = self._search(present, followed) if len(present) < self._max_faces else []
        self._tracks.update(followed, found, time, period)
        return [track for track in self._tracks.present() if track.seen_at == time]

    def finish(self) -> float:
        """Note that the frame's result is ready, and return the time."""
        return self._keeper.finish(could_fit=not self._short_frames)

    def cheapest_plan(self, faces: int) -> float:
        """The smallest budget, in seconds, for this many faces and a little searching."""
        look = self._cost(self._cheapest)
        return self._keeper.budget_for(faces * look + max(look, self._costs.smallest_tile))

    def _cost(self, resolution: int) -> float:
        return self._costs.looks[resolution] + self._keeper.upkeep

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

    def _follow(self, present: list[Track], period: float) -> dict[Track, Sighting]:
        keeper, least = self._keeper, self._cost(self._cheapest)
        subjects = [Subject(track.square.side, track.resolution) for track in present]
        searching = len(present) < self._max_faces
        search = self._sweep_cost * min(period / SWEEP_SECONDS, 1.0) if searching else 0.0
        time, held_back = keeper.plannable(len(present))
        resolutions = self._planner.choose(subjects, time, search, held_back)
        plan = list(zip(present, resolutions, strict=True))
        if self._short_frames:  # after the main subject, whoever has waited longest
            plan[1:] = sorted(plan[1:], key=lambda entry: entry[0].sought_at)
        followed: dict[Track, Sighting] = {}
        behind = False
        for index, (track, planned) in enumerate(plan):
            if followed and not keeper.fits(least, essential=True):
                break
            others = (len(plan) - index - 1) * least
            resolution, expected = self._best_fitting(planned, others), track.expected(self._time)
            seen = self._look(expected, resolution)
            keeper.faces += 1
            far_off = seen.confidence >= TO_KEEP / 2 and seen.square.overlap(expected) < _FAR_OFF
            if far_off and keeper.fits(self._cost(resolution) + others):
                seen = self._look(seen.square, resolution)
            followed[track], behind = seen, behind or resolution != planned
        if behind:
            self._planner.fell_behind()
        return followed

    def _best_fitting(self, planned: int, others: float = 0.0) -> int:
        """The planned resolution or, if the frame is running behind, a cheaper one."""
        resolutions = self._planner.resolutions
        for resolution in resolutions[resolutions.index(planned) : 0 : -1]:
            if self._keeper.fits(self._cost(resolution) + others):
                return resolution
        return self._cheapest

    def _search(self, present: list[Track], followed: dict[Track, Sighting]) -> list[Sighting]:
        keeper, least = self._keeper, self._cost(self._cheapest)
        known = [seen.square for seen in followed.values() if seen.confidence >= TO_KEEP]
        known += [track.expected(self._time) for track in present if track not in followed]
        # Where a face was just lost is the best lead, but must not crowd out the search.
        hidden = self._tracks.just_lost(self._time)
        if hidden and keeper.fits(least + self._costs.smallest_tile):
            track = min(hidden, key=lambda track: track.sought_at)
            track.sought_at = self._time
            self._leads.appendleft((track.expected(self._time), _NO_OPINION))
        found: list[Sighting] = []
        before = keeper.predicted
        while True:
            # The first step is in the cheapest plan. With no face to follow, any budget takes it.
            first, idle = keeper.predicted == before, not keeper.predicted
            if self._leads:
                if not (idle or keeper.fits(least, essential=first)):
                    return found
                if seen := self._examine(*self._leads.popleft(), known):
                    keeper.faces += 1
                    found.append(seen)
                    if seen.confidence >= TO_START:  # a doubtful one must not hide a true face
                        known.append(seen.square)
            elif tile := self._next_tile(first, idle):
                start = keeper.clock()
                self._leads.extend(self._detector.detect(self._image, tile))
                keeper.count(start, self._costs.tile(tile.shape, tile.step))
            else:
                return found

    def _next_tile(self, first: bool, idle: bool) -> Tile | None:
        def affordable(shape: Shape, step: float) -> bool:
            smallest = shape == TILE_SHAPES[0]
            cost = self._costs.tile(shape, step)
            return (idle and smallest) or self._keeper.fits(cost, essential=first and smallest)

        return self._sweep.take(affordable, thrifty=not first)

    def _examine(self, lead: Square, score: float, known: list[Square]) -> Sighting | None:
        """Look until the crop is centred, so that the answer owes nothing to the detector's box."""
        if not self._is_new(lead, known):
            return None
        resolution = self._cheapest
        for _ in range(_MOST_LOOKS_AT_A_LEAD):
            seen = self._look(lead, resolution)
            confidence = _together(seen.confidence, score)
            if confidence < _WORTH_A_SECOND_LOOK or not self._is_new(seen.square, known):
                return None
            suited = self._planner.suited_to(Subject(seen.square.side, 0))[-1]
            overlap = seen.square.overlap(lead)
            settled = resolution == suited and overlap > self._centred
            if settled or not self._keeper.fits(self._cost(self._cheapest)):
                break
            lead, resolution = seen.square, self._best_fitting(suited)
        else:
            if overlap < _STILL_MOVING:  # toward a face, perhaps, which will have its own lead
                return None
        # What fools the network at one resolution seldom does at another.
        doubtful = TO_START <= confidence < _BEYOND_DOUBT and seen.resolution != self._cheapest
        if doubtful and self._keeper.fits(self._cost(self._cheapest)):
            again = self._look(seen.square, self._cheapest)
            confidence = min(confidence, _together(again.confidence, score))
        return seen._replace(confidence=confidence) if confidence >= TO_RESUME else None

    def _is_new(self, square: Square, known: list[Square]) -> bool:
        x, _, side = square
        return self._in_view(square) and not any(
            abs(other.x - x) < max(side, other.side) and same_face(square, other) for other in known
        )

    def _in_view(self, square: Square) -> bool:
        (x, y, side), (width, height) = square, self._size
        return 0 <= x <= width and 0 <= y <= height and 8 <= side <= 2 * min(width, height)

    def _look(self, square: Square, resolution: int) -> Sighting:
        start = self._keeper.clock()
        (seen,) = self._estimator.look(self._image, [square], resolution)
        self._keeper.count(start, self._costs.looks[resolution])
        return seen if self._in_view(seen.square) else seen._replace(confidence=0.0)


def _together(confidence: float, score: float) -> float:
    """The two networks' opinions as one, in which the detector's odds count twice."""
    face, other = confidence * score**2, (1 - confidence) * (1 - score) ** 2
    return face / (face + other) if face else 0.0
