"""Measuring the known heads again."""

from cbof.runtime.inference.observation import Observation
from cbof.runtime.scheduling.ladder import Variant
from cbof.runtime.scheduling.planner import Subject
from cbof.runtime.tracking import handover
from cbof.runtime.tracking.evidence import TO_BE_SEEN
from cbof.runtime.tracking.frame_work import FrameWork
from cbof.runtime.tracking.tracks.track import Track

_FAR_OFF = 0.65  # a head whose overlap with its crop is under this is looked at again
_CHECK_SECONDS = 0.3


def follow(
    work: FrameWork, tracks: list[Track], time: float, search: float
) -> dict[Track, Observation]:
    """`tracks` are in order of importance, and `search` is what searching would like to spend."""
    scheduler, least = work.scheduler, work.rig.least
    subjects = [
        Subject(work.networks.rungs(x.head, x.latest.by_face, x.latest.variant), x.latest.variant)
        for x in tracks
    ]
    plan = list(zip(tracks, subjects, scheduler.plan(subjects, search), strict=True))
    if scheduler.short:  # after the main subject, whoever has waited longest
        plan[1:] = sorted(plan[1:], key=lambda entry: entry[0].sought_at)
    followed: dict[Track, Observation] = {}
    behind = False
    for index, (track, subject, planned) in enumerate(plan):
        if followed and not scheduler.fits(least, essential=True):
            break
        others = (len(plan) - index - 1) * least
        variant = scheduler.affordable(subject.rungs, planned, others)
        followed[track] = _observe(work, track, time, variant, others)
        behind = behind or variant != planned
    if behind:
        scheduler.fell_behind()
    return followed


def check_again(work: FrameWork, followed: dict[Track, Observation], time: float) -> None:
    """Ask the detector too, now and then: one network alone would go on agreeing with itself."""
    due = [track for track in followed if time - track.checked_at >= _CHECK_SECONDS]
    tile = work.rig.costs.smallest_tile
    for track in sorted(due, key=lambda track: track.checked_at):
        if not work.scheduler.fits(2 * tile):  # the search needs one too
            return
        if followed[track].logit >= TO_BE_SEEN:
            track.checked(work.detector_score(followed[track].head), time)


def _observe(
    work: FrameWork, track: Track, time: float, variant: Variant, others: float
) -> Observation:
    scheduler, networks, expected = work.scheduler, work.networks, track.expected(time)
    seen = work.observe(expected, track.latest.rotation, variant)
    scheduler.subjects += 1
    far_off = seen.logit >= TO_BE_SEEN - 1 and seen.head.iou(expected) < _FAR_OFF
    if far_off and scheduler.fits(scheduler.cost(variant) + others):
        seen = work.observe(seen.head, seen.rotation, variant)
    seen = track.twists.settled(seen, time)
    enough = handover.stands_alone(seen) if seen.by_face else not handover.shows_a_face(seen)
    if enough or len(networks.ladders) == 1 or not scheduler.fits(work.rig.least + others):
        return seen
    near = seen if seen.logit >= TO_BE_SEEN else track.latest._replace(head=expected)
    # The other kind of model gets its best rung only if this one did.
    rungs, best = (
        networks.rungs(near.head, not seen.by_face),
        networks.rungs(near.head, seen.by_face)[-1],
    )
    wanted = rungs[-1 if variant.work >= best.work else 0]
    other = work.observe(near.head, near.rotation, scheduler.affordable(rungs, wanted, others))
    if seen.by_face:
        return handover.combined(track.twists.settled(other, time), seen)
    return handover.combined(seen, other)
