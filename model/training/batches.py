"""Which items a step takes, and at which resolution."""

from collections.abc import Sequence

import numpy as np

from cbof.model.training.cluster import Cluster
from cbof.runtime.errors import CbofError


class Batches:
    """A step's `batch` items are shared among the processes, and then among the resolutions,
    with more to the cheaper ones. Every epoch has its own order."""

    def __init__(
        self, items: int, resolutions: Sequence[int], batch: int, seed: int, cluster: Cluster
    ) -> None:
        if batch < 2 * cluster.processes:
            raise CbofError(f"--batch must be at least 2 for each process, not {batch} in all")
        total = sum(1 / side for side in resolutions) * cluster.processes
        self.counts = [max(round(batch / side / total), 1) for side in resolutions]
        self.items, self.resolutions = items, resolutions
        self._seed, self._cluster = seed, cluster
        self._order = (-1, np.arange(0))
        self.steps_per_epoch = -(-items // (sum(self.counts) * cluster.processes))

    def indices(self, step: int) -> list[list[int]]:
        """This process's items for each resolution."""
        epoch, position = divmod(step, self.steps_per_epoch)
        if self._order[0] != epoch:
            self._order = epoch, np.random.default_rng([self._seed, epoch]).permutation(self.items)
        count, turn = sum(self.counts), position * self._cluster.processes + self._cluster.rank
        taken = self._order[1].take(np.arange(count) + turn * count, mode="wrap")
        return [part.tolist() for part in np.split(taken, np.cumsum(self.counts)[:-1])]
