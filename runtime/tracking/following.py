"""Measuring the known heads again."""

import math
from collections.abc import Container
from itertools import accumulate

from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.inference.observation import Observation
from cbof.runtime.scheduling.planner import Choice
from cbof.runtime.tracking import handover
from cbof.runtime.tracking.camera_motion import EDGE_GAIN, Motion
from cbof.runtime.tracking.evidence import IN_DOUBT, TO_BE_SEEN, VOUCHED_SCORE
from cbof.runtime.tracking.frame_work import FrameWork
from cbof.runtime.tracking.tracks.track import State, Track
from cbof.runtime.tracking.workload import BATCH, DETECTOR

_FAR_OFF = 0.65  # a head whose IoU with its crop is under this is measured again
_CHECK_SECONDS, _OVERDUE_SECONDS = 0.3, 1.0
_SLIGHT_SHIFT, _LEAST_REACH = 0.12, 0.45  # sides; a slighter one passes for the head's own motion


def carry_along(work: FrameWork, tracks: list[Track], motion: Motion | None) -> None:
    """Move each track with the picture, and then to where its last crop really went.

    That mends what one shift cannot say: the edges of a wide lens, parallax, and a large
    passer-by who was taken for the background.
    """
    to_measure = sum(track.state is State.FOLLOWED for track in tracks) * work.rig.least
    for index, track in enumerate(tracks):
        shift = motion(track.expected(work.time)[:2]) if motion else (0.0, 0.0)
        if math.hypot(*shift) < _SLIGHT_SHIFT * track.head.side:
            track.last_shift = track.last_miss = (0.0, 0.0)
        elif track.state is not State.FOLLOWED:
            track.move(*shift)
        else:
            _carry(work, track, shift, to_measure if index else -math.inf)


def _carry(work: FrameWork, track: Track, shift: tuple[float, float], others: float) -> None:
    (x, y), (last_x, last_y) = shift, track.last_shift
    # In a steady pan the shift misses each head by much the same, frame after frame.
    alike = min(max((x * last_x + y * last_y) / (last_x**2 + last_y**2 + 1e-9), 0.0), 1.2)
    miss_x, miss_y = (alike * miss for miss in track.last_miss)
    track.move(x + miss_x, y + miss_y)
    reach = _LEAST_REACH * track.head.side + EDGE_GAIN * math.dist(shift, track.last_shift)
    right, down = work.found_again(track.latest, track.expected(work.time), reach, others) or (0, 0)
    track.move(right, down)
    track.last_shift, track.last_miss = shift, (miss_x + right, miss_y + down)


def measure(work: FrameWork, tracks: list[Track], search: float) -> dict[Track, Observation]:
    """`tracks` are in order of importance, and `search` is what searching would like to spend."""
    scheduler, least = work.scheduler, work.rig.least
    choices = [
        Choice(work.networks.rungs(x.head, x.latest.by_face, x.latest.variant), x.latest.variant)
        for x in tracks
    ]
    variants = scheduler.plan(
        choices,
        search + scheduler.cold[DETECTOR],
        work.rig.least_search,
        work.rig.saving(max(len(tracks) - 1, 0)),
    )
    plan = list(zip(tracks, choices, variants, strict=True))
    if scheduler.short:  # after the subject, whoever has waited longest
        plan[1:] = sorted(plan[1:], key=lambda entry: entry[0].sought_at)
    followed: dict[Track, Observation] = {}
    behind, rig = False, work.rig
    # What the last so many need at the least. Any more would starve the first, and spoil the last.
    needs = [0.0, *accumulate(scheduler.cost(x[1].rungs[0]) for x in reversed(plan))]
    while (index := len(followed)) < len(plan):
        track, choice, variant = plan[index]
        batch, left = plan[index : index + BATCH], len(plan) - index
        # The subject goes first and alone, and the rest in batches where they can.
        if (
            index
            and rig.costs.batch_saving is not None
            and [x[2] for x in batch] == [variant] * BATCH
        ):
            cost = BATCH * scheduler.cost(variant) + needs[left - BATCH] - rig.saving(left)
            together = scheduler.fits(cost, variant == choice.rungs[0], variant.model)
        else:
            together = False
        if not together and followed and not scheduler.fits(least, essential=True):
            break
        tracks = [x[0] for x in batch] if together else [track]
        others = needs[left - len(tracks)] - rig.saving(left - len(tracks))
        if not together:
            variant = scheduler.affordable(choice.rungs, variant, others, essential=not index)
            behind = behind or variant != plan[index][2]
        places = [(x.expected(work.time), x.latest.rotation) for x in tracks]
        scheduler.subjects += len(tracks)
        for track, (expected, _), seen in zip(
            tracks, places, work.observe_all(places, variant), strict=True
        ):
            followed[track] = _refined(work, track, expected, seen, others)
    if behind:
        scheduler.fell_behind()
    return followed


def check_again(
    work: FrameWork, followed: dict[Track, Observation], vouched: Container[Track]
) -> None:
    """Ask the detector too, now and then: one network alone would go on agreeing with itself."""
    tile, time = work.rig.costs.smallest_tile, work.time
    due = [track for track in followed if time - track.checked_at >= _CHECK_SECONDS]
    for rank, track in enumerate(sorted(due, key=lambda track: track.checked_at)):
        # The search needs a tile too, but now and then it must do without.
        overdue = not rank and time - track.checked_at > _OVERDUE_SECONDS * len(followed)
        if track in vouched:
            track.checked(VOUCHED_SCORE, time)
        elif not work.scheduler.fits(tile if overdue else 2 * tile, overdue, DETECTOR):
            return
        elif followed[track].logit >= TO_BE_SEEN:
            track.checked(work.detector_score(followed[track].head), time)


def _refined(
    work: FrameWork, track: Track, expected: Square, seen: Observation, others: float
) -> Observation:
    """With what else is worth running, in the time that `others` leave."""
    scheduler, networks, time, variant = work.scheduler, work.networks, work.time, seen.variant
    far_off = seen.logit >= TO_BE_SEEN - 1 and seen.head.iou(expected) < _FAR_OFF
    if far_off and scheduler.fits(scheduler.cost(variant) + others):
        seen = work.observe(seen.head, seen.rotation, variant)
    if not seen.by_face and IN_DOUBT[0] < seen.logit < IN_DOUBT[1]:
        seen = _with_a_second_opinion(work, seen, others)
    if variant != track.latest.variant and seen.by_face == track.latest.by_face:
        _note_bias(work, track, seen, others)
    seen = track.twists.settled(seen, time)
    enough = handover.stands_alone(seen) if seen.by_face else not handover.shows_a_face(seen)
    if enough or len(networks.ladders) == 1:
        return seen
    near = seen if seen.logit >= TO_BE_SEEN else track.latest._replace(head=expected)
    # The other kind of model gets its best rung only if this one did.
    rungs = networks.rungs(near.head, not seen.by_face)
    if not scheduler.fits(scheduler.cost(rungs[0]) + others, network=rungs[0].model):
        return seen
    best = networks.rungs(near.head, seen.by_face)[-1]
    wanted = rungs[-1 if variant.work >= best.work else 0]
    other = work.observe(near.head, near.rotation, scheduler.affordable(rungs, wanted, others))
    if seen.by_face:
        return handover.combined(track.twists.settled(other, time), seen)
    return handover.combined(seen, other)


def _with_a_second_opinion(work: FrameWork, seen: Observation, others: float) -> Observation:
    """What hides a head from one resolution, such as a patterned hat, seldom does from another."""
    cheapest = work.networks.rungs(seen.head, False)[0]
    cost = work.scheduler.cost(cheapest) + others
    if cheapest == seen.variant or not work.scheduler.fits(cost, network=cheapest.model):
        return seen
    again = work.observe(seen.given, seen.rotation, cheapest)
    return seen._replace(logit=(seen.logit + again.logit) / 2)


def _note_bias(work: FrameWork, track: Track, seen: Observation, others: float) -> None:
    """Each variant has its own. The cheaper one, on the dearer's crop, tells it from a turn."""
    cheap, dear = sorted((track.latest, seen), key=lambda x: x.variant.work)
    if work.scheduler.fits(
        work.scheduler.cost(cheap.variant) + others, network=cheap.variant.model
    ):
        twin = work.observe_again(dear, cheap.variant)
        new, old = (dear, twin) if dear is seen else (twin, dear)
        track.filter.allow_for(rotation.multiply(new.rotation, rotation.inverse(old.rotation)))
