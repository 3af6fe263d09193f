"""The jobs that look for known people."""

import math
from random import Random

from cbof.runtime.geometry.boxes import Square
from cbof.runtime.inference.body_cells import Body, BodyCells
from cbof.runtime.inference.readings import HeadReading
from cbof.runtime.tracking.jobs import finding
from cbof.runtime.tracking.jobs.leads import LEAD_SECONDS, Lead
from cbof.runtime.tracking.jobs.observer import FINDING, FOLLOWING
from cbof.runtime.tracking.jobs.queue import Queue, Worth
from cbof.runtime.tracking.observation import FAINTEST_SCORE, Observation, is_near
from cbof.runtime.tracking.tracks.association import cost
from cbof.runtime.tracking.tracks.track import State, Track

_NEAR = 1.5  # sides; a prediction that may be further off is not worth a crop
_SIZE_SECONDS = 0.3  # for which someone unseen surely keeps their size
_MOST_CANDIDATES = 3  # for one person, from one scan
_RIVAL_MARGIN = 3.0  # log-odds from the best match, within which another is read too
_READING = 1e9  # added to a job's order, so that everyone is found before anyone is read
_CANDIDATE_COST = 4.0  # the networks that have yet to look could not make up more


def follow(queue: Queue, track: Track, locked: bool = False) -> None:
    """By their body, unless their head is near: its crop is then the more exact.

    But a body is the harder to lose, so a `locked` one goes first where there is not time for both.
    """
    networks = queue.observer.networks
    for_a_body = 2 * (networks.least_tile + networks.least_look)  # on cold networks
    by_head = track.has_a_plain_head and is_near(track.head_motion.square)
    hurried = queue.observer.scheduler.left() < 3 * for_a_body
    by_head = by_head and not (locked and hurried)
    lost, due = track.state is State.LOST, queue.time - track.checked_at >= queue.p.check_seconds
    if lost and not (due or queue.worth is Worth.SUBJECT):
        return
    if track.body and (lost or not by_head):
        _match_the_body(queue, track, hurried and locked)
    elif lost:
        _scan_for_the_head(queue, track, None)
    else:
        queue.observer.keep += for_a_body if track.body and queue.worth is Worth.SUBJECT else 0.0
        _follow_the_head(queue, track, due)


def _follow_the_head(queue: Queue, track: Track, due: bool) -> None:
    """The detector checks it when that is `due`, since a network agrees with itself."""
    if seen := _look_at_the_head(queue, track):
        queue.sought[track] = False
        if _is_sure(queue, track, seen):
            if due:
                later = max(queue.worth, Worth.DOUBTS)
                queue.add(later, track.checked_at, _scan_for_the_head, track, seen)
            if seen.head and (track.body or due):
                queue.add(_for_parts(queue), 0.0, _find_the_body_under, track, seen.head)
        elif not track.body or (seen.logit > 1 and cost(track, seen, queue.p) < 0):
            queue.add(queue.worth, -1.0, _scan_for_the_head, track, seen)
        else:
            _match_the_body(queue, track)


def _is_sure(queue: Queue, track: Track, seen: Observation | None) -> bool:
    return seen is not None and cost(track, seen, queue.p) < queue.p.sure_match


def _for_parts(queue: Queue) -> Worth:
    return Worth.SUBJECT if queue.worth is Worth.SUBJECT else Worth.PARTS


def _match_the_body(queue: Queue, track: Track, hurried: bool = False) -> None:
    """Whatever looks like them near the prediction. Reading it is a job of its own."""
    observer, motion, p, own = queue.observer, track.motion, queue.p, track.body
    assert own
    square, reach = own.region()
    if gone := hurried and motion.unseen > p.check_seconds:
        square, reach = _next_place(queue, square, reach), square.side
    if not (cells := observer.scan_for_bodies(square, reach)):
        return
    queue.sought[track] = True
    bodies = cells.like(own.template.expected)
    if own.doubt > p.check_seconds:  # of late it may have learnt something else's looks
        bodies += cells.like(own.template.learnt)[:1]
    found = map(Observation.of, bodies)
    ranked = sorted((cost(track, x, p), index, x) for index, x in enumerate(found))
    least = ranked[0][0] if ranked else math.inf
    most = min(least + _RIVAL_MARGIN, _CANDIDATE_COST + p.recall_margin * min(motion.unseen, 1))
    for value, _, seen in ranked[:_MOST_CANDIDATES]:
        if value < most:
            arguments = track, observer.add(seen).body, value == least
            queue.add(queue.worth, _READING + own.read_at, _read, *arguments)
    # Only a reading can know them again, which is worth a late frame.
    observer.essential |= gone and least < 1.5 * p.recall_margin
    if least >= 0 and not gone and track.head and motion.reach < _NEAR * motion.side:
        _look_at_the_head(queue, track)
    if queue.worth is Worth.SUBJECT and queue.searching:
        queue.add(Worth.LEADS, math.inf, _notice_the_neighbours, cells)


def _next_place(queue: Queue, middle: Square, reach: float) -> Square:
    """Where a scan cannot take in the whole reach, each frame's tries another part of it."""
    random, observer = Random(queue.time), queue.observer
    reach *= random.uniform(0.4, 1)
    x, y = (
        random.uniform(
            *(min(max(at + way, middle.side), end - middle.side) for way in (-reach, reach))
        )
        for at, end in ((middle.x, observer.width), (middle.y, observer.height))
    )
    return Square(x, y, middle.side)


def _notice_the_neighbours(queue: Queue, cells: BodyCells) -> None:
    for body in cells.people(0.0) if queue.observer.has_time() else ():
        lead = Lead("body", body.square, body.score, queue.time + LEAD_SECONDS)
        finding.propose(queue, Worth.LEADS, lead)


def _read(queue: Queue, track: Track, body: Body, with_the_head: bool) -> None:
    observer, p = queue.observer, queue.p
    if not (body.reading or any(x.body is body for x in observer.observations)):
        return  # it has been joined to another's, and is read with that
    fresh = track.body and queue.time - track.body.read_at < p.check_seconds
    if fresh and queue.worth is Worth.OTHERS and observer.scheduler.left() < observer.keep:
        return  # which leaves the search its share
    # Two people together pass for one large one, and a crop of their own size parts them.
    side = track.motion.side if track.motion.unseen < _SIZE_SECONDS else None
    if not (seen := observer.read(body, track.body.reading if track.body else None, side)):
        return
    seen = observer.add(seen)
    # A head that was hard to read is tried again now and then.
    again = queue.time // p.check_seconds != track.seen_at // p.check_seconds
    if with_the_head and (
        track.has_a_plain_head or again or (queue.worth is Worth.SUBJECT and track.head)
    ):
        queue.add(_for_parts(queue), 2 * _READING + track.head_at, _read_the_head, track, seen)


def _read_the_head(queue: Queue, track: Track, seen: Observation) -> None:
    """A plain head is found from its own last place, and any other from the body."""
    if seen.body and not seen.head and seen.logit > 0:
        last = track.head and track.head._replace(square=track.head_motion.square)
        queue.observer.head_on(seen.body, FOLLOWING, last, track.twist_prior(queue.time, queue.p))


def _find_the_body_under(queue: Queue, track: Track, head: HeadReading) -> None:
    if not (own := track.body):
        return queue.observer.body_under(head)
    right, down = head.square.x - track.head_motion.x, head.square.y - track.head_motion.y
    return queue.observer.body_under(head, own.motion.square.shifted(right, down), own.reading)


def _look_at_the_head(queue: Queue, track: Track) -> Observation | None:
    prior = None if track.head and track.head.by_face else track.twist_prior(queue.time, queue.p)
    seen = queue.observer.head(track.head_motion.square, FOLLOWING, track.head, prior)
    return seen and queue.observer.add(seen)


def _scan_for_the_head(queue: Queue, track: Track, seen: Observation | None) -> None:
    """Look at the detector's candidates until one is surely them. The rest are leads."""
    observer, motion, p = queue.observer, track.head_motion, queue.p
    sure = _is_sure(queue, track, seen)
    if (found := observer.scan_for_heads(motion.square, 0.0 if sure else motion.reach)) is None:
        return
    if seen:
        own = (score for square, score in found if observer.is_at(seen, "head", square))
        observer.add(seen._replace(score=max(own, default=FAINTEST_SCORE)))
    ranked = sorted((motion.cost(square, p) - score, square, score) for square, score in found)
    refusals, matched = observer.refusals, False
    for rank, (place, square, score) in enumerate(ranked):
        if not sure and rank < _MOST_CANDIDATES and place < _CANDIDATE_COST:
            other = observer.known_at("head", square)
            if not other and (other := observer.head(square, FINDING)):
                other = observer.add(other._replace(score=score if queue.searching else None))
            sure = _is_sure(queue, track, other)
            matched |= other is not None and cost(track, other, p) < p.sure_match / 2
        elif queue.searching and score > 0 and queue.worth is Worth.SUBJECT:
            lead = Lead("head", square, score, queue.time + LEAD_SECONDS)
            finding.propose(queue, Worth.LEADS, lead)
    if track.head and not (sure or matched or seen) and motion.reach < _NEAR * motion.side:
        _look_at_the_head(queue, track)
    if observer.refusals == refusals or seen:
        queue.sought[track] = True
