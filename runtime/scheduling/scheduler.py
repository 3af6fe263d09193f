"""The one policy that the tracker and the classifier both spend their budgets by.

Every step was timed at the start. The scheduler learns two numbers on top of that: the pace,
which is how many times slower the device now runs, and the reserve, which is time held back for
interruptions. It plans each frame with the time that those leave, and then lets each step start
only if the clock agrees. It steps down at once, and climbs only after a calm spell.
"""

import logging
import math
from collections.abc import Mapping, Sequence

from cbof.runtime.platform.contention import seconds_kept_waiting
from cbof.runtime.scheduling.costs import Clock
from cbof.runtime.scheduling.ladder import Variant
from cbof.runtime.scheduling.planner import Choice, share_out

_log = logging.getLogger("cbof")

_USABLE = 0.95  # of the budget; the rest is for noise
_SEARCH_FLOOR = 0.6  # of its full rate, which it keeps until only the subject has a choice left
_SHORT_FRAMES_BEFORE_WARNING = 5
# The pace.
_SLOWER = 1.25  # two frames running this much over it are a slower device
_WORST_SLOWDOWN = 3.3  # from one frame to the next; anything more was an interruption
_GAIN, _GAIN_WHEN_CLEARLY_QUICKER = 0.04, 0.12
# Climbing.
_CALM_SECONDS, _CLIMBING_MARGIN = 0.8, 0.06  # the margin is a share of the time
_REPEATED_SECONDS = 3.0  # falling behind twice within this is the plan's fault
# The reserve, in shares of the budget. Each release risks a late frame, so it is slow.
_FIRST_STEP, _REPEATED_STEP, _RELEASE, _MOST_RESERVE = 0.05, 0.4, 0.004, 0.6
_LATE_AGAIN_WITHIN, _HELD_FOR = 300, 200  # frames
_KEPT_WAITING, _RIVAL_GONE_SECONDS = 0.0003, 0.8  # in a frame; and with no such frame


class Scheduler:
    """A frame is `begin`, `plan`, steps that each ask `fits` and are then `count`ed, and `finish`.

    Costs are in seconds at the speed that the device had when they were timed.
    """

    def __init__(
        self, costs: Mapping[Variant, float], clock: Clock, waited: Clock = seconds_kept_waiting
    ) -> None:
        self.costs, self.clock, self._waited = costs, clock, waited
        self.overhead = min(costs.values()) / 4  # a subject's bookkeeping, after the last step
        self._pace = self._last_slowdown = 1.0
        self._spread, self._reserve = 0.05, 0.0
        self._frames_on_time, self._hold = _LATE_AGAIN_WITHIN, 0
        self._short_frames, self._warned = 0, False
        self._waited_so_far, self._has_a_rival = 0.0, False
        self._time = 0.0  # the stream's, as are the next four
        self._slowed_at = self._behind_at = self._stepped_down_at = self._waited_at = -math.inf

    def begin(self, started: float, budget: float, period: float) -> None:
        self._started, self.budget = started, budget
        self._time += period
        self._spent = self.predicted = 0.0
        self._interrupted: tuple[float, float] | None = None  # one step's seconds, and its cost
        self.subjects = 0

    @property
    def short(self) -> bool:
        """Even the cheapest plan does not fit."""
        return self._short_frames > 0

    def cost(self, variant: Variant) -> float:
        """With the bookkeeping that follows it."""
        return self.costs[variant] + self.overhead

    def budget_for(self, cost: float) -> float:
        return (cost + self.overhead) * self._cautious_pace() / _USABLE

    def check_budget(self, cheapest_plan: float, heads: int | None = None) -> None:
        """Say, once, that the budget is too small for it."""
        needed = self.budget_for(cheapest_plan)
        self._short_frames = self._short_frames + 1 if needed > self.budget else 0
        if self._short_frames >= _SHORT_FRAMES_BEFORE_WARNING and not self._warned:
            self._warned = True
            purpose = f" for {heads} head(s) and a search, so the subject comes first"
            _log.warning(
                "A budget of %.3g ms is too small%s; the smallest that would do is %.2f ms",
                self.budget * 1000,
                "" if heads is None else purpose,
                needed * 1000,
            )

    def plan(
        self, choices: Sequence[Choice], search: float = 0.0, least_search: float = 0.0
    ) -> list[Variant]:
        """A rung for each, the subject first, given the search's full and least cost.

        The reserve comes mostly out of the search: a tile can wait a frame, and a head cannot.
        """
        best, costs = [x.rungs[-1] for x in choices], self.costs
        if self.budget == math.inf:
            return best
        bookkeeping = (len(choices) + 1) * self.overhead
        time = self.budget * _USABLE / self._pace - self.predicted - bookkeeping
        held, floor = self._reserve / self._pace, max(_SEARCH_FLOOR * search, least_search)
        if 2 * (sum(costs[x] for x in best) + search) <= time - held:
            return best
        # Planned as warily as `fits` will judge it, or frames would keep falling behind.
        wary = time * (1 - self._pace / self._cautious_pace(recent=False))
        for_the_first = time - wary - max(least_search, held)
        for_all = min(time - max(floor, floor / 3 + held), for_the_first)
        calm = self._time - self._stepped_down_at >= _CALM_SECONDS
        margin = _CLIMBING_MARGIN * time if calm else math.inf
        chosen = share_out(choices, costs, for_the_first, for_all, margin)
        for variant, (rungs, current) in zip(chosen, choices, strict=True):
            if costs[variant] < costs[current] and current in rungs:
                self._stepped_down_at = self._time
        return chosen

    def affordable(self, rungs: Sequence[Variant], planned: Variant, others: float = 0) -> Variant:
        """The planned rung or, if the frame is running behind, a cheaper one."""
        for variant in rungs[rungs.index(planned) : 0 : -1]:
            if self.fits(self.cost(variant) + others):
                return variant
        return rungs[0]

    def fell_behind(self) -> None:
        """A frame could not afford its plan. Once is an interruption, and changes nothing."""
        if self._time - self._behind_at < _REPEATED_SECONDS:
            self._stepped_down_at = self._time
        self._behind_at = self._time

    def fits(self, cost: float, essential: bool = False) -> bool:
        """Whether this much more work, and the bookkeeping after it, would end in time.

        Only the steps of the cheapest plan are `essential`, and may draw on the reserve.
        """
        if self.budget == math.inf:
            return True
        pace = self._cautious_pace()
        if self.predicted:
            pace = max(pace, 1.1 * min(self._slowdown(), _WORST_SLOWDOWN * self._pace))
        end = self.clock() + (cost + (self.subjects + 1) * self.overhead) * pace
        return end - self._started <= self.budget * _USABLE - (0.0 if essential else self._reserve)

    def count(self, start: float, cost: float) -> None:
        """Note a step that began at `start` and has just ended."""
        self._worked_until = self.clock()
        spent = self._worked_until - start
        if not self._interrupted and spent > _WORST_SLOWDOWN * self._pace * cost:
            self._interrupted = spent, cost
        self._spent += spent
        self.predicted += cost

    def finish(self) -> float:
        """Learn from the frame, whose result is now ready, and return the time."""
        now = self.clock()
        if self.predicted:
            overhead = (now - self._worked_until) / (self.subjects + 1) / self._pace
            self.overhead += 0.1 * (min(overhead, 3 * self.overhead) - self.overhead)
            self._learn_pace(self._slowdown())
        if not self.short and self.budget < math.inf:
            self._learn_reserve(now - self._started)
        return now

    def _cautious_pace(self, recent: bool = True) -> float:
        last = min(self._last_slowdown, _WORST_SLOWDOWN * self._pace) if recent else 0.0
        return max(self._pace, last) * (1.1 + 3 * self._spread)

    def _slowdown(self) -> float:
        """This frame's. A slower device stretches every step, and an interruption only one."""
        spent, cost = self._interrupted or (0.0, 0.0)
        if cost == self.predicted:
            return self._spent / self.predicted
        return (self._spent - spent) / (self.predicted - cost)

    def _learn_pace(self, slowdown: float) -> None:
        (quicker, slower), self._last_slowdown = sorted((slowdown, self._last_slowdown)), slowdown
        if quicker > _SLOWER * self._pace:
            self._pace, self._slowed_at = min(quicker, _WORST_SLOWDOWN * self._pace), self._time
            return
        surprise = min(max(slowdown / self._pace - 1, -0.5), 0.5)
        self._spread += _GAIN * (max(surprise, 0.0) - self._spread)
        if surprise > 0 or self._time - self._slowed_at > _CALM_SECONDS:
            gain = _GAIN_WHEN_CLEARLY_QUICKER if slower * _SLOWER**0.5 < self._pace else _GAIN
            self._pace *= 1 + gain * surprise

    def _learn_reserve(self, latency: float) -> None:
        """Late frames build it up. It goes at once when the process that caused them has gone."""
        budget, waited = self.budget, self._waited()
        if waited - self._waited_so_far > _KEPT_WAITING:
            self._waited_at = self._time
        self._waited_so_far = waited
        if latency > budget:
            repeated = self._frames_on_time < _LATE_AGAIN_WITHIN
            step = (_REPEATED_STEP if repeated else _FIRST_STEP) * (budget - self._reserve)
            self._reserve += min(step, 2 * (latency - budget) + _FIRST_STEP * budget)
            self._frames_on_time, self._hold = 0, _HELD_FOR if repeated else 0
            self._has_a_rival |= self._waited_at == self._time
        elif self._has_a_rival and self._time - self._waited_at > _RIVAL_GONE_SECONDS:
            self._reserve, self._has_a_rival = 0.0, False
        else:
            self._frames_on_time += 1
            if self._frames_on_time > self._hold:
                self._reserve -= _RELEASE * budget
        # Interruptions that no reserve can cover must not starve the search.
        self._reserve = min(max(self._reserve, 0.0), _MOST_RESERVE * budget)
