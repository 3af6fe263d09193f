"""A frame goes one way: predict, propose jobs, run them, associate, update, report."""

import math
from collections.abc import Sequence

from cbof.runtime.geometry.boxes import Box, iou
from cbof.runtime.geometry.camera import Lens
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.images import Image
from cbof.runtime.inference.coverage import HEADS_IN_A_BODY
from cbof.runtime.limits import MAX_FACES
from cbof.runtime.scheduling.scheduler import Scheduler
from cbof.runtime.tracking.camera_motion import STILL, CameraMotion, Warp
from cbof.runtime.tracking.jobs import finding, following, leads
from cbof.runtime.tracking.jobs.leads import Lead
from cbof.runtime.tracking.jobs.observer import Observer
from cbof.runtime.tracking.jobs.queue import Queue, Worth
from cbof.runtime.tracking.networks import Networks
from cbof.runtime.tracking.parameters import DEFAULTS, Parameters
from cbof.runtime.tracking.search.pyramid import Search
from cbof.runtime.tracking.tracks.population import Population
from cbof.runtime.tracking.tracks.track import State, Track

_STARVED_SECONDS = 0.1  # without a turn, after which a kind of job goes before the bystanders
_NEVER_STARVED = Worth.DOUBTS, Worth.LEADS, Worth.SEARCH
_SEARCH_SHARE = 0.3  # of the budget, which bystanders' dearer rungs leave to it
_CAMERAS_SHARE = 0.1  # of the budget, at most
_EFFORT_IN_A_CLOSE_UP, _EFFORT_WHEN_LOCKED = 0.65, 0.15  # of the search, while they are in sight
_CLOSE_UP = 0.09  # a head's share of the frame's width
_LEAST_OF_MIN_SIZE = 0.7  # a crouched body is fewer heads tall
_BOX_SECONDS = 5.0  # that the user's box waits for its look
_MOST_LEADS = 5 * MAX_FACES


class Pipeline:
    """The people of one stream."""

    def __init__(
        self,
        networks: Networks,
        scheduler: Scheduler,
        max_faces: int,
        min_size: float | None,
        p: Parameters = DEFAULTS,
    ) -> None:
        self._networks, self._scheduler, self._min_size, self._p = networks, scheduler, min_size, p
        self.people, self._camera = Population(max_faces, p), CameraMotion()
        self.search = Search((0, 0), {}, None)
        self._leads: list[Lead] = []
        self._time, self._served_at = 0.0, dict.fromkeys(_NEVER_STARVED, 0.0)

    def process(
        self,
        image: Image,
        seconds: float,
        boxes: Sequence[Box] | None = None,
        attitude: Quaternion | None = None,
        lens: Lens | None = None,
    ) -> list[Track]:
        """Those seen in a frame that came `seconds` after the last. The scheduler has begun it."""
        networks, scheduler, people = self._networks, self._scheduler, self.people
        size = image.shape[1], image.shape[0]
        # Someone this near stays in their crop however the camera turns.
        sides = [x.head_motion.side if x.id else 0.0 for x in people.tracks]
        close_up = min(sides, default=0.0) > _CLOSE_UP * size[0]
        # The subject's tile reaches past most turns too, so this is the first thing to go.
        dear = scheduler.pace * networks.camera_cost > _CAMERAS_SHARE * scheduler.budget
        subject = people.subject.locked and people.subject.track
        spared = dear and subject and subject.body and not any(x.box for x in self._leads)
        warp = self._camera.update(image, attitude, lens, look=not (spared or close_up))
        scheduler.done(networks.camera_cost * self._camera.effort)
        self._predict(seconds, warp, size, close_up)
        if scheduler.budget < math.inf:
            scheduler.check_budget(networks.cheapest_plan(len(people.shown)), len(people.shown))

        observer = Observer(networks, scheduler, image)
        queue = Queue(observer, self._time, self._p, boxes is None)
        queue.smallest_body = _LEAST_OF_MIN_SIZE * HEADS_IN_A_BODY * (self._min_size or 0)
        self._propose(queue, boxes, min(size))
        queue.run(_SEARCH_SHARE * scheduler.budget / scheduler.pace if boxes is None else 0.0)
        self._leads = queue.waiting[:_MOST_LEADS]
        for worth in set(_NEVER_STARVED) - (queue.refused - queue.served):
            self._served_at[worth] = self._time

        everywhere = boxes is not None or self.search.has_swept
        searched = not self._leads and (everywhere or isinstance(people.subject.rule, tuple))
        people.update(observer.observations, queue.sought, self._time, size, searched)
        return [x for x in people.shown if x.seen_at == self._time and x.state is State.CONFIRMED]

    def _predict(self, seconds: float, warp: Warp, size: tuple[int, int], close_up: bool) -> None:
        self._time += seconds
        self.people.predict(seconds, warp, self._time, size)
        self._leads = [x for x in self._leads if x.expires >= self._time]
        if warp != STILL:
            self._leads = [lead.warped(warp) for lead in self._leads]
        if size != self.search.size:
            coverages = {part: x.coverage for part, x in self._networks.detectors.items()}
            self.search = Search(size, coverages, self._min_size)
        subject = self.people.subject
        effort = (
            _EFFORT_WHEN_LOCKED if subject.locked else _EFFORT_IN_A_CLOSE_UP if close_up else 1.0
        )
        in_sight = subject.track and subject.track.state is State.CONFIRMED
        self.search.advance(seconds, effort if in_sight else 1.0)

    def _propose(self, queue: Queue, boxes: Sequence[Box] | None, shorter_side: int) -> None:
        people, time, subject = self.people, self._time, self.people.subject
        shown = {*people.shown, subject.track, subject.challenger}
        rule, for_leads = subject.rule, Worth.LEADS
        longest = min(self._served_at, key=self._served_at.__getitem__)
        if time - self._served_at[longest] > _STARVED_SECONDS and self._scheduler.budget < math.inf:
            queue.starved = longest
        if isinstance(rule, tuple) and len(rule) == 4:
            queue.add(Worth.SUBJECT, 0.0, finding.lock, rule)
        elif isinstance(rule, tuple):
            for_leads = Worth.STARVED
            self._leads = self._leads or list(leads.around_a_point(rule, shorter_side, time + 1))
        for track in people.tracks:
            # Unless it is locked, a subject who has gone must not starve the search for the next.
            missed = track.state is State.LOST and time - track.seen_at > self._p.check_seconds
            if track is subject.track and (subject.locked or not missed):
                queue.add(Worth.SUBJECT, 0.0, following.follow, track, subject.locked)
            elif track in shown or track.state is State.TENTATIVE:
                worth = Worth.OTHERS if track.state is State.CONFIRMED else Worth.DOUBTS
                queue.add(worth, track.sought_at, following.follow, track)
        waiting = {lead.box for lead in self._leads if lead.box}
        for box in boxes or ():
            if not any(iou(box, other) > 0.5 for other in waiting):
                self._leads += leads.in_a_box(box, time + _BOX_SECONDS)
        for lead in self._leads:
            finding.propose(queue, for_leads, lead)
        if boxes is None:
            queue.add(Worth.SEARCH, 1.0, finding.search, self.search)
