"""Sharing a frame's time among its subjects."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cbof.runtime.scheduling.ladder import Variant

SEARCH_FLOOR = 0.6  # of its full rate
_CLIMBING_MARGIN = 0.04  # of the time
_FRAMES_BEFORE_CLIMBING = 25


class Subject(NamedTuple):
    rungs: tuple[Variant, ...]  # cheapest first
    current: Variant  # the one it had in the last frame


class Planner:
    """Times here are in the seconds of `costs`."""

    def __init__(self, costs: Mapping[Variant, float]) -> None:
        self._costs = costs
        self._resting = self._wary = 0

    def fell_behind(self) -> None:
        """A frame could not afford its plan. Once is an interruption; twice, the plan's fault."""
        if self._wary:
            self._resting = _FRAMES_BEFORE_CLIMBING
        self._wary = 4 * _FRAMES_BEFORE_CLIMBING

    def choose(
        self, subjects: Sequence[Subject], time: float, search: float, held_back: float = 0.0
    ) -> list[Variant]:
        """A rung for each subject, in order of importance, given what the search wants to spend.

        When `time` is short the search gives way first, down to its floor, and then the subjects,
        down to their cheapest rung. Time that is `held_back` comes mostly out of that floor,
        since a tile can wait for the next frame and a subject cannot.
        """
        costs = self._costs
        self._resting, self._wary = max(self._resting - 1, 0), max(self._wary - 1, 0)
        if 2 * (sum(costs[x.rungs[-1]] for x in subjects) + search) <= time - held_back:
            return [x.rungs[-1] for x in subjects]
        floor = SEARCH_FLOOR * search
        allowance = time - max(floor, floor / 3 + held_back)
        chosen = [x.rungs[0] for x in subjects]
        spent = sum(costs[variant] for variant in chosen)
        # Low rungs buy the most accuracy for their time, so everyone climbs one before anyone two.
        for rung in range(1, max((len(x.rungs) for x in subjects), default=0)):
            for index, (rungs, current) in enumerate(subjects):
                if rung >= len(rungs) or chosen[index] is not rungs[rung - 1]:
                    continue
                total = spent + costs[rungs[rung]] - costs[chosen[index]]
                if costs[rungs[rung]] <= costs[current]:
                    fits = total <= allowance
                    if not fits:
                        self._resting = _FRAMES_BEFORE_CLIMBING
                else:
                    fits = total + _CLIMBING_MARGIN * time <= allowance and not self._resting
                if fits:
                    chosen[index], spent = rungs[rung], total
        return chosen
