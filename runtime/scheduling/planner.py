"""Sharing a frame's time among its subjects. It keeps no state: that is the scheduler's."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cbof.runtime.scheduling.ladder import Variant


class Choice(NamedTuple):
    rungs: tuple[Variant, ...]  # cheapest first
    current: Variant  # the one it had in the last frame


def share_out(
    choices: Sequence[Choice],
    costs: Mapping[Variant, float],
    for_the_first: float,
    for_all: float,
    climbing_margin: float,
) -> list[Variant]:
    """A rung for each. The first climbs while the total is within its allowance, and then the rest.

    A rung dearer than the last frame's must fit with `climbing_margin` to spare.
    """
    chosen = [x.rungs[0] for x in choices]
    spent = sum(costs[variant] for variant in chosen)
    tallest = max((len(x.rungs) for x in choices), default=0)
    # Low rungs buy the most accuracy for their time, so the rest all climb one before any two.
    turns = [(0, rung) for rung in range(1, tallest)]
    turns += [(index, rung) for rung in range(1, tallest) for index in range(1, len(choices))]
    for index, rung in turns:
        rungs, current = choices[index]
        if rung >= len(rungs) or chosen[index] is not rungs[rung - 1]:
            continue
        total = spent + costs[rungs[rung]] - costs[chosen[index]]
        margin = climbing_margin if costs[rungs[rung]] > costs[current] else 0.0
        if total + margin <= (for_all if index else for_the_first):
            chosen[index], spent = rungs[rung], total
    return chosen
