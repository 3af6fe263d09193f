"""One frame's work, in order of importance, until the time runs out."""

import math
from collections import deque
from dataclasses import replace

from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Image
from cbof.runtime.inference.cells import Detection
from cbof.runtime.inference.coverage import Shape, Tile
from cbof.runtime.inference.observation import Observation
from cbof.runtime.tracking import evidence
from cbof.runtime.tracking.following import check_again, follow
from cbof.runtime.tracking.frame_work import FrameWork, Rig
from cbof.runtime.tracking.search.candidates import CandidateChecker
from cbof.runtime.tracking.search.pyramid import SWEEP_SECONDS, Search
from cbof.runtime.tracking.search.signs_of_life import SignsOfLife
from cbof.runtime.tracking.tracks.association import Found, Tracks
from cbof.runtime.tracking.tracks.track import Track

_MOST_CANDIDATES = 2_000
_LOWERED, _LOWERED_IN_A_PHOTO = 0.75, 0.6  # of the detector's threshold
_SMALLEST_FOR_A_FACE_MODEL = 24.0  # a head's pixels


class Pipeline:
    """Follows the known heads of one stream, then spends what is left on finding new ones.

    A photo is a stream of one frame, which is `alone`.
    """

    def __init__(
        self, rig: Rig, max_faces: int, smooth: bool, min_size: float | None, alone: bool = False
    ) -> None:
        self._rig, self._max_faces, self._alone = rig, max_faces, alone
        self._min_size = min_size or (None if rig.networks.heads else _SMALLEST_FOR_A_FACE_MODEL)
        self._tracks, self._size = Tracks(max_faces, smooth, alone), (0, 0)

    def _lay_out(self, height: int, width: int) -> None:
        self._size, self._time = (height, width), -math.inf
        coverage = self._rig.detector.coverage
        if self._alone:  # a photo has one chance, so its pyramid has twice the levels
            coverage = replace(coverage, level_ratio=max(math.sqrt(coverage.level_ratio), 1.1))
        self._search = Search(width, height, coverage, self._min_size)
        self._postponed: list[Detection] = []
        self._life = SignsOfLife()
        self._candidates: deque[Detection] = deque(maxlen=_MOST_CANDIDATES)
        # Seconds in each second. The search for distant heads gets only what is left over.
        tiles = [] if self._alone else self._search.near.whole()
        self._search_rate = (
            sum(self._rig.costs.tile(x.shape, x.scale) for x in tiles) / SWEEP_SECONDS
        )

    def process(
        self, image: Image, time: float, period: float, started: float, budget: float
    ) -> list[Track]:
        """The heads measured in a frame whose `budget` seconds began at `started`."""
        rig, present = self._rig, self._tracks.present()
        if image.shape[:2] != self._size:
            self._lay_out(*image.shape[:2])
        rig.scheduler.begin(started, budget)
        purpose = f" for {len(present)} head(s) and a search, so the main subject comes first"
        rig.scheduler.check_budget(rig.cheapest_plan(len(present)), purpose)
        self._search.advance(time - self._time)
        self._time, work, searching = time, FrameWork(rig, image), len(present) < self._max_faces
        followed = follow(
            work,
            present,
            time,
            self._search_rate * min(period, SWEEP_SECONDS) if searching else 0.0,
        )
        check_again(work, followed, time)
        found = self._find(work, present, followed) if searching else []
        self._tracks.update(followed, found, time, period)
        return [track for track in self._tracks.present() if track.seen_at == time]

    def _find(
        self, work: FrameWork, present: list[Track], followed: dict[Track, Observation]
    ) -> list[Found]:
        scheduler, least, time = work.scheduler, self._rig.least, self._time
        known: list[Square] = [x.head for x in followed.values() if x.logit >= evidence.TO_BE_SEEN]
        known += [track.expected(time) for track in present if track not in followed]
        # Where a head was just lost is the best candidate, but must not crowd out the search.
        hidden = self._tracks.just_lost(time)
        if hidden and scheduler.fits(least + self._rig.costs.smallest_tile):
            track = min(hidden, key=lambda track: track.sought_at)
            track.sought_at = time
            self._candidates.appendleft((track.expected(time), track.score))
        self._candidates.extend(self._life.due(time))
        checker, found, before = (
            CandidateChecker(work, known, self._alone),
            list[Found](),
            scheduler.predicted,
        )
        postponed, self._postponed = self._postponed, checker.postponed
        while True:
            # The first step is in the cheapest plan. With no head to follow, any budget takes it.
            first, idle = scheduler.predicted == before, not scheduler.predicted
            if postponed or self._candidates:
                if not (idle or scheduler.fits(least, essential=first)):
                    return found
                check = checker.check_face if postponed else checker.check
                candidate, score = postponed.pop() if postponed else self._candidates.popleft()
                if seen := check(candidate, score):
                    scheduler.subjects += 1
                    # The sweep saw it off centre and at whatever size its level had.
                    doubtful = evidence.is_open(evidence.together(seen.logit, score))
                    if doubtful and scheduler.fits(self._rig.costs.smallest_tile):
                        score = max(score, work.detector_score(seen.head))
                    found.append(self._weighed(work, Found(seen, score)))
                    if found[-1].sure:  # a doubtful one must not hide a head
                        known.append(seen.head)
            elif tile := self._next_tile(first, idle):
                self._candidates.extend(work.detect(tile, self._threshold(tile)))
            else:
                return found

    def _threshold(self, tile: Tile) -> float:
        """Coarse levels have few cells, and large heads are easy to check: they get more tries."""
        usual = self._rig.detector.coverage.threshold
        if self._alone:
            return usual * (_LOWERED_IN_A_PHOTO if tile.scale >= 2 else 1)
        return usual * (_LOWERED if tile.scale >= 4 else 1)

    def _weighed(self, work: FrameWork, head: Found) -> Found:
        if not self._alone and evidence.TO_START <= head.evidence < evidence.EVEN_IF_STILL:
            changed = self._life.has_changed(work.image, head.seen.head, head.score, self._time)
            return head._replace(sure=changed)
        return head._replace(sure=head.evidence >= evidence.TO_START)

    def _next_tile(self, first: bool, idle: bool) -> Tile | None:
        rig = self._rig

        def affordable(shape: Shape, scale: float) -> bool:
            smallest = shape == rig.detector.coverage.tile_shapes[0]
            cost = rig.costs.tile(shape, scale)
            return (idle and smallest) or rig.scheduler.fits(cost, essential=first and smallest)

        return self._search.take(affordable, thrifty=not first)
