"""Who is it? One cost, in one assignment."""

import math
from collections import deque
from collections.abc import Sequence

from cbof.runtime.geometry.boxes import near_pairs
from cbof.runtime.images import Floats
from cbof.runtime.tracking.observation import Observation, is_near
from cbof.runtime.tracking.parameters import Parameters
from cbof.runtime.tracking.tracks.track import State, Track

_BY_THE_HEAD = 2.0  # log-odds: a plain head is seldom confused with its neighbour, as bodies are
_ANYWHERE_NEAR = 2.0  # the most that a place costs, for a track that may have gone astray
_GATE = 2.5  # reaches of a prediction, and
_LEAST_GATE = 8.0  # heads: nobody further off is even compared


def cost(track: Track, seen: Observation, p: Parameters) -> float:
    """The log-odds that this is someone or something else. A match needs it under zero."""
    own, body, plain = track.body, seen.body, track.has_a_plain_head
    if plain and seen.head and seen.head.logit > 0:
        place = track.head_motion.cost(seen.head.square, p) - _BY_THE_HEAD
    elif own and body:
        place = own.motion.cost(body.square, p)
        place = min(place, _ANYWHERE_NEAR) if own.doubt > p.check_seconds else place
    else:
        place = track.head_motion.cost(seen.head_square, p)
    if plain and seen.is_read and not seen.head and is_near(track.head_motion.square):
        place += p.headless
    colours = _unlike_colours(track.colours.expected, seen.colours, p) if track.colours else 0.0
    gone = min(track.motion.unseen / p.recall_seconds, 1.0) ** 2
    if own and body:
        # It takes a good view to know someone again.
        looks = own.unlike(body, p)
        if plain and seen.head:  # which may be on another's body, or on a badly boxed one
            looks = min(looks, _BY_THE_HEAD) + max(colours, 0.0)
        return (
            place
            + looks
            + gone * p.recall_margin * (max(own.clarity, 0.4) + (body.cut_off or not body.reading))
        )
    # Much of a head's colours is what stands behind it, so they attract less than they repel.
    looks = max(colours, colours * min(0.3 + track.motion.unseen, 1.0))
    # A crop of nothing echoes the prediction that it was cut at, so its place proves nothing.
    absence = p.absence_weight * track.shortfall(seen, p)
    return place + looks + absence + gone * p.recall_margin / 2


def unlikeness(track: Track, other: Track, p: Parameters) -> float:
    """Of how the other has looked lately, against the learnt appearance alone."""
    if track.body and other.body:
        return track.body.unlike_of_late(other.body, p)
    if track.colours and other.colours:
        return _unlike_colours(track.colours.learnt, other.colours.lately, p)
    return 0.0


def _unlike_colours(known: Floats, new: Floats | None, p: Parameters) -> float:
    if new is None:
        return 0.0
    if not (known[0] and new[0]):  # one has no chest, so only the heads compare
        known, new = known[len(new) // 2 :], new[len(new) // 2 :]
        new = new / math.sqrt(known.dot(known) * new.dot(new) + 1e-18)
    return p.colours_weight * (p.same_colours - float(known.dot(new)))


def associate(
    tracks: Sequence[Track], observations: Sequence[Observation], p: Parameters
) -> tuple[dict[int, Track], set[int], set[int]]:
    """Each matched observation's index with its track; those that may be a track's double; and
    those that a track which got none would also have taken."""
    heads = [track.head_motion.square for track in tracks]
    gates = [
        _LEAST_GATE + _GATE * (x.body or x.head_motion).region()[1] / x.head_motion.side
        for x in tracks
    ]
    costs = {}
    for which, index in near_pairs(heads, [seen.head_square for seen in observations], gates):
        track = tracks[which]
        # A tentative track may be a believed one's double, so it must not outbid them.
        if (value := cost(track, observations[index], p)) < 0:
            costs[track, index] = value / 10 if track.state is State.TENTATIVE else value
    close = (pair for pair, value in costs.items() if value < p.sure_match / 2)
    on_a_track = [(track, index) for track, index in close if _overlaps(track, observations[index])]
    # Someone long lost does not come back as a second sighting of someone who is there.
    held = {index for track, index in on_a_track if track.state is State.CONFIRMED}
    by_head = {i for x, i in on_a_track if x.id and x.has_a_plain_head and observations[i].head}
    for track, index in list(costs):
        gone = track.state is State.LOST and track.motion.unseen > p.check_seconds
        # Nor does a doubtful body become a person by borrowing their head.
        if (index in held and gone) or (index in by_head and not (track.id or track.head)):
            del costs[track, index]
    # A double must not push a locked subject onto a neighbour, for the sake of a lower sum.
    own = [pair for pair in costs if pair[0].body and pair[0].body.locked]
    if best := min(own, key=costs.__getitem__, default=None):
        costs = {x: y for x, y in costs.items() if x[1] != best[1] or y <= costs[best]}
    matches = _assigned(costs)
    matched = set(matches.values())
    merged = {index for track, index in on_a_track if track.id and track not in matched}
    return matches, {index for _, index in on_a_track}, merged


def _overlaps(track: Track, seen: Observation) -> bool:
    if track.body and seen.body:
        return track.body.motion.square.iou(seen.body.square) > 0.3
    return track.head_motion.square.iou(seen.head_square) > 0.1


def _assigned(costs: dict[tuple[Track, int], float]) -> dict[int, Track]:
    """The least sum. Each track in turn takes its cheapest chain of displacements."""
    options: dict[Track, list[int]] = {}
    for track, index in costs:
        options.setdefault(track, []).append(index)
    owners: dict[int, Track] = {}
    for newcomer in options:
        least, best = 0.0, dict[int, Track]()
        chains, cheapest = deque([(newcomer, 0.0, dict[int, Track]())]), dict[int, float]()
        while chains:
            track, so_far, moves = chains.popleft()
            for index in options[track]:
                total = so_far + costs[track, index]
                if index not in moves and total < cheapest.get(index, math.inf):
                    cheapest[index], chain = total, moves | {index: track}
                    if index in owners:  # who must move on, or go without
                        total -= costs[owners[index], index]
                        chains.append((owners[index], total, chain))
                    if total < least:
                        least, best = total, chain
        owners |= best
    return owners
