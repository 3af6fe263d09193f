"""Which observation could be which track."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from cbof.runtime.geometry.boxes import Square, near_pairs
from cbof.runtime.inference.observation import Observation
from cbof.runtime.tracking.frame_work import FrameWork
from cbof.runtime.tracking.tracks.track import State, Track

Pair = tuple[Track, int]  # with an observation's index

_CROWDED_IOU, _CROWDED_REACH = 0.15, 0.9  # no two squares further apart, in sides, overlap by that
# Sides between where a head was expected and where it may turn up, and more for each second hidden.
_REACH, _REACH_PER_SECOND = 1.5, 1.5
_IN_PLACE, _JUST_NOW = 0.4, 0.2  # sides and seconds; past either, a head must look the part
_GROWTH, _GROWTH_IN_PLACE = 0.5, 0.7  # the log of a change in size
_SOMEONE_ELSE = 0.5  # a similarity
# Each is a distance in sides: for coming out from behind another, and for wholly other colours.
_BEHIND_ANOTHER, _OTHER_COLOURS = 1.0, 2.5


def pair_up(
    work: FrameWork, everyone: Sequence[Track], seen: Sequence[Observation]
) -> tuple[list[Pair], dict[int, set[Track]]]:
    """The pairs, best first; and for each observation, the tracks that lie on it."""
    tracks = [x for x in everyone if x.state is State.FOLLOWED or x.state is State.HIDDEN]
    expected, heads = [track.expected(work.time) for track in tracks], [x.head for x in seen]
    claims, in_place = defaultdict[int, set[Track]](set), list[Pair]()
    for which, index in near_pairs(expected, heads, [_CROWDED_REACH] * len(tracks)):
        if _is_in_place(tracks[which], *_apart(expected[which], heads[index]), work.time):
            in_place.append((tracks[which], index))
        elif expected[which].iou(heads[index]) <= _CROWDED_IOU:
            continue
        claims[index].add(tracks[which])
    # Nearly always, a head is where it should be and nobody else is near.
    plain = dict(pair for pair in in_place if len(claims[pair[1]]) == 1)
    if len(plain) < len(in_place):
        counts = Counter(track for track, _ in in_place)
        plain = {track: index for track, index in plain.items() if counts[track] == 1}
    if len(plain) < len(seen):  # the track in front may have gone on with the one who was behind
        plain = {track: index for track, index in plain.items() if not _hides_someone(track)}
    pairs = list(plain.items())
    if len(plain) < min(len(tracks), len(seen)):
        left = {index: seen[index] for index in sorted(set(range(len(seen))) - set(plain.values()))}
        pairs += _by_place_and_looks(work, [x for x in tracks if x not in plain], left)
    return pairs, claims


def _by_place_and_looks(
    work: FrameWork, tracks: list[Track], seen: dict[int, Observation]
) -> list[Pair]:
    time, indices = work.time, list(seen)
    places = [(track, track.expected(time), 0.0) for track in tracks]
    # One that went behind another may come out wherever that one has got to.
    places += [
        (track, front.expected(time)._replace(side=track.head.side), _BEHIND_ANOTHER)
        for track in tracks
        for front in sorted(track.met, key=lambda front: front.id)
        if track.state is State.HIDDEN and front.state is State.FOLLOWED
    ]
    reaches = [_REACH + _REACH_PER_SECOND * (time - track.seen_at) for track, _, _ in places]
    misfits: dict[Pair, float] = {}
    for which, that in near_pairs([x[1] for x in places], [x.head for x in seen.values()], reaches):
        (track, place, handicap), index = places[which], indices[that]
        distance, growth = _apart(place, head := seen[index].head)
        if _is_in_place(track, distance, growth, time) or (
            growth < _GROWTH and track.appearance.similarity(work.colours(head)) > _SOMEONE_ELSE
        ):
            misfit = distance + growth + handicap
            misfits[track, index] = min(misfit, misfits.get((track, index), misfit))
    # Appearance is worth its time only where there is a choice.
    options = Counter(party for pair in misfits for party in pair)
    for track, index in [pair for pair in misfits if max(options[x] for x in pair) > 1]:
        unlike = 1 - track.appearance.similarity(work.colours(seen[index].head))
        misfits[track, index] += track.appearance.unlike(seen[index]) + _OTHER_COLOURS * unlike
    return sorted(misfits, key=misfits.__getitem__)


def _hides_someone(track: Track) -> bool:
    return any(other.state is State.HIDDEN for other in track.met)


def _apart(place: Square, head: Square) -> tuple[float, float]:
    """In sides, and in the log of their sizes."""
    x, y, side = place
    return math.hypot(head.x - x, head.y - y) / side, abs(math.log(head.side / side))


def _is_in_place(track: Track, distance: float, growth: float, time: float) -> bool:
    return distance < _IN_PLACE and growth < _GROWTH_IN_PLACE and time - track.seen_at < _JUST_NOW
