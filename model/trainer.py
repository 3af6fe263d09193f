"""The training loop: seeded, with averaged weights, and resumable after any step."""

import copy
import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from random import Random
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn

from cbof.model.checkpoint import BEST, LAST, Checkpoint, take_prefixed
from cbof.model.networks import DetectorNet, PoseNet
from cbof.model.optimiser import Optimiser
from cbof.runtime.crop import Preprocessing
from cbof.runtime.description import Description, Rung, Task
from cbof.runtime.errors import CbofError

_WARM_UP = 0.02
_AVERAGED = 0.02  # the moving average of the weights spans this share of the steps so far
_SAVE_EVERY_SECONDS = 60


class TrainingTask(Protocol):
    name: Task
    preprocessing: Preprocessing
    steps_per_epoch: int

    def new_network(self) -> PoseNet | DetectorNet: ...
    def loss(self, network: nn.Module, step: int, done: float, random: Random) -> Tensor: ...
    def validate(self, network: nn.Module) -> tuple[Rung, ...]: ...


@dataclass(frozen=True)
class Settings:
    """All that decides a run's result. A run resumes only under the same settings."""

    epochs: int
    batch: int
    learning_rate: float
    seed: int
    resolutions: tuple[int, ...]
    data_checksum: str
    weight_decay: float = 0.05


class Progress(NamedTuple):
    step: int
    loss: float
    ladder: tuple[Rung, ...] | None  # at the end of an epoch


class Trainer:
    """Trains in `folder`, carrying on from the checkpoint there if there is one."""

    def __init__(
        self, task: TrainingTask, settings: Settings, folder: Path, training_data: str, terms: str
    ) -> None:
        self._task, self._settings, self._folder = task, settings, folder
        self.step, self.steps = 0, settings.epochs * task.steps_per_epoch
        self._best_error = math.inf
        torch.manual_seed(settings.seed)
        self._network = task.new_network()
        nn.utils.convert_conv2d_weight_memory_format(self._network, torch.channels_last)
        self._average = copy.deepcopy(self._network).eval()
        self._optimiser = Optimiser(self._network, settings.weight_decay)
        self._description = Description(
            task.name,
            task.preprocessing,
            task.validate(self._average),
            training_data,
            terms,
            parameters=sum(parameter.numel() for parameter in self._network.parameters()),
            training=asdict(settings) | {"resolutions": list(settings.resolutions)},
        )
        if (folder / LAST).exists():
            self._resume(Checkpoint.load(folder / LAST))
        elif (folder / BEST).exists():
            self._check_same_run(Checkpoint.load(folder / BEST))

    def run(self) -> Iterator[Progress]:
        saved = time.monotonic()
        while self.step < self.steps:
            loss, ladder = self._take_step(), None
            if self.step % self._task.steps_per_epoch == 0:
                ladder = self._validate()
            if ladder or time.monotonic() - saved > _SAVE_EVERY_SECONDS:
                self._save()
                saved = time.monotonic()
            yield Progress(self.step, loss, ladder)

    def _take_step(self) -> float:
        done = (self.step + 1) / self.steps
        rate = self._settings.learning_rate * min(done / _WARM_UP, 1.002 - done)
        # Seeding by step is what lets a resumed run continue as if unbroken.
        random = Random(f"{self._settings.seed}/{self.step}")
        with torch.autocast("cpu", torch.bfloat16):
            loss = self._task.loss(self._network, self.step, done, random)
        if not loss.isfinite():
            raise CbofError(f"training diverged at step {self.step}: lower --learning-rate")
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self._network.parameters(), 2.0)
        self.step += 1
        self._optimiser.step(rate, self.step)
        share = min(1 / (_AVERAGED * self.step), 1.0)
        for average, present in zip(
            self._average.state_dict().values(), self._network.state_dict().values(), strict=True
        ):
            if average.is_floating_point():
                average.lerp_(present, share)
        return loss.item()

    def _validate(self) -> tuple[Rung, ...]:
        ladder = self._task.validate(self._average)
        self._description = replace(self._description, ladder=ladder)
        error = sum(rung.error for rung in ladder)
        if error <= self._best_error:
            self._best_error = error
            Checkpoint(self._average, self._description).save(self._folder / BEST)
        return ladder

    def _save(self) -> None:
        state = {f"live.{name}": value for name, value in self._network.state_dict().items()}
        state |= {f"optimiser.{name}": value for name, value in self._optimiser.state.items()}
        state["step"] = torch.tensor(self.step)
        state["best_error"] = torch.tensor(self._best_error, dtype=torch.float64)
        Checkpoint(self._average, self._description, state).save(self._folder / LAST)

    def _check_same_run(self, checkpoint: Checkpoint) -> None:
        for name, value in self._description.training.items():
            if (earlier := checkpoint.description.training.get(name)) != value:
                raise CbofError(
                    f"{self._folder} holds a run with {name.replace('_', ' ')} {earlier}, not "
                    f"{value}: repeat its settings to resume it, or choose another --out"
                )

    def _resume(self, checkpoint: Checkpoint) -> None:
        self._check_same_run(checkpoint)
        state = checkpoint.resume_state
        if "step" not in state:
            raise CbofError(f"checkpoint {self._folder / LAST} holds no state to resume from")
        self._average.load_state_dict(checkpoint.network.state_dict())
        self._network.load_state_dict(take_prefixed(state, "live."))
        for name, value in take_prefixed(state, "optimiser.").items():
            self._optimiser.state[name].copy_(value)
        self._description = replace(self._description, ladder=checkpoint.description.ladder)
        self.step, self._best_error = int(state["step"]), float(state["best_error"])
