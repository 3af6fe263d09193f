"""Training the pose network: its batches, loss and validation."""

from collections.abc import Sequence
from functools import partial
from random import Random

import torch
from torch import Tensor, nn
from torch.nn import functional

from cbof.model.data.store import FaceStore, Place, SceneSets
from cbof.model.tasks.crops.sample import Sample
from cbof.model.tasks.crops.task import CropTask, Mix
from cbof.model.tasks.pose.evaluation import measure_ladder
from cbof.model.tasks.pose.samples import PREPROCESSING, face, non_face, posed_face
from cbof.model.tasks.testing import inferring
from cbof.model.training.batches import Batches
from cbof.runtime.geometry import rotation
from cbof.runtime.inference import pose_row
from cbof.runtime.inference.metadata import Rung, Task

_BACKS_SHARE = 0.2  # of the places tried for negatives
_LOCK_SOFTENING = 0.04
_BOX_WEIGHT, _FACE_WEIGHT = 0.35, 0.22


class PoseTask(CropTask):
    name: Task = "pose"
    preprocessing, presence = PREPROCESSING, pose_row.IS_FACE
    mix = Mix(in_scenes=0.16, negatives=0.16, tries=4, alarms_from=0.2)  # the angles come first

    def __init__(
        self,
        train: FaceStore,
        val: FaceStore,
        batches: Batches,
        scenes: SceneSets | None,
        false_alarms: Sequence[Place],
        backs: FaceStore | None = None,
    ) -> None:
        super().__init__(batches, scenes, false_alarms)
        self._train, self._val, self._backs = train, val, backs

    def validate(self, network: nn.Module) -> tuple[Rung, ...]:
        return measure_ladder(inferring(network), PREPROCESSING, self._val, self._resolutions)

    def _posed(self, index: int, side: int, random: Random) -> Sample:
        return posed_face(self._train, index, side, random)

    def _marked(self, place: Place, side: int, random: Random) -> Sample:
        return face(*place, None, side, random)

    def _negative(self, place: Place, side: int, random: Random) -> Sample:
        return non_face(*place, side, random)

    def _negative_place(self, done: float, random: Random) -> Place | None:
        if not (self._backs and random.random() < _BACKS_SHARE):
            return super()._negative_place(done, random)
        index = random.randrange(len(self._backs))
        box = random.gauss(0, 0.08), random.gauss(0.12, 0.1), random.uniform(-0.7, -0.05)
        return self._backs.images[index], self._backs.squares[index].moved(*box)

    def _scrap(self, random: Random) -> Place:
        index = random.randrange(len(self._train))
        right, down = random.uniform(-0.7, 0.7), random.uniform(-0.7, 0.7)
        scrap = self._train.squares[index].moved(right, down, random.uniform(-2, -1))
        return self._train.images[index], scrap

    def _loss(self, answers: Tensor, samples: list[Sample]) -> Tensor:
        tensor = partial(torch.tensor, device=answers.device)
        present = tensor([sample.present for sample in samples])
        posed = answers[tensor([sample.rotation is not None for sample in samples])]
        matrices = tensor([rotation.to_matrix(x.rotation) for x in samples if x.rotation])
        turn = _rotation_losses(rotation_matrices(posed[:, pose_row.ROTATION]), matrices).mean()
        slips = answers[:, pose_row.CORRECTION] - tensor([sample.correction for sample in samples])
        box, logits = slips[present].norm(dim=1).mean(), answers[:, pose_row.IS_FACE]
        presence = functional.binary_cross_entropy_with_logits(logits, present.float())
        loss: Tensor = turn + _BOX_WEIGHT * box + _FACE_WEIGHT * presence
        return loss


def rotation_matrices(columns: Tensor) -> Tensor:
    """The differentiable twin of `rotation.from_6d`."""
    first = functional.normalize(columns[:, :3])
    third = functional.normalize(torch.linalg.cross(first, columns[:, 3:]))
    return torch.stack([first, torch.linalg.cross(third, first), third], 2)


def _rotation_losses(estimates: Tensor, true: Tensor) -> Tensor:
    """The matrices' distance, plus more for the nod of a profile, which pitch and roll magnify."""
    cos_yaw = torch.linalg.vector_norm(true[:, 1:, 2], dim=1)
    slip = (estimates @ true.mT)[:, :, 0]  # where the error takes the x axis
    nod = (slip[:, 1] * true[:, 2, 2] - slip[:, 2] * true[:, 1, 2]) / cos_yaw.clamp_min(1e-6)
    magnified = (cos_yaw.square() + _LOCK_SOFTENING).rsqrt() - (1 + _LOCK_SOFTENING) ** -0.5
    losses: Tensor = torch.linalg.matrix_norm(estimates - true) + nod.abs() * magnified
    return losses
