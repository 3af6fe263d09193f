"""The best that any choice of resolutions could do, knowing every true cost in advance."""

from collections.abc import Mapping, Sequence

from cbof.runtime.scheduling.ladder import Variant


def least_error(
    options: Sequence[Sequence[Variant]],
    costs: Mapping[Variant, float],
    errors: Mapping[Variant, float],
    allowance: float,
) -> float:
    """The lowest total error when each face takes one of its `options` within the allowance.

    If nothing fits, it is that of the cheapest plan.
    """
    plans = [(0.0, 0.0)]  # cost and error, keeping only those that no other beats on both
    for resolutions in options:
        grown = sorted(
            (cost + costs[r], error + errors[r]) for cost, error in plans for r in resolutions
        )
        plans = grown[:1]
        for cost, error in grown[1:]:
            if error < plans[-1][1] - 1e-9:
                plans.append((cost, error))
    return min((error for cost, error in plans if cost <= allowance), default=plans[0][1])
