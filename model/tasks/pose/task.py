"""Training the pose network: its batches, loss and validation."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import compress
from random import Random

import torch
from torch import Tensor, nn
from torch.nn import functional

from cbof.model.data.metrics import angle_errors
from cbof.model.data.store import FaceStore, SceneSets
from cbof.model.layers.baselines import init_kmeans
from cbof.model.layers.blocks import as_batch
from cbof.model.networks.crop_nets import PoseNet
from cbof.model.tasks.pose import samples as pose_samples
from cbof.model.tasks.pose.samples import PREPROCESSING, Sample
from cbof.model.training.batches import Batches
from cbof.model.training.cluster import Cluster
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.images import Floats, Image
from cbof.runtime.inference.metadata import Rung, Task

# For each face with angles: faces in their real surroundings, and non-faces.
_SCENE_FACES, _NON_FACES = 0.16, 0.16
_TRIES_PER_NON_FACE = 4
_ALARMS_FROM = 0.2  # of the run: the angles come first, and the hardest non-faces after
_LOCK_SOFTENING = 0.04
_BOX_WEIGHT, _FACE_WEIGHT = 0.35, 0.22


class PoseTask:
    """Each step shares `batch` faces among the resolutions, with more to the cheaper ones.

    Without `scenes`, the only non-faces are scraps of the training photos.
    """

    name: Task = "pose"
    preprocessing = PREPROCESSING
    class_names: tuple[str, ...] = ()
    coverage = None

    def __init__(
        self,
        train: FaceStore,
        val: FaceStore,
        scenes: SceneSets | None,
        resolutions: Sequence[int],
        batch: int,
        seed: int,
        cluster: Cluster,
        false_alarms: Sequence[tuple[Image, Square]] = (),
    ) -> None:
        self._train, self._val, self._scenes = train, val, scenes
        self._resolutions, self._false_alarms = resolutions, false_alarms
        self._batches = Batches(len(train), resolutions, batch, seed, cluster)
        self._counts, self.steps_per_epoch = self._batches.counts, self._batches.steps_per_epoch

    @torch.no_grad()
    def start(self, network: PoseNet, kmeans: bool, seed: int) -> None:
        """Fit a new network's codewords to the data."""
        if not kmeans:
            return
        random, count = (
            Random(seed),
            2 * network.arguments["codewords"] * network.arguments["grid"] ** 2,
        )
        batches = []
        for resolution in self._resolutions:
            indices = random.choices(range(len(self._train)), k=count)
            faces = (pose_samples.posed_face(self._train, i, resolution, random) for i in indices)
            batches.append(as_batch((face.crop for face in faces), network))
        init_kmeans(network.pool, network.backbone(batches), seed)

    def loss(self, network: nn.Module, step: int, done: float, random: Random) -> Tensor:
        indices = self._batches.indices(step)
        places = self._hard_non_faces(network, done, random)
        rungs = random.choices(range(len(self._counts)), self._counts, k=len(places))
        groups = []
        for rung, resolution in enumerate(self._resolutions):
            group = [
                pose_samples.posed_face(self._train, index, resolution, random)
                for index in indices[rung]
            ]
            if self._scenes:
                for _ in range(round(self._counts[rung] * _SCENE_FACES)):
                    store, photo, square = self._scenes.some_marked(random)
                    image = store.images[photo]
                    group.append(pose_samples.face(image, square, None, resolution, random))
            for place in compress(places, (drawn == rung for drawn in rungs)):
                group.append(pose_samples.non_face(*place, resolution, random))
            groups.append(group)
        answers = network(*(as_batch((x.crop for x in group), network) for group in groups))
        with torch.autocast(answers.device.type, enabled=False):
            return _loss(answers, [sample for group in groups for sample in group])

    @torch.no_grad()
    def validate(self, network: nn.Module) -> tuple[Rung, ...]:
        ladder = []
        for resolution in self._resolutions:
            angles = []
            for start in range(0, len(self._val), 100):
                crops = as_batch(
                    (
                        _plain_crop(self._val.images[index], self._val.squares[index], resolution)
                        for index in range(start, min(start + 100, len(self._val)))
                    ),
                    network,
                )
                rows = network(crops).tolist()
                angles += [rotation.to_angles(rotation.from_6d(row[:6])) for row in rows]
            error = float(angle_errors(angles, self._val.angles).mean())
            ladder.append(Rung(resolution, round(error, 3)))
        return tuple(ladder)

    @torch.no_grad()
    def _hard_non_faces(
        self, network: nn.Module, done: float, random: Random
    ) -> list[tuple[Image, Square]]:
        """The places, of many tried, that the network most takes for faces."""
        wanted = math.ceil(sum(self._counts) * _NON_FACES)
        tries = (self._non_face_place(done, random) for _ in range(wanted * _TRIES_PER_NON_FACE))
        places = [place for place in tries if place]
        if not places:
            return []
        crops = as_batch((_plain_crop(*place, self._resolutions[0]) for place in places), network)
        logits = network.eval()(crops)[:, 9]
        network.train()
        return [places[index] for index in logits.argsort(descending=True)[:wanted].tolist()]

    def _non_face_place(self, done: float, random: Random) -> tuple[Image, Square] | None:
        if self._scenes and self._false_alarms and done > _ALARMS_FROM and random.random() < 0.8:
            image, alarm = random.choice(self._false_alarms)
            jitter = [random.gauss(0, 0.08) for _ in range(3)]
            return image, alarm.moved(*jitter)
        if self._scenes:
            return pose_samples.non_face_place(self._scenes, random)
        index = random.randrange(len(self._train))
        right, down = random.uniform(-0.7, 0.7), random.uniform(-0.7, 0.7)
        scrap = self._train.squares[index].moved(right, down, random.uniform(-2, -1))
        return self._train.images[index], scrap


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


def _loss(answers: Tensor, samples: list[Sample]) -> Tensor:
    tensor = partial(torch.tensor, device=answers.device)
    is_face = tensor([sample.is_face for sample in samples])
    has_pose = tensor([sample.rotation is not None for sample in samples])
    matrices = tensor([rotation.to_matrix(s.rotation) for s in samples if s.rotation])
    corrections = tensor([sample.correction for sample in samples])
    turn = _rotation_losses(rotation_matrices(answers[has_pose, :6]), matrices).mean()
    box = torch.linalg.vector_norm((answers[:, 6:9] - corrections)[is_face], dim=1).mean()
    face = functional.binary_cross_entropy_with_logits(answers[:, 9], is_face.float())
    loss: Tensor = turn + _BOX_WEIGHT * box + _FACE_WEIGHT * face
    return loss


def _plain_crop(image: Image, square: Square, resolution: int) -> Floats:
    return PREPROCESSING.to_input(PREPROCESSING.cut(image, square, resolution))
