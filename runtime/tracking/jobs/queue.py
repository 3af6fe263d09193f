"""A frame's work: one queue of jobs, the worthiest first, until the time runs out."""

import heapq
from collections.abc import Callable
from enum import IntEnum, auto
from itertools import count
from typing import Any

from cbof.runtime.tracking.jobs.leads import Lead
from cbof.runtime.tracking.jobs.observer import FINDING, Observer
from cbof.runtime.tracking.parameters import Parameters
from cbof.runtime.tracking.tracks.track import Track


class Worth(IntEnum):
    SUBJECT = auto()
    STARVED = auto()  # the pilot's point, and a kind of job that has had no time for a while
    OTHERS = auto()
    DOUBTS = auto()  # tentative and lost tracks, and the detector's checks
    LEADS = auto()
    PARTS = auto()  # other people's heads where their bodies carry them, and the reverse
    SEARCH = auto()


class Queue:
    """A job is a function of the queue and its own arguments. It may add more jobs."""

    def __init__(
        self,
        observer: Observer,
        time: float,
        p: Parameters,
        searching: bool = True,
        centred: float = FINDING,
    ) -> None:
        """Unless it is `searching`, only the user's leads bring new people."""
        self.observer, self.time, self.p = observer, time, p
        self.searching, self.centred, self.worth = searching, centred, Worth.SUBJECT
        self.smallest_body = 0.0  # pixels, of a newcomer
        self.sought: dict[Track, bool] = {}  # and whether by the detector too
        self.waiting: list[Lead] = []  # there was no time for these
        self.starved: Worth | None = None  # its jobs go before the bystanders, until one has run
        self.served, self.refused = set[Worth](), set[Worth]()
        self._jobs: list[
            tuple[Worth, float, int, Worth, Callable[..., object], tuple[Any, ...]]
        ] = []
        self._numbers, self._others = count(), 0

    def add(self, worth: Worth, order: float, job: Callable[..., object], *arguments: Any) -> None:
        self._others += worth is Worth.OTHERS
        rank = Worth.STARVED if worth is self.starved and worth not in self.served else worth
        heapq.heappush(self._jobs, (rank, order, next(self._numbers), worth, job, arguments))

    def run(self, for_the_search: float = 0.0) -> None:
        observer, scheduler = self.observer, self.observer.scheduler
        observer.essential = True  # the worthiest step runs even if it will be late
        a_tile_fits = (
            scheduler.budget_for(observer.networks.cheapest_plan(1), 1) <= scheduler.budget
        )
        for_a_tile = observer.networks.least_tile * a_tile_fits
        while self._jobs:
            rank, order, _, worth, job, arguments = heapq.heappop(self._jobs)
            if rank is not worth and worth in self.served:
                self.add(worth, order, job, *arguments)
                continue
            if self.worth is Worth.SUBJECT and worth is not Worth.SUBJECT:
                scheduler.subject_done()
            self.worth, self._others = worth, self._others - (worth is Worth.OTHERS)
            self._share(for_a_tile if worth is Worth.SUBJECT else for_the_search)
            spent, refusals = scheduler.spent, observer.refusals
            if worth is not Worth.PARTS or scheduler.left() >= observer.keep:
                job(self, *arguments)
            if scheduler.spent > spent:
                self.served.add(worth)
            elif observer.refusals > refusals:
                self.refused.add(worth)

    def _share(self, for_the_search: float) -> None:
        """Dearer rungs leave time for everyone's cheapest, and for a search that is yet to come."""
        observer, others = self.observer, self.worth is Worth.OTHERS
        if self.worth is Worth.SEARCH or (others and self.starved in self.served):
            for_the_search = 0.0
        least = observer.networks.least_look + observer.scheduler.closing
        observer.keep = self._others * least + for_the_search
        observer.sharers = self._others + 1 if others else 1
