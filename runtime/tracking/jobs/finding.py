"""The jobs that look for new people."""

import math

from cbof.runtime.geometry.boxes import Box, Square, iou
from cbof.runtime.inference.body_cells import Body
from cbof.runtime.inference.cells import Detection
from cbof.runtime.tracking.jobs import leads
from cbof.runtime.tracking.jobs.leads import LEAD_SECONDS, Lead
from cbof.runtime.tracking.jobs.observer import IN_A_PHOTO
from cbof.runtime.tracking.jobs.queue import Queue, Worth
from cbof.runtime.tracking.networks import Part
from cbof.runtime.tracking.observation import SURE, VOUCHED, Observation, holds
from cbof.runtime.tracking.search.pyramid import Search
from cbof.runtime.tracking.tracks.direction import head_prior

_FAINT_HEAD = -0.85  # a detector's logit
_FAINT_BODY = -0.7  # the same, at a second look
_BUST = 3.5  # heads; a box that is taller is of a whole person
_NOTHING = -2.0  # evidence that no second opinion will mend


def search(queue: Queue, pyramid: Search) -> None:
    """One tile. Its candidates are worth more than the next."""
    observer, networks = queue.observer, queue.observer.networks
    if not (level := pyramid.due()):
        return
    shapes = level.shapes(networks.detectors[level.part].takes_any_shape)
    index = observer.choose_tile(level.part, shapes, level.scale)
    if index is not None:
        # Near heads have few cells, and are cheap to check.
        least = _FAINT_HEAD if level.part == "head" and level.scale >= 2 else None
        for square, score in observer.detect(level.part, pyramid.take(level, shapes[index]), least):
            propose(queue, Worth.LEADS, Lead(level.part, square, score, queue.time + LEAD_SECONDS))
        queue.add(Worth.SEARCH, 0.0, search, pyramid)


def propose(queue: Queue, worth: Worth, lead: Lead) -> None:
    if lead.part in queue.observer.networks.detectors:
        queue.add(
            worth, -(VOUCHED if lead.box or lead.score is None else lead.score), inspect, lead
        )


def inspect(queue: Queue, lead: Lead) -> None:
    """It waits for the next frame if the time runs out."""
    observer, (part, square, score, expires, box) = queue.observer, lead
    refusals, seen = observer.refusals, None
    if box and _vouch(queue, box, SURE):
        return
    if score is None:
        for at, score in _scan(queue, part, square):
            if not box or holds(box, at):
                further = Lead(part, at, score, expires, box)
                queue.add(queue.worth, -math.inf if box else -score, inspect, further)
    elif not observer.known_at(part, square):
        seen = _look_at_a_body(queue, lead) if part == "body" else _look_at_a_head(queue, lead)
        if seen and box and not (seen.logit > 0 and seen.fits(box)):
            seen = None
        if seen and seen.score is not None and seen.evidence(seen.score, queue.p) > _NOTHING:
            _complete(queue, observer.add(seen))
            if box:  # once its other leads have had their turn
                queue.add(queue.worth, math.inf, _vouch, box, 1.0)
    if not seen and observer.refusals > refusals:
        queue.waiting.append(lead)


def _scan(queue: Queue, part: Part, square: Square) -> list[Detection]:
    if part == "head":
        return queue.observer.scan_for_heads(square) or []
    cells = queue.observer.scan_for_bodies(square)
    return [(x.square, x.score) for x in cells.people(_FAINT_BODY)] if cells else []


def _look_at_a_body(queue: Queue, lead: Lead) -> Observation | None:
    """The sweep saw it off centre and at any size, so the detector looks again first."""
    essential = queue.observer.essential
    if not (cells := queue.observer.scan_for_bodies(lead.square)):
        return None
    found = filter(None, [cells.in_box(lead.box)]) if lead.box else cells.people(_FAINT_BODY)
    body = max(found, key=lambda x: iou(x.box, x.box_at(*lead.square)), default=None)
    if (
        not body
        or body.square.iou(lead.square) < 0.3
        or queue.observer.known_at("body", body.square)
    ):
        return None
    if body.square.side < queue.smallest_body and not lead.box:
        return None
    queue.observer.essential = essential  # the one step is no use without the other
    return queue.observer.read(body)


def _look_at_a_head(queue: Queue, lead: Lead) -> Observation | None:
    """A doubtful one gets the detector's second look, since the sweep saw it off centre."""
    observer, score = queue.observer, lead.score
    assert score is not None
    # A photo has one chance at a head that stands in front of another's body.
    if not lead.box and queue.centred != IN_A_PHOTO and observer.is_on_a_plain_body(lead.square):
        return None
    if not (seen := observer.head(lead.square, queue.centred)):
        return None
    if not lead.box and _NOTHING < seen.evidence(score, queue.p) < queue.p.confirm:
        found = observer.scan_for_heads(seen.head_square) or ()
        score = max([score, *(x for at, x in found if observer.is_at(seen, "head", at))])
    return seen._replace(score=score)


def _complete(queue: Queue, seen: Observation) -> None:
    """With the other part."""
    if seen.body and not seen.head and seen.logit > 0:
        queue.add(Worth.PARTS, 0.0, _read_the_head, seen.body)
    elif seen.head and not seen.body and seen.logit > 0:
        queue.observer.body_under(seen.head)


def _read_the_head(queue: Queue, body: Body) -> None:
    if body.reading and any(x.body is body and not x.head for x in queue.observer.observations):
        queue.observer.head_on(body, queue.centred, None, head_prior(body.reading.yaws))


def lock(queue: Queue, box: Box) -> None:
    """The pilot's word counts, whatever the budget: whatever is in the box is taken."""
    observer, square, seen = queue.observer, Square.around(box), None
    budget, observer.scheduler.budget = observer.scheduler.budget, math.inf
    cells = observer.scan_for_bodies(square) if "body" in observer.networks.detectors else None
    if body := cells and cells.in_box(box):
        if body.square.iou(square) < 0.4:  # the networks hardly know it, so the box says where
            body = body._replace(square=square, box=box)
        seen = observer.read(body)
    if not seen or seen.logit < 1:  # it may be a close-up
        own, before = Queue(observer, queue.time, queue.p), observer.observations
        for lead in leads.in_a_box(box, math.inf):
            if lead.part == "head":
                propose(own, Worth.LEADS, lead)
        own.run()
        best = _best_in(queue, box, 0.0)
        if best and (best.body or not seen or _BUST * best.head_square.side > square.side):
            seen = best
        elif seen:
            observer.observations = before
        elif (seen := observer.head(square, 0.0)) and seen.head:
            seen = seen._replace(head=seen.head._replace(square=square))
    assert seen
    observer.scheduler.budget = budget
    _complete(queue, observer.add(seen._replace(score=VOUCHED)))


def _best_in(queue: Queue, box: Box, least: float) -> Observation | None:
    inside = (x for x in queue.observer.observations if x.is_read and x.logit > least)
    return max((x for x in inside if x.fits(box)), key=lambda x: x.logit, default=None)


def _vouch(queue: Queue, box: Box, least: float) -> bool:
    """Give the user's word to whoever was read best in their box, if by at least this logit."""
    best = _best_in(queue, box, least)
    return bool(best and queue.observer.add(best._replace(score=VOUCHED)))
