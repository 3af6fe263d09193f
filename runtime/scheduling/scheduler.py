"""The one policy that the tracker and the classifier both spend their budgets by.

Every step has a cost, timed at the start. The scheduler learns what each network adds to it the
first time in a frame, when its weights have left the caches; how many times slower the device now
runs; and a running quantile of the time that a frame's last step and its reporting take, over what
those predict. A step starts only if the frame would end in time at that quantile.
"""

import logging
import math
from collections import deque
from collections.abc import Sequence

from cbof.runtime.scheduling.costs import Clock

_log = logging.getLogger("cbof")

_GAIN = 0.1  # of the running means
_SLOWER = 1.25  # two frames this much over the pace are a slower device, and one an interruption
# Few frames end on a step that only just fits, so far fewer are late than pass the quantile.
_QUANTILE, _QUANTILE_STEP = 0.99, 0.06
_FIRST_SPREAD, _WIDEST_SPREAD = 1.5, 2.5  # a step that takes longer was interrupted
# Against flapping, a dearer rung needs this share of the budget to spare, and four times as much
# soon after a step down. The rung that is held may take as much from what is kept for other jobs.
_SLACK, _CALM_SECONDS = 0.07, 0.8
# A cold cost that was learnt too high would keep its network from ever running to mend it.
_STALE_SECONDS, _STALE_FADE = 0.5, 0.95
_SHORT_FRAMES_BEFORE_WARNING = 5


class Scheduler:
    """A frame is `begin`, steps that each `choose` a cost and are then `done`, and `finish`.

    Costs are in seconds at the speed that the device had when they were timed.
    """

    def __init__(self, clock: Clock) -> None:
        self.clock, self.budget, self.pace = clock, math.inf, 1.0
        self.closing = 0.0  # the cost of what follows the last step, for each thing to report
        self._cold: dict[str, float] = {}  # each network's extra cost
        self._ran_at: dict[str, float] = {}
        self._usual_cold, self._has_chosen = 0.0, False
        self._last_pace, self._spread = 1.0, _FIRST_SPREAD
        self._time, self._stepped_down_at = 0.0, -math.inf  # the stream's
        self._short_frames, self._further = 0, deque([0.0], maxlen=3)

    def begin(self, started: float, budget: float, period: float) -> None:
        self._started = self._worked_until = started
        self.budget, self.spent, self.to_report = budget, 0.0, 0
        self._took, self._warm, self._last_step = 0.0, set[str](), (started, 0.0)
        self._network: str | None = None  # of the step that was chosen
        self._time, self._asked = self._time + period, list[float]()

    def left(self) -> float:
        """The cost that there is still time for."""
        seconds = self._started + self.budget - self.clock()
        return seconds / self.pace - self._spread * (self.to_report + 1) * self.closing

    def choose(
        self,
        costs: Sequence[float],
        held: float = math.inf,
        keep: float = 0.0,
        sharers: int = 1,
        essential: bool = False,
        networks: Sequence[str] = (),
    ) -> int | None:
        """The dearest of these rising costs that fits, or None if even the first does not.

        What `keep` leaves for dearer rungs is shared among `sharers`. `held` is the cost of the
        rung that this job had last time. `networks` names the one that each rung runs, where
        a frame runs several.
        """
        networks, index = networks or [""] * len(costs), len(costs) - 1
        if not self._has_chosen:  # guesses, until they are learnt
            self.closing, self._usual_cold, self._has_chosen = costs[0] / 2, costs[0], True
        self._asked.append(least := costs[0] + self._cold_cost(networks[0]))
        if self.budget < math.inf:
            left, spread = self.left(), self._spread
            if spread * least > left and not essential:
                if self._time - self._ran_at.get(networks[0], self._time) > _STALE_SECONDS:
                    cold = self._cold[networks[0]]
                    self._cold[networks[0]] = min(cold, max(cold * _STALE_FADE, costs[0]))
                return None
            calm = self._time - self._stepped_down_at >= _CALM_SECONDS
            slack = _SLACK * self.budget / self.pace
            room = slack * (1 if calm else 4)
            # What is kept for ends with a small step of another network.
            kept = keep and keep + spread * self._usual_cold + (spread - 1) * costs[0]
            while index:
                own = costs[index] + self._cold_cost(networks[index])
                shared = own + (sharers - 1) * (costs[index] - costs[0]) + kept
                if keep and networks[index] != networks[0]:  # which the others will find cold
                    shared += least - costs[0]
                needed = max(spread * own, shared - slack * (costs[index] == held))
                if needed + room * (costs[index] > held) <= left:
                    break
                index -= 1
            if costs[index] < held <= costs[-1]:
                self._stepped_down_at = self._time
        self._network = networks[index]
        return index

    def done(self, cost: float) -> None:
        """Of the step that was chosen, or of one that runs no network."""
        now, network = self.clock(), self._network
        expected = cost + (cold := self._cold_cost(network))
        ratio = (now - self._worked_until) / self.pace / (expected or math.inf)
        took = min(ratio, _WIDEST_SPREAD) * expected
        if network and network not in self._warm:
            self._warm.add(network)
            self._ran_at[network] = self._time
            self._cold[network] = cold = max(cold + _GAIN * (took - expected), 0.0)
            self._usual_cold += _GAIN * (cold - self._usual_cold)
        self._last_step = self._worked_until, expected
        self.spent, self._took = self.spent + expected, self._took + took
        self._worked_until, self._network = now, None

    def subject_done(self) -> None:
        """What they asked for past their first step, as for a head, is in the cheapest plan too."""
        self._further.append(sum(self._asked[1:]))

    def finish(self) -> float:
        """Learn from the frame, whose result is now ready, and return the time."""
        now = self.clock()
        if self.spent:
            began, expected = self._last_step
            expected += (self.to_report + 1) * self.closing
            self._learn_spread((now - began) / self.pace / expected)
            pace = self.pace * self._took / self.spent
            if (twice := min(pace, self._last_pace)) > _SLOWER * self.pace:
                self.pace = twice
            self.pace += _GAIN * (min(pace, _SLOWER * self.pace) - self.pace)
            self._last_pace = pace
            closing = (now - self._worked_until) / self.pace / (self.to_report + 1)
            self.closing += _GAIN * (min(closing, _WIDEST_SPREAD * self.closing) - self.closing)
        return now

    def budget_for(self, cost: float, to_report: int = 0) -> float:
        """For a plan that runs one network for each thing to report, and one more."""
        step = cost / (to_report + 1)
        cold = self._usual_cold or step / 2
        ending = step + cold + (to_report + 1) * self.closing
        looks = cost - step + (cold + min(self._further)) * (to_report > 0)
        return self.pace * (looks + self._spread * ending)

    def check_budget(self, cheapest_plan: float, people: int | None = None) -> None:
        """Say, once, that the budget is too small for it."""
        if self._short_frames >= _SHORT_FRAMES_BEFORE_WARNING:
            return
        needed = self.budget_for(cheapest_plan, people or 0)
        self._short_frames = self._short_frames + 1 if needed > self.budget else 0
        if self._short_frames == _SHORT_FRAMES_BEFORE_WARNING:
            purpose = f" for {people} head(s) and a search, so the subject comes first"
            _log.warning(
                "A budget of %.3g ms is too small%s; the smallest that would do is %.2f ms",
                self.budget * 1000,
                "" if people is None else purpose,
                needed * 1000,
            )

    def _cold_cost(self, network: str | None) -> float:
        if not network or network in self._warm:
            return 0.0
        return self._cold.get(network, self._usual_cold)

    def _learn_spread(self, ratio: float) -> None:
        if ratio <= self._spread:
            self._spread = max(self._spread - _QUANTILE_STEP * (1 - _QUANTILE), 1.0)
        elif ratio < _WIDEST_SPREAD:
            self._spread += _QUANTILE_STEP
