"""The training loop: seeded, with averaged weights, and resumable after any step."""

import copy
import json
import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from random import Random
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from cbof.model.layers.blocks import Network
from cbof.model.training import run_folder
from cbof.model.training.anchor import Anchor, batch_norms
from cbof.model.training.checkpoint import BEST, LAST, Checkpoint
from cbof.model.training.cluster import Cluster
from cbof.model.training.config import given
from cbof.model.training.optimiser import Optimiser, part_of
from cbof.runtime.crop import Preprocessing
from cbof.runtime.errors import CbofError
from cbof.runtime.inference.coverage import Coverage
from cbof.runtime.inference.metadata import Metadata, Rung, Task

_RAMP = 0.02  # of the run, over which the rate rises
_AVERAGED = 0.02  # the moving average of the weights spans this share of the steps so far
_SAVE_EVERY_SECONDS = 60
_NORM_MOMENTUM = 0.1
_EXPLODED = 1e4  # times the first step's loss


class TrainingTask(Protocol):
    name: Task
    preprocessing: Preprocessing
    class_names: tuple[str, ...]
    steps_per_epoch: int

    @property
    def coverage(self) -> Coverage | None: ...

    def loss(self, network: nn.Module, step: int, done: float, random: Random) -> Tensor: ...
    def validate(self, network: nn.Module) -> tuple[Rung, ...]: ...


@dataclass(frozen=True)
class Settings:
    """All that decides a run's result. A run resumes only under the same settings."""

    epochs: int
    batch: int
    rates: dict[str, float]  # for each of the optimiser's `PARTS`
    seed: int
    resolutions: tuple[int, ...]
    data_checksum: str
    validation_checksum: str
    weight_decay: float = 0.05
    warm_up: int = 0  # first epochs, in which only the head learns
    optimiser: str = "muon"
    choices: dict[str, Any] = field(default_factory=dict)  # the rest of the config, and the network

    def to_record(self) -> dict[str, Any]:
        fields = asdict(self)
        rates = {f"{part}_rate": rate for part, rate in fields.pop("rates").items()}
        choices, resolved = fields.pop("choices"), fields | rates
        record: dict[str, Any] = json.loads(json.dumps(resolved | choices | resolved))
        return record


class Progress(NamedTuple):
    step: int
    loss: float  # at the end of an epoch, that epoch's mean
    ladder: tuple[Rung, ...] | None  # at the end of an epoch


class Trainer:
    """Trains `network` in `folder`, carrying on from the checkpoint there if there is one.

    `start` describes the network, if it is a whole trained one. It is then the best until beaten.
    So is a new network that has been `fitted` to the data already.
    """

    def __init__(
        self,
        task: TrainingTask,
        network: Network,
        settings: Settings,
        folder: Path,
        credit: tuple[str, str],  # the data and its terms
        cluster: Cluster,
        start: Metadata | None = None,
        fitted: bool = False,
    ) -> None:
        self.task, self.settings, self._folder = task, settings, folder
        self.cluster = cluster.suited_to(network)
        self.steps = settings.epochs * task.steps_per_epoch
        self.network = network.to(cluster.device).train()
        nn.utils.convert_conv2d_weight_memory_format(network, torch.channels_last)
        self._average = copy.deepcopy(network).eval()
        retention = given(settings.choices.get("retention"), 1.0) if start else 0.0
        self._anchor = Anchor(network, retention) if retention else None
        self._least_spreads = start.ladder if start and retention else ()
        decay = 0.0 if self._anchor else settings.weight_decay
        self._optimiser = Optimiser(network, decay, settings.optimiser == "muon")
        self._metadata = Metadata(
            task.name,
            task.preprocessing,
            (),
            *credit,
            task.class_names,
            network.parameter_count,
            settings.to_record()
            | {"processes": cluster.processes, "precision": self.cluster.precision},
            coverage=task.coverage,
            validation=settings.validation_checksum,
        )
        if start and start.coverage == task.coverage:
            self._metadata = replace(self._metadata, calibration=start.calibration)
        # Tensors, so that one dictionary of them is all that a resumed run needs.
        self._step, self._first_loss = torch.tensor(0), torch.tensor(0.0)
        self._curves = torch.zeros(settings.epochs, 1 + max(len(settings.resolutions), 1)).double()
        self._warming: bool | None = None
        self._norms = batch_norms(network)
        self.starting_ladder = self._measure() if (start or fitted) and cluster.leads else ()
        if cluster.leads:
            self._open_folder()
        cluster.follow_the_leader(self._state().values())

    @property
    def step(self) -> int:
        return int(self._step)

    @property
    def best_epoch(self) -> int:
        """Of those done, from 1. It is 0 while the starting model is unbeaten."""
        errors = map(sum, self._curves[: self.step // self.task.steps_per_epoch, 1:].tolist())
        to_beat = sum(x.error for x in self.starting_ladder) if self.starting_ladder else math.inf
        beaters = [(-error, epoch) for epoch, error in enumerate(errors, 1) if error < to_beat]
        return max(beaters)[1] if beaters else 0

    def run(self) -> Iterator[Progress]:
        saved, leads = time.monotonic(), self.cluster.leads
        if self.starting_ladder and not self.step:
            start = replace(self._metadata, ladder=self.starting_ladder)
            Checkpoint(self._average, start).save(self._folder / BEST)
        while self.step < self.steps:
            epoch = self.step // self.task.steps_per_epoch
            loss, ladder = self._take_step(warming=epoch < self.settings.warm_up), None
            self._curves[epoch, 0] += loss / self.task.steps_per_epoch
            if leads and self.step % self.task.steps_per_epoch == 0:
                loss, ladder = float(self._curves[epoch, 0]), self._validate(epoch)
            if leads and (ladder or time.monotonic() - saved > _SAVE_EVERY_SECONDS):
                if not self._metadata.ladder:  # a long first epoch
                    self._metadata = replace(self._metadata, ladder=self._measure())
                Checkpoint(self._average, self._metadata, self._state()).save(self._folder / LAST)
                saved = time.monotonic()
            yield Progress(self.step, loss, ladder)
        if leads:
            run_folder.plot_curves(self._folder, self._metadata, self._curves.tolist())

    def _take_step(self, warming: bool) -> float:
        self._choose_what_learns(warming)
        step, rank = self.step, self.cluster.rank
        done = (step + 1) / self.steps
        # A histogram's variance is a millionth of the 1 that running statistics start from, so
        # the first steps replace those outright.
        for norm in self._norms:
            norm.momentum = max(1 / (step + 1), _NORM_MOMENTUM)
        # Seeding by step is what lets a resumed run continue as if unbroken.
        seed = f"{self.settings.seed}/{step}" + (f"/{rank}" if rank else "")
        torch.manual_seed(Random(seed).getrandbits(63))
        with self.cluster.autocast():
            loss = self.task.loss(self._parallel, step, done, Random(seed))
        torch.autograd.backward(loss)
        loss, statistics = loss.detach().float(), self.network.buffers()
        self.cluster.average([loss, *(x for x in statistics if x.is_floating_point())])
        size = nn.utils.clip_grad_norm_(self.network.parameters(), 2.0)
        if not step:
            self._first_loss.copy_(loss.clamp_min(1))
        if not (size.isfinite() and float(loss) < _EXPLODED * float(self._first_loss)):
            raise CbofError(
                f"training diverged at step {step}: lower --learning-rate, and choose a new --out"
            )
        self._step += 1
        schedule = min(done / _RAMP, 1.002 - done)
        rates = {part: rate * schedule for part, rate in self.settings.rates.items()}
        self._optimiser.step(rates)
        if self._anchor:
            self._anchor.pull(rates)
        share = min(1 / (_AVERAGED * self.step), 1.0)
        for average, present in self._averaged:
            average.lerp_(present, share)
        return float(loss)

    def _choose_what_learns(self, warming: bool) -> None:
        if warming == self._warming:
            return
        for name, parameter in self.network.named_parameters():
            part = part_of(name)
            parameter.requires_grad = self.settings.rates[part] > 0 and (
                part == "head" or not warming
            )
        self._warming, self._parallel = warming, self.cluster.parallel(self.network)
        weights = (network.state_dict().values() for network in (self._average, self.network))
        self._averaged = [(x, y) for x, y in zip(*weights, strict=True) if x.is_floating_point()]

    def _measure(self) -> tuple[Rung, ...]:
        """A model's own labels flatter it, so it never claims to be surer than its start was."""
        least = {rung.resolution: rung.spread_scale for rung in self._least_spreads}
        return tuple(
            replace(rung, spread_scale=max(rung.spread_scale, least.get(rung.resolution, 0)))
            for rung in self.task.validate(self._average)
        )

    def _validate(self, epoch: int) -> tuple[Rung, ...]:
        ladder = self._measure()
        self._curves[epoch, 1:] = self._curves.new_tensor([rung.error for rung in ladder])
        if not self._curves.isfinite().all():
            raise CbofError(f"training diverged in epoch {epoch + 1}: lower --learning-rate")
        self._metadata = replace(self._metadata, ladder=ladder)
        if self.best_epoch == epoch + 1:
            Checkpoint(self._average, self._metadata).save(self._folder / BEST)
        run_folder.write_settings(self._folder, self._metadata)
        run_folder.write_curves(self._folder, self._metadata, self._curves[: epoch + 1].tolist())
        return ladder

    def _state(self) -> dict[str, Tensor]:
        state = {f"live.{name}": value for name, value in self.network.state_dict().items()}
        state |= {f"optimiser.{name}": value for name, value in self._optimiser.state.items()}
        return state | {"step": self._step, "first_loss": self._first_loss, "curves": self._curves}

    def _open_folder(self) -> None:
        last = same_run(self._folder, self._metadata.training)
        if last is None or not (self._folder / LAST).exists():
            return
        state = self._state()
        if state.keys() != last.resume_state.keys():
            raise CbofError(f"checkpoint {self._folder / LAST} holds no state to resume from")
        self._average.load_state_dict(last.network.state_dict())
        for name, value in state.items():
            value.copy_(last.resume_state[name])
        self._metadata = replace(self._metadata, ladder=last.metadata.ladder)


def same_run(folder: Path, settings: dict[str, Any]) -> Checkpoint | None:
    """The folder's latest checkpoint, if it has one. Another run's is never written over."""
    path = next((folder / name for name in (LAST, BEST) if (folder / name).exists()), None)
    if path is None:
        for name in (run_folder.SETTINGS, run_folder.CURVES, run_folder.PLOT):
            if (folder / name).exists():
                raise CbofError(f"{folder / name} is not a run's: choose another --out")
        return None
    checkpoint = Checkpoint.load(path)
    for name, value in settings.items():
        if checkpoint.metadata.format_version < 2:
            raise CbofError(
                f"{folder} holds a run of cbof 0.1: go on from it with --init, and a new --out"
            )
        if (earlier := checkpoint.metadata.training.get(name)) != value:
            raise CbofError(
                f"{folder} holds a run with {name.replace('_', ' ')} {earlier}, not "
                f"{value}: repeat its settings to resume it, or choose another --out"
            )
    return checkpoint
