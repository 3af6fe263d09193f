"""Keeping each track's appearance up to date, and mending with it what position got wrong."""

from collections.abc import Sequence

from cbof.runtime.tracking.frame_work import FrameWork
from cbof.runtime.tracking.tracks.subject import Subject
from cbof.runtime.tracking.tracks.track import State, Track

_EVERY, _MOST_IN_A_FRAME = 0.2, 2  # seconds between a head's updates, and how many in a frame
_SELDOM = 0.6  # for a bystander, unless they have just met someone
_BESIDE, _BELOW = 1.4, 3.0  # sides, within which two people's clothes may cover each other
_UNMISTAKABLE = 0.85  # a similarity at which that is ruled out
# In mean similarity, by which two who crossed must fit each other's ids better. What is behind
# two look-alikes can make up 0.15 of that.
_BETTER_SWAPPED = 0.18


def learn_appearances(work: FrameWork, tracks: Sequence[Track], subject: Subject) -> None:
    """For a few of those seen in this frame, the subject first."""
    time = work.time
    due = [
        x
        for x in tracks
        if x.seen_at == time
        and time - x.colours_at >= (_EVERY if x.met or x is subject.track else _SELDOM)
    ]
    due.sort(key=lambda track: (track is not subject.track, track.colours_at))
    for track in due[:_MOST_IN_A_FRAME]:
        colours, (x, y, side) = work.colours(track.latest.head), track.head
        is_near = any(
            abs(other.head.x - x) < _BESIDE * side
            and abs(other.head.y - y) < _BELOW * side
            and other is not track
            and other.state is State.FOLLOWED
            for other in tracks
        )
        track.colours, track.colours_at = colours, time
        parted = {x for x in track.met if x.seen_at == time and not x.head.iou(track.head)}
        for other in sorted(parted, key=lambda other: other.id):
            _undo_a_swap(work, track, other, subject)
        track.met = {
            other
            for other in track.met
            if other.state is State.HIDDEN
            or (other.state is State.FOLLOWED and (is_near or other not in parted))
        }
        if not track.met and (not is_near or track.appearance.similarity(colours) > _UNMISTAKABLE):
            track.appearance.learn(track.latest, colours)


def _undo_a_swap(work: FrameWork, one: Track, other: Track, subject: Subject) -> None:
    """Once two heads have parted, their colours say who is who."""
    mine, theirs = work.colours(one.latest.head), work.colours(other.latest.head)
    kept = one.appearance.similarity(mine) + other.appearance.similarity(theirs)
    swapped = one.appearance.similarity(theirs) + other.appearance.similarity(mine)
    if swapped - kept > 2 * _BETTER_SWAPPED:
        one.id, other.id = other.id, one.id
        one.appearance, other.appearance = other.appearance, one.appearance
        if subject.track in (one, other):
            subject.track = other if subject.track is one else one


def recognise_the_subject(tracks: Sequence[Track], subject: Subject, time: float) -> Track | None:
    """A newcomer may turn out to be the subject, at once or when more of them shows."""
    scores = [
        (subject.resemblance(track, track.colours, time), track)
        for track in tracks
        if track.colours_at == time and track.colours is not None
    ]
    score, best = max(scores, key=lambda entry: entry[0], default=(0.0, None))
    return best if score > 0 else None
