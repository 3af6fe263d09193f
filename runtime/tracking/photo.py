"""Everyone in a picture that stands alone."""

import math
from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter

from cbof.runtime.geometry.boxes import Box
from cbof.runtime.images import Image
from cbof.runtime.scheduling.scheduler import Scheduler
from cbof.runtime.tracking.camera_motion import STILL
from cbof.runtime.tracking.jobs import finding, leads
from cbof.runtime.tracking.jobs.leads import Lead
from cbof.runtime.tracking.jobs.observer import IN_A_PHOTO, Observer
from cbof.runtime.tracking.jobs.queue import Queue, Worth
from cbof.runtime.tracking.networks import Networks
from cbof.runtime.tracking.parameters import Parameters
from cbof.runtime.tracking.search.pyramid import whole_sweep
from cbof.runtime.tracking.tracks.population import Population
from cbof.runtime.tracking.tracks.subject import Rule

_LEAST_SCORE = -1.1  # a detector's logit; lower than in a stream, which gives more chances


def people_in(
    image: Image,
    networks: Networks,
    boxes: Sequence[Box] | None,
    rule: Rule | None,
    max_faces: int,
    min_size: float | None,
    p: Parameters,
) -> tuple[Population, float | None]:
    """And the smallest head that was searched for."""
    scheduler, (height, width) = Scheduler(perf_counter), image.shape[:2]
    scheduler.begin(0.0, math.inf, 0.0)
    observer = Observer(networks, scheduler, image)
    p = replace(p, confirm=p.in_a_photo)
    queue, people = Queue(observer, 0.0, p, centred=IN_A_PHOTO), Population(max_faces, p)
    if rule:
        people.subject.request(rule)
        people.predict(0.0, STILL, 0.0, (width, height))
    if isinstance(rule, tuple) and len(rule) == 4:
        finding.lock(queue, rule)
    for box in boxes or ():
        for lead in leads.in_a_box(box, 1.0):
            finding.propose(queue, Worth.LEADS, lead)
    for part, detector in networks.detectors.items() if boxes is None else ():
        # It has one chance, so its pyramid has twice the levels.
        coverage = replace(
            detector.coverage, level_ratio=max(detector.coverage.level_ratio**0.5, 1.1)
        )
        for tile in whole_sweep(width, height, coverage, min_size, detector.takes_any_shape):
            for square, score in observer.detect(part, tile, _LEAST_SCORE):
                # A head is more exact than where its body points, so heads go first.
                finding.propose(
                    queue,
                    Worth.DOUBTS if part == "head" else Worth.LEADS,
                    Lead(part, square, score, 1.0),
                )
    queue.run()
    people.update(observer.observations, {}, 0.0, (width, height), searched=True)
    finest = min(x.coverage.smallest_head for x in networks.detectors.values())
    return people, max(finest, min_size or 0) if boxes is None else None
