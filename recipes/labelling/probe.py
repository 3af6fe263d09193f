"""The teacher's own small network, which reads a rotation off DINOv2's features."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cbof.model.tasks.head.task import twist_losses
from cbof.model.training.optimiser import PARTS, Optimiser
from cbof.runtime.inference import head_row
from recipes.labelling.features import CHANNELS, GRID
from recipes.labelling.marks import Mark

_WIDTH, _BATCH, _RATE = 96, 128, 3e-3


class Examples(NamedTuple):
    rows: Tensor  # in the table of features
    targets: Tensor  # is a head, twist, its uncertainty, and the vertical axis (3)

    @classmethod
    def of(cls, rows: Tensor, marks: Sequence[Mark | None]) -> "Examples":
        targets = torch.zeros(len(marks), 6)
        for target, mark in zip(targets, marks, strict=True):
            if mark and mark.pose:
                twist, axis = head_row.to_twist(mark.pose)
                target[:] = torch.tensor([1, twist, mark.uncertainty, *axis])
        return cls(rows, targets)


class Probe(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.reduce = nn.Linear(CHANNELS, _WIDTH)
        self.place = nn.Parameter(torch.zeros(GRID, GRID, _WIDTH))
        self.read = nn.Sequential(
            nn.GELU(),
            nn.Conv2d(_WIDTH, _WIDTH, 3, 2, 1),
            nn.BatchNorm2d(_WIDTH),
            nn.GELU(),
            nn.Flatten(),
            nn.Dropout(0.2),
            nn.Linear(_WIDTH * (GRID // 2) ** 2, 256),
            nn.GELU(),
        )
        self.answer = nn.Linear(256, head_row.WIDTH)

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            hidden = self.read((self.reduce(features) + self.place).permute(0, 3, 1, 2))
        answers: Tensor = self.answer(hidden.float())
        return answers

    def fit(self, table: Tensor, sets: Sequence[tuple[Examples, float]], steps: int) -> None:
        """Each set comes with its share of a batch."""
        optimiser = Optimiser(self.train(), 0.1, muon=True)
        for step in range(steps):
            picks = [(x, torch.randint(len(x.rows), [round(share * _BATCH)])) for x, share in sets]
            answers = self(table[torch.cat([x.rows[chosen] for x, chosen in picks])])
            targets = torch.cat([x.targets[chosen] for x, chosen in picks])
            is_head = targets[:, 0]
            loss = functional.binary_cross_entropy_with_logits(
                answers[:, head_row.IS_HEAD], is_head
            )
            answers, targets = answers[is_head > 0], targets[is_head > 0]
            twist = twist_losses(answers[:, head_row.LOGITS], targets[:, 1], targets[:, 2])
            axis = (functional.normalize(answers[:, head_row.AXIS]) - targets[:, 3:]).norm(dim=1)
            torch.autograd.backward(loss + (twist + 3 * axis).mean())
            rate = _RATE * min((step + 1) / 30, 1 - step / steps)
            optimiser.step(dict.fromkeys(PARTS, rate))

    @torch.no_grad()
    def answers(self, table: Tensor, rows: Tensor) -> Tensor:
        return torch.cat([self.eval()(table[part]) for part in rows.split(256)])  # type: ignore[no-untyped-call]
