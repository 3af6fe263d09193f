"""Whether one more step fits in the frame, on a device whose speed drifts."""

import math

from cbof.runtime.scheduling.costs import Clock

_USABLE = 0.95  # of the budget; the rest is for noise
_WORST_SLOWDOWN = 3.3  # from one frame to the next; anything more was an interruption


class Pace:
    """How many times slower than when it was timed the device now runs: up at once, down slowly."""

    _JUMP = 1.25
    _REST_FRAMES = 20
    _GAIN = 0.04

    def __init__(self) -> None:
        self.typical = 1.0  # for choosing resolutions
        self._last = 1.0
        self._spread = 0.05
        self._resting = 0

    @property
    def cautious(self) -> float:
        """For deciding whether one more step fits."""
        return max(self.typical, min(self._last, _WORST_SLOWDOWN * self.typical)) * (
            1.1 + 3 * self._spread
        )

    def observe(self, slowdown: float) -> None:
        # One slow frame is an interruption; two running are a slower device.
        sustained, self._last = min(slowdown, self._last), slowdown
        if sustained > self._JUMP * self.typical:
            self.typical = min(sustained, _WORST_SLOWDOWN * self.typical)
            self._resting = self._REST_FRAMES
            return
        surprise = min(max(slowdown / self.typical - 1, -0.5), 0.5)
        self._spread += self._GAIN * (max(surprise, 0.0) - self._spread)
        self._resting = max(self._resting - 1, 0)
        if surprise > 0 or not self._resting:
            self.typical *= 1 + self._GAIN * surprise


class Reserve:
    """Time held back for interruptions, which no cost predicts. Late frames teach how much."""

    _REPEATED_WITHIN, _HELD_FOR = 300, 200  # frames; each release risks one more late frame
    _FIRST_STEP, _REPEATED_STEP, _RELEASE = 0.05, 0.4, 0.004  # shares of the budget
    _MOST = 0.6  # interruptions that no reserve can cover must not starve the search

    def __init__(self) -> None:
        self.seconds = 0.0
        self._frames_on_time, self._hold = self._REPEATED_WITHIN, 0

    def observe(self, latency: float, budget: float) -> None:
        self.seconds = min(self.seconds, self._MOST * budget)
        if latency <= budget:
            self._frames_on_time += 1
            if self._frames_on_time > self._hold:
                self.seconds = max(self.seconds - self._RELEASE * budget, 0.0)
            return
        repeated = self._frames_on_time < self._REPEATED_WITHIN
        step = (self._REPEATED_STEP if repeated else self._FIRST_STEP) * (budget - self.seconds)
        step = min(step, 2 * (latency - budget) + self._FIRST_STEP * budget)
        self.seconds = min(self.seconds + step, self._MOST * budget)
        self._frames_on_time, self._hold = 0, self._HELD_FOR if repeated else 0


class Timekeeper:
    """Costs are in seconds at the speed that the device had when they were timed."""

    def __init__(self, clock: Clock, overhead: float) -> None:
        self.clock = clock
        self.overhead = overhead  # the bookkeeping for a subject, after the last step; it is learnt
        self._pace, self._reserve = Pace(), Reserve()

    def begin(self, started: float, budget: float) -> None:
        self._started, self.budget = started, budget
        self._spent = self.predicted = 0.0
        self._interrupted: tuple[float, float] | None = None  # one step's seconds, and its cost
        self.subjects = 0

    def plannable(self, subjects: int) -> tuple[float, float]:
        """The work that the whole budget would hold, and how much of that is held back."""
        if self.budget == math.inf:
            return math.inf, 0.0
        held_back = self.budget * (1 - _USABLE) + self._reserve.seconds
        pace = self._pace.typical
        return self.budget / pace - (subjects + 1) * self.overhead, held_back / pace

    def budget_for(self, cost: float) -> float:
        return (cost + self.overhead) * self._pace.cautious / _USABLE

    def fits(self, cost: float, essential: bool = False) -> bool:
        """Whether this much more work, and the bookkeeping after it, would end in time.

        Only the steps of the cheapest plan are `essential`, and may draw on the reserve.
        """
        pace = self._pace.cautious
        if self.predicted:
            so_far = min(self._slowdown(), _WORST_SLOWDOWN * self._pace.typical)
            pace = max(pace, 1.1 * so_far)
        end = self.clock() + (cost + (self.subjects + 1) * self.overhead) * pace
        held_back = 0.0 if essential else self._reserve.seconds
        return end - self._started <= self.budget * _USABLE - held_back

    def count(self, start: float, cost: float) -> None:
        """Note a step that began at `start` and has just ended."""
        self._worked_until = self.clock()
        spent = self._worked_until - start
        if not self._interrupted and spent > _WORST_SLOWDOWN * self._pace.typical * cost:
            self._interrupted = spent, cost
        self._spent += spent
        self.predicted += cost

    def _slowdown(self) -> float:
        """This frame's. A slower device stretches every step, and an interruption only one."""
        spent, cost = self._interrupted or (0.0, 0.0)
        if cost == self.predicted:
            return self._spent / self.predicted
        return (self._spent - spent) / (self.predicted - cost)

    def learn(self, could_fit: bool) -> float:
        """Learn from the frame, whose result is now ready, and return the time."""
        now = self.clock()
        if self.predicted:
            overhead = (now - self._worked_until) / (self.subjects + 1) / self._pace.typical
            self.overhead += 0.1 * (min(overhead, 3 * self.overhead) - self.overhead)
            self._pace.observe(self._slowdown())
        if could_fit and self.budget < math.inf:
            self._reserve.observe(now - self._started, self.budget)
        return now
