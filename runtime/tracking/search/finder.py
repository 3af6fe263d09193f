"""Spending what is left of a frame on new heads."""

import math
from collections import deque
from dataclasses import replace

from cbof.runtime.geometry.boxes import Box, Square
from cbof.runtime.inference.coverage import Shape, Tile
from cbof.runtime.tracking import evidence, handover
from cbof.runtime.tracking.camera_motion import Motion
from cbof.runtime.tracking.evidence import Found
from cbof.runtime.tracking.frame_work import FrameWork, Rig
from cbof.runtime.tracking.search.boxes import BoxTile, holds, places_to_look
from cbof.runtime.tracking.search.candidates import Candidate, CandidateChecker
from cbof.runtime.tracking.search.pyramid import SWEEP_SECONDS, Search
from cbof.runtime.tracking.search.signs_of_life import SignsOfLife
from cbof.runtime.tracking.tracks.track import Track
from cbof.runtime.tracking.workload import DETECTOR

_MOST_WAITING, _MOST_IN_NEED = 5_000, 8
_FEW, _LIKELY = 2, 0.55  # past this many, candidates wait for the next frame only from this score
# Of the detector's threshold. Coarse levels have few cells, and large heads are easy to check.
_LOWERED, _LOWERED_IN_A_PHOTO, _LOWERED_IN_A_BOX = 0.75, 0.6, 0.5


class Finder:
    """For one size of frame. What there is no time for waits, in one queue, for the next frame."""

    def __init__(
        self, rig: Rig, width: int, height: int, min_size: float | None, alone: bool
    ) -> None:
        self._rig, self._alone, coverage = rig, alone, rig.detector.coverage
        if alone:  # a photo has one chance, so its pyramid has twice the levels
            coverage = replace(coverage, level_ratio=max(math.sqrt(coverage.level_ratio), 1.1))
        self.search = Search(width, height, coverage, min_size, rig.detector.takes_any_shape)
        self._life = SignsOfLife()
        self._waiting: deque[Candidate | BoxTile] = deque(maxlen=_MOST_WAITING)
        self._need_company: deque[tuple[float, Candidate]] = deque(maxlen=_MOST_IN_NEED)
        self.has_settled = False  # everywhere has been searched once
        # Seconds in each second. The search for distant heads gets only what is left over.
        tiles = [] if alone else self.search.near.whole()
        self._rate = sum(rig.costs.tile(x.shape, x.scale) for x in tiles) / SWEEP_SECONDS

    def cost(self, period: float) -> float:
        """What it would like to spend in a frame."""
        return self._rate * min(period, SWEEP_SECONDS)

    def advance(self, time: float, elapsed: float, motion: Motion | None) -> None:
        self.search.advance(elapsed)
        if motion:
            self._life.move(motion)
            for _ in range(len(self._waiting)):
                step = self._waiting.popleft()
                if isinstance(step, Candidate):
                    self._waiting.append(
                        step._replace(head=step.head.shifted(*motion(step.head[:2])))
                    )
        self._waiting.extend(Candidate(*retry) for retry in self._life.due(time))

    def find(
        self,
        work: FrameWork,
        known: list[Square],
        hidden: Track | None,
        boxes: list[Box] | None,
        smallest: float,
    ) -> list[Found]:
        """New heads from `smallest` pixels up: in `boxes` or, if that is None, anywhere."""
        rig, scheduler, waiting = self._rig, work.scheduler, self._waiting
        if boxes and not waiting:
            self._queue(boxes)
        # Where a head was just lost is the best candidate, but must not crowd out the search.
        if hidden and scheduler.fits(rig.least + rig.costs.smallest_tile):
            hidden.sought_at = work.time
            waiting.appendleft(Candidate(hidden.expected(work.time), hidden.score, wanted=True))
        checker, before = CandidateChecker(work, known, self._alone), scheduler.predicted
        found, served, idle = list[Found](), set[Box | None](), not scheduler.subjects

        def affords(cost: float, network: str, cheapest: bool = True) -> bool:
            """The first step is in the cheapest plan. With nobody to follow, it always fits."""
            first = cheapest and scheduler.predicted == before
            return (first and idle) or scheduler.fits(cost, first, network)

        def affords_tile(shape: Shape, scale: float) -> bool:
            return affords(
                rig.costs.tile(shape, scale),
                DETECTOR,
                math.prod(shape) <= math.prod(rig.detector.coverage.tile_shapes[0]),
            )

        while True:
            if not waiting:
                thrifty = scheduler.predicted != before
                if boxes is not None or not (
                    tile := self.search.take(affords_tile, thrifty, smallest)
                ):
                    break
                waiting.extend(Candidate(*x) for x in work.detect(tile, self._threshold(tile)))
            elif (step := waiting[0]).box in served:
                waiting.popleft()
            elif isinstance(step, BoxTile):
                if not affords(rig.costs.tile(step.tile.shape, step.tile.scale), DETECTOR):
                    break
                waiting.popleft()
                waiting.extendleft(reversed(self._in_the_box(work, step)))
            elif step.head.side < smallest and not step.wanted:
                waiting.popleft()
            elif not affords(rig.least, rig.networks.ladders[0].cheapest.model):
                break
            else:
                waiting.popleft()
                if head := self._check(work, checker, step):
                    found.append(head)
                    if head.sure:  # a doubtful one must not hide a head
                        known.append(head.seen.head)
                        served |= {step.box} - {None}
        self._drop_the_faintest()
        waiting.extendleft(checker.postponed)
        if any(head.sure for head in found):  # sooner than the next sweep would try them again
            waiting.extend(x for time, x in self._need_company if 0 < work.time - time < 1)
            self._need_company.clear()
        self.has_settled |= not waiting and (boxes is not None or self.search.has_swept)
        return found

    def _drop_the_faintest(self) -> None:
        """In clutter, and short of time, they would hold up the sweep for seconds."""
        if len(self._waiting) > _FEW:
            steps = enumerate(list(self._waiting))
            self._waiting.clear()
            self._waiting.extend(
                step
                for rank, step in steps
                if rank < _FEW or isinstance(step, BoxTile) or step.box or step.score >= _LIKELY
            )

    def _queue(self, boxes: list[Box]) -> None:
        for box in boxes:
            for place in places_to_look(box, self._rig.detector.coverage):
                self._waiting.append(
                    BoxTile(place, box)
                    if isinstance(place, Tile)
                    else Candidate(place, evidence.VOUCHED_SCORE, box)
                )

    def _in_the_box(self, work: FrameWork, step: BoxTile) -> list[Candidate]:
        threshold = _LOWERED_IN_A_BOX * self._rig.detector.coverage.threshold
        return [
            Candidate(head, (score + evidence.VOUCHED_SCORE) / 2, step.box)
            for head, score in work.detect(step.tile, threshold)
            if holds(step.box, head)
        ]

    def _check(self, work: FrameWork, checker: CandidateChecker, step: Candidate) -> Found | None:
        if not (seen := checker.check(step)) or (step.box and not holds(step.box, seen.head)):
            return None
        work.scheduler.subjects += 1
        head = Found(seen, step.score)
        if step.box:
            return head._replace(sure=head.evidence >= evidence.IN_A_PHOTO)
        # The sweep saw it off centre and at whatever size its level had.
        if evidence.is_open(head.evidence) and work.scheduler.fits(self._rig.costs.smallest_tile):
            head = Found(seen, max(step.score, work.detector_score(seen.head)))
        if not self._alone and work.fills_the_frame(seen.head):  # the detector can only guess
            head = head._replace(score=min(head.score, 0.5))
        is_plain = seen.by_face and handover.stands_alone(seen)
        if self._alone or (is_plain and head.evidence >= evidence.EVEN_IF_A_STILL_FACE):
            return head._replace(sure=head.evidence >= evidence.TO_START)
        if 0 < evidence.TO_START - head.evidence <= evidence.COMPANY:
            self._need_company.append((work.time, step._replace(head=seen.head, score=head.score)))
        elif evidence.TO_START <= head.evidence < evidence.EVEN_IF_STILL:
            changed = self._life.has_changed(work.image, seen.head, head.score, work.time)
            return head._replace(sure=changed)
        return head._replace(sure=head.evidence >= evidence.TO_START)

    def _threshold(self, tile: Tile) -> float:
        usual = self._rig.detector.coverage.threshold
        lowered = _LOWERED_IN_A_PHOTO if self._alone else _LOWERED
        return usual * (lowered if tile.scale >= 2 else 1)
