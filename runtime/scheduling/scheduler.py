"""The one policy that the tracker and the classifier both spend their budgets by.

Every step was timed at the start, and so was the extra that a network's first step in a frame
takes while its weights are out of the caches. On top of that the scheduler learns the pace, which
is how many times slower the device now runs, and a reserve of time for interruptions. It plans
each frame with the time that those leave, and then lets each step start only if the clock agrees.
It steps down at once, and climbs only after a calm spell.
"""

import logging
import math
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence

from cbof.runtime.platform.contention import seconds_free
from cbof.runtime.scheduling.costs import Clock
from cbof.runtime.scheduling.ladder import Variant
from cbof.runtime.scheduling.planner import Choice, share_out

_log = logging.getLogger("cbof")

_USABLE = 0.9  # of the budget; the rest is for noise
_SEARCH_FLOOR = 0.6  # of its full rate, which it keeps until only the subject has a choice left
_SHORT_FRAMES_BEFORE_WARNING = 5
# The pace.
_SLOWER = 1.25  # two frames running this much over it are a slower device
_WORST_SLOWDOWN = 3.3  # from one frame to the next; anything more was an interruption
_TELLING = 0.2  # a frame's own pace says nothing of work that is over five times what it has done
_GAIN, _GAIN_WHEN_CLEARLY_QUICKER = 0.04, 0.12
# Cold starts. Past this many times the cheapest variant, one was an interruption.
_COLDEST, _COLD_FRAMES, _COLD_KEPT = 10, 40, 0.998
# Climbing.
_CALM_SECONDS, _CLIMBING_MARGIN = 0.8, 0.06  # the margin is a share of the time
_REPEATED_SECONDS = 3.0  # falling behind twice within this is the plan's fault
# The reserve, in shares of the budget. Each release risks a late frame, so it is slow.
_STEP, _RIVAL_STEP, _RELEASE = 0.05, 0.5, 0.002
_MOST_RESERVE = 0.6  # more would starve the search
_LATE_AGAIN_WITHIN, _HELD_FOR = 180, 200  # frames
_RIVAL_EVERY, _FREE_OF_RIVALS = 0.4, 0.8  # seconds between checks, and a share of one core


class Scheduler:
    """A frame is `begin`, `plan`, steps that each ask `fits` and are then `count`ed, and `finish`.

    Costs are in seconds at the speed that the device had when they were timed.
    """

    def __init__(
        self,
        costs: Mapping[Variant, float],
        clock: Clock,
        cold: Mapping[str, float] | None = None,
        free: Clock = seconds_free,
    ) -> None:
        self.costs, self.clock, self._free = costs, clock, free
        # By network: the extra for its first step, usually, at worst, and in the last frames.
        self._usual_cold, self.cold = (defaultdict(float, cold or {}) for _ in range(2))
        self._recent_cold = defaultdict[str, deque[float]](lambda: deque(maxlen=_COLD_FRAMES))
        self.overhead = min(costs.values()) / 4  # a subject's bookkeeping, after the last step
        self._coldest = _COLDEST * min(costs.values())
        self._pace = self._last_slowdown = 1.0
        self._spread, self._reserve = 0.05, 0.0
        self._frames_on_time, self._hold = _LATE_AGAIN_WITHIN, 0
        self._short_frames, self._warned = 0, False
        self._checked, self._has_a_rival = (clock(), free()), False
        self._time = 0.0  # the stream's, as are the next three
        self._slowed_at = self._behind_at = self._stepped_down_at = -math.inf

    def begin(self, started: float, budget: float, period: float) -> None:
        self._started, self.budget = started, budget
        self._time += period
        self._spent = self.predicted = 0.0
        self._interrupted: tuple[float, float] | None = None  # one step's seconds, and its cost
        self._first_steps: dict[str, tuple[float, float]] = {}  # the same, by network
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
        self,
        choices: Sequence[Choice],
        search: float = 0.0,
        least_search: float = 0.0,
        saving: float = 0.0,
    ) -> list[Variant]:
        """A rung for each, the subject first, given the search's full and least cost, and what
        batches will save.

        The reserve comes mostly out of the search: a tile can wait a frame, and a head cannot.
        """
        best, costs = [x.rungs[-1] for x in choices], self.costs
        if self.budget == math.inf:
            return best
        bookkeeping = (len(choices) + 1) * self.overhead - saving
        bookkeeping += sum(self.cold[model] for model in {x.current.model for x in choices})
        time = self.budget * _USABLE / self._pace - self.predicted - bookkeeping
        held, floor = self._reserve / self._pace, max(_SEARCH_FLOOR * search, least_search)
        if 2 * (sum(costs[x] for x in best) + search) <= time - held:
            return best
        # Planned as warily as `fits` will judge it, or frames would keep falling behind.
        wary = time * (1 - self._pace / self._cautious_pace(recent=False))
        for_the_first = time - wary - max(least_search, held * self._has_a_rival)
        for_all = min(time - max(floor, floor / 3 + held), time - wary - held, for_the_first)
        calm = self._time - self._stepped_down_at >= _CALM_SECONDS
        margin = _CLIMBING_MARGIN * time if calm else math.inf
        chosen = share_out(choices, costs, for_the_first, for_all, margin)
        for variant, (rungs, current) in zip(chosen, choices, strict=True):
            if costs[variant] < costs[current] and current in rungs:
                self._stepped_down_at = self._time
        return chosen

    def affordable(
        self, rungs: Sequence[Variant], planned: Variant, others: float = 0, essential: bool = False
    ) -> Variant:
        """The planned rung or, if the frame is running behind, a cheaper one."""
        for variant in rungs[rungs.index(planned) : 0 : -1]:
            if self.fits(self.cost(variant) + others, essential, variant.model):
                return variant
        return rungs[0]

    def fell_behind(self) -> None:
        """A frame could not afford its plan. Once is an interruption, and changes nothing."""
        if self._time - self._behind_at < _REPEATED_SECONDS:
            self._stepped_down_at = self._time
        self._behind_at = self._time

    def fits(self, cost: float, essential: bool = False, network: str = "") -> bool:
        """Whether this much more work, and the bookkeeping after it, would end in time.

        Only the steps of the cheapest plan are `essential`, and may draw on the reserve.
        """
        if self.budget == math.inf:
            return True
        pace = self._cautious_pace()
        if self.predicted > _TELLING * cost:
            pace = max(pace, 1.1 * min(self._slowdown(), _WORST_SLOWDOWN * self._pace))
        cost += self._still_cold(network) + (self.subjects + 1) * self.overhead
        end = self.clock() + cost * pace
        return end - self._started <= self.budget * _USABLE - (0.0 if essential else self._reserve)

    def count(self, start: float, cost: float, network: str) -> None:
        """Note a step that began at `start` and has just ended."""
        self._worked_until = self.clock()
        spent = self._worked_until - start
        if network not in self._first_steps:
            self._first_steps[network], cost = (spent, cost), cost + self._usual_cold[network]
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
            self._learn_pace(slowdown := self._slowdown())
            self._learn_cold(max(slowdown, 1e-3))
        if self.budget < math.inf:
            self._watch_for_a_rival(now)
            self._learn_reserve(0.0 if self.short else now - self._started - self.budget)
        return now

    def _still_cold(self, network: str) -> float:
        return 0.0 if network in self._first_steps else self.cold.get(network, 0.0)

    def _cautious_pace(self, recent: bool = True) -> float:
        last = min(self._last_slowdown, _WORST_SLOWDOWN * self._pace) if recent else 0.0
        return max(self._pace, last) * (1.1 + 3 * self._spread)

    def _slowdown(self) -> float:
        """This frame's. A slower device stretches every step, and an interruption only one."""
        spent, cost = self._interrupted or (0.0, 0.0)
        if cost == self.predicted:
            return self._spent / self.predicted
        return (self._spent - spent) / (self.predicted - cost)

    def _learn_cold(self, slowdown: float) -> None:
        for network in self.cold.keys() - self._first_steps.keys():
            self.cold[network] *= _COLD_KEPT  # or a network thought too dear would never run again
        for network, (spent, cost) in self._first_steps.items():
            recent, extra = self._recent_cold[network], max(spent / slowdown - cost, 0.0)
            if extra < self._coldest:
                recent.append(extra)
            if len(recent) > 2:
                ranked = sorted(recent)
                self._usual_cold[network], self.cold[network] = ranked[len(ranked) // 2], ranked[-2]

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

    def _watch_for_a_rival(self, now: float) -> None:
        """When it goes, so does the reserve that it made necessary."""
        checked_at, was_free = self._checked
        if now - checked_at >= _RIVAL_EVERY:
            self._checked = now, self._free()
            has_a_rival = self._checked[1] - was_free < _FREE_OF_RIVALS * (now - checked_at)
            if self._has_a_rival and not has_a_rival:
                self._reserve, self._frames_on_time, self._hold = 0.0, _LATE_AGAIN_WITHIN, 0
            self._has_a_rival = has_a_rival

    def _learn_reserve(self, over: float) -> None:
        """Late frames build it up. `over` is by how long this one was."""
        budget, repeated = self.budget, self._frames_on_time < _LATE_AGAIN_WITHIN
        if over > 0 and self._has_a_rival:  # shorter frames are interrupted less
            self._reserve += min(_RIVAL_STEP * (budget - self._reserve), 2 * over + _STEP * budget)
            self._frames_on_time, self._hold = 0, _HELD_FOR
        elif 0 < over < _MOST_RESERVE * budget - self._reserve:  # or no reserve would have helped
            self._reserve += _STEP * budget + repeated * min(over, 3 * _STEP * budget)
            self._frames_on_time, self._hold = 0, _HELD_FOR * repeated
        else:
            self._frames_on_time += 1
            if self._frames_on_time > self._hold:
                self._reserve -= _RELEASE * budget
        self._reserve = min(max(self._reserve, 0.0), _MOST_RESERVE * budget)
