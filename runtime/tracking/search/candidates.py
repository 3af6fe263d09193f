"""Checking what the detector proposes."""

from typing import NamedTuple

from cbof.runtime.geometry.boxes import Box, Square, same_head
from cbof.runtime.geometry.rotation import IDENTITY, Quaternion
from cbof.runtime.inference.observation import Observation
from cbof.runtime.tracking import handover
from cbof.runtime.tracking.evidence import WORTH_A_SECOND_LOOK, together
from cbof.runtime.tracking.frame_work import FrameWork

_CENTRED, _STILL_MOVING = 0.9, 0.7  # IoUs of a crop with what it showed
_FACE_CENTRED_IN_A_PHOTO = 0.98  # no later frame will centre it better
# The detector's low score is not held against a face until the best model has seen it.
_HOPE_IN_A_PHOTO = 0.75
_MOST_TRIES = 5


class Candidate(NamedTuple):
    head: Square
    score: float  # the detector's
    box: Box | None = None  # the user's, in which it lies
    wanted: bool = False  # it is where a hidden head should be
    face_only: bool = False  # the head model has had its say


class CandidateChecker:
    """`known` holds the heads that need no second track. It may grow between checks."""

    def __init__(self, work: FrameWork, known: list[Square], alone: bool) -> None:
        self._work, self._known, self._alone = work, known, alone
        self.postponed: list[Candidate] = []  # there was no time to look for their faces

    def check(self, proposed: Candidate) -> Observation | None:
        candidate, score = proposed.head, proposed.score
        if proposed.face_only:
            return self._face_alone(candidate, score)
        if not self._is_new(candidate):
            return None
        work = self._work
        if work.networks.faces and work.fills_the_frame(candidate):
            # With no shoulders in sight, any bright picture on black looks like a head.
            return self._centred(candidate, IDENTITY, score, by_face=True)
        seen = self._centred(candidate, IDENTITY, score, by_face=False)
        may_show_a_face = handover.shows_a_face(seen) if seen else handover.large_enough(candidate)
        if len(work.networks.ladders) == 1 or not may_show_a_face:
            return seen
        if not work.scheduler.fits(work.rig.least):
            self.postponed.append(proposed._replace(face_only=True))
            return seen
        if seen is None:
            return self._face_alone(candidate, score)
        face = self._centred(seen.head, seen.rotation, score, by_face=True)
        return handover.combined(seen, face) if face else seen

    def _face_alone(self, candidate: Square, score: float) -> Observation | None:
        """For a face with no shoulders, as on a poster or at a window."""
        face = self._is_new(candidate) and self._centred(candidate, IDENTITY, score, by_face=True)
        if not face:
            return None
        is_plain = self._alone and handover.is_a_plain_face(face)
        return face if is_plain or handover.stands_alone(face) else None

    def _centred(
        self, head: Square, pose: Quaternion, score: float, by_face: bool
    ) -> Observation | None:
        """Look until the crop is centred, so that the answer owes nothing to the detector's box."""
        work, scheduler = self._work, self._work.scheduler
        variant = cheapest = work.networks.rungs(head, by_face)[0]
        patient = self._alone and by_face
        for _ in range(_MOST_TRIES):
            seen = work.observe(head, pose, variant)
            hope = max(score, _HOPE_IN_A_PHOTO) if patient and variant == cheapest else score
            if together(seen.logit, hope) < WORTH_A_SECOND_LOOK or not self._is_new(seen.head):
                return None
            rungs, iou = (
                work.networks.rungs(seen.head, by_face, variant),
                seen.head.iou(head),
            )
            centred = _FACE_CENTRED_IN_A_PHOTO if self._alone and seen.by_face else _CENTRED
            if (variant == rungs[-1] and iou > centred) or not scheduler.fits(work.rig.least):
                break
            head, pose, variant = seen.head, seen.rotation, scheduler.affordable(rungs, rungs[-1])
        else:
            if iou < _STILL_MOVING:  # toward a head, perhaps, which will be a candidate too
                return None
        # What fools a network at one resolution seldom does at another.
        if variant != cheapest and not patient and scheduler.fits(work.rig.least):
            again = work.observe(seen.head, seen.rotation, cheapest)
            # And a pose that one of them doubts is less certain than the other says.
            doubt = max(seen.uncertainty, (seen.uncertainty + again.uncertainty) / 2)
            return seen._replace(logit=(seen.logit + again.logit) / 2, uncertainty=doubt)
        return seen

    def _is_new(self, head: Square) -> bool:
        x, _, side = head
        return self._work.in_view(head) and not any(
            abs(other.x - x) < max(side, other.side) and same_head(head, other)
            for other in self._known
        )
