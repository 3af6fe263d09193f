"""The one policy that the tracker and the classifier both spend their budgets by."""

import logging
from collections.abc import Mapping, Sequence

from cbof.runtime.scheduling.costs import Clock
from cbof.runtime.scheduling.ladder import Variant
from cbof.runtime.scheduling.planner import Planner, Subject
from cbof.runtime.scheduling.timekeeper import Timekeeper

_log = logging.getLogger("cbof")

_SHORT_FRAMES_BEFORE_WARNING = 5


class Scheduler(Timekeeper):
    """A frame is `begin`, `plan`, steps that each ask `fits` and are then `count`ed, and `finish`.

    The plan comes from predicted costs, but each step starts only if the clock agrees, so a
    device that slows down is answered within the same frame.
    """

    def __init__(self, costs: Mapping[Variant, float], clock: Clock) -> None:
        super().__init__(clock, overhead=min(costs.values()) / 4)
        self.costs, self._planner = costs, Planner(costs)
        self._short_frames, self._warned = 0, False

    @property
    def short(self) -> bool:
        """Even the cheapest plan does not fit."""
        return self._short_frames > 0

    def cost(self, variant: Variant) -> float:
        """With the bookkeeping that follows it."""
        return self.costs[variant] + self.overhead

    def check_budget(self, cheapest_plan: float, purpose: str = "") -> None:
        """Say, once, that the budget is too small for it."""
        needed = self.budget_for(cheapest_plan)
        self._short_frames = self._short_frames + 1 if needed > self.budget else 0
        if self._short_frames >= _SHORT_FRAMES_BEFORE_WARNING and not self._warned:
            self._warned = True
            _log.warning(
                "A budget of %.3g ms is too small%s; the smallest that would do is %.2f ms",
                self.budget * 1000,
                purpose,
                needed * 1000,
            )

    def plan(
        self, subjects: Sequence[Subject], search: float = 0.0, headroom: float = 1.0
    ) -> list[Variant]:
        time, held_back = self.plannable(len(subjects))
        return self._planner.choose(subjects, time / headroom, search, held_back / headroom)

    def affordable(self, rungs: Sequence[Variant], planned: Variant, others: float = 0) -> Variant:
        """The planned rung or, if the frame is running behind, a cheaper one."""
        for variant in rungs[rungs.index(planned) : 0 : -1]:
            if self.fits(self.cost(variant) + others):
                return variant
        return rungs[0]

    def fell_behind(self) -> None:
        self._planner.fell_behind()

    def finish(self) -> float:
        """Note that the frame's result is ready, and return the time."""
        return self.learn(could_fit=not self.short)
