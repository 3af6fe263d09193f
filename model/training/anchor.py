"""Fine-tuning that does not forget."""

import torch
from torch import nn

from cbof.model.training.optimiser import part_of

# The pull in a step, over the learning rate. Both optimisers' steps are about as long as the rate,
# so however long the run, a weight strays by about the inverse of this at most.
_STIFFNESS = 100.0


class Anchor:
    """Holds a network near the weights that it has now, and keeps its batch norms' statistics.

    A few clips have statistics of their own, which alone make a network forget all other scenes.
    """

    def __init__(self, network: nn.Module, retention: float) -> None:
        self._stiffness = retention * _STIFFNESS
        self._weights = [
            (part_of(name), weight, weight.detach().clone())
            for name, weight in network.named_parameters()
            if not name.startswith("imitation.")  # which are new, and have all to learn
        ]
        for norm in batch_norms(network):
            norm.register_forward_pre_hook(_use_running_statistics)

    @torch.no_grad()
    def pull(self, rates: dict[str, float]) -> None:
        """Weight decay, but toward the start (L2-SP: Li, Grandvalet and Davoine 2018)."""
        for part, weight, start in self._weights:
            weight.lerp_(start, min(self._stiffness * rates[part], 1.0))


def batch_norms(network: nn.Module) -> list[nn.BatchNorm1d | nn.BatchNorm2d]:
    return [x for x in network.modules() if isinstance(x, nn.BatchNorm1d | nn.BatchNorm2d)]


def _use_running_statistics(norm: nn.Module, _: object) -> None:
    """A hook, since a task may switch the whole network between its modes."""
    norm.eval()
