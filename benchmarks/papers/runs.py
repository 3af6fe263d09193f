"""Train one row of a table as `cbof train` would, and test it. Finished rows are not run again."""

import json
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

from cbof.model.data.checksum import checksum
from cbof.model.data.layouts import Dataset
from cbof.model.data.metrics import photo_errors
from cbof.model.networks.photo_net import PhotoNet
from cbof.model.tasks.photo.task import Pictures, truths
from cbof.model.tasks.registry import make_trainer
from cbof.model.training.checkpoint import LAST, Checkpoint
from cbof.model.training.cluster import Cluster
from cbof.runtime.files import write_atomically

_log = logging.getLogger("cbof")

_DECIDING = ("backbone", "epochs", "batch", "learning_rate", "seed")
# The paper's names for its rows.
BASELINES = {
    "CNN": "flatten",
    "GMP": "max",
    "SPP": "spp",
    "1×1 + GMP": "conv-max",
    "1×1 + SPP": "conv-spp",
}


class Outcome(NamedTuple):
    errors: dict[int, float]  # on the test split, by resolution
    parameters: int  # after the backbone


def cbof(level: int, codewords: int) -> dict[str, Any]:
    return {"pooling": "cbof", "grid": 2**level, "codewords": codewords}


class Runs:
    """Every row shares `options`, and is tested with its final weights: nothing is chosen."""

    def __init__(self, options: dict[str, Any], data: Dataset) -> None:
        self._options, self._data, self._checksum = options, data, checksum(data.photos)
        self._test = [item for item in data.photos if item.split == "test"]

    def run(self, trained_at: Sequence[int], tested_at: Sequence[int], **row: Any) -> Outcome:
        words = [*map(str, row.values()), *map(str, trained_at)]
        folder = self._options["out"] / "-".join(words)
        options = self._options | {"out": folder, "resolutions": trained_at} | row
        deciding = {name: options[name] for name in _DECIDING if options.get(name) is not None}
        path, key = folder / "test.json", repr((deciding, self._checksum))
        saved = json.loads(path.read_text()) if path.exists() else {}
        if saved.get("key") != key or not set(map(str, tested_at)) <= saved["errors"].keys():
            _log.info("Training %s", folder)
            saved = {"key": key, **self._train_and_test(options, tested_at)._asdict()}
            write_atomically(path, json.dumps(saved).encode())
        return Outcome({int(side): x for side, x in saved["errors"].items()}, saved["parameters"])

    def across_sizes(
        self, method: str, sizes: Sequence[int], tested_at: Sequence[int], **row: Any
    ) -> Outcome:
        """As the paper does: a CNN is trained anew for each size, and the rest on all `sizes`."""
        if method != "flatten":
            return self.run(sizes, tested_at, pooling=method, **row)
        outcomes = [self.run([side], [side], pooling=method, **row) for side in tested_at]
        errors = {side: error for outcome in outcomes for side, error in outcome.errors.items()}
        return Outcome(errors, outcomes[0].parameters)

    def _train_and_test(self, options: dict[str, Any], tested_at: Sequence[int]) -> Outcome:
        cluster = Cluster.join()
        for _ in make_trainer(options, self._data, cluster).run():
            pass
        last = Checkpoint.load(options["out"] / LAST)
        assert isinstance(last.network, PhotoNet)
        network, metadata = last.network.to(cluster.device), last.metadata
        pictures = Pictures(self._test, metadata.preprocessing, tested_at)
        true = truths(self._test, metadata.class_names)
        errors = {
            side: round(float(photo_errors(pictures.answers(side, network), true).mean()), 3)
            for side in tested_at
        }
        return Outcome(errors, network.parameters_after_backbone)
