"""Fitting a TDP classifier on a fixed backbone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from cbof.model.data.checksum import checksum
from cbof.model.data.faults import read_each
from cbof.model.data.layouts import Dataset
from cbof.model.data.metrics import photo_rung
from cbof.model.networks.backbones import OWN_BACKBONES
from cbof.model.tasks.photo.build import (
    backbone_arguments,
    part_and_view,
    prepare_backbone,
    pretrained_origin,
    split_photos,
)
from cbof.model.tasks.photo.task import Pictures, truths
from cbof.model.tasks.tdp.config import TdpConfig
from cbof.model.tdp.network import TdpNet
from cbof.model.tdp.pooling import TaskDrivenPooling, joined
from cbof.model.tdp.svm import fit_svm
from cbof.model.training import run_folder
from cbof.model.training.checkpoint import BEST, Checkpoint
from cbof.model.training.cluster import Cluster
from cbof.model.training.config import given
from cbof.model.training.provenance import credits
from cbof.model.training.start import fingerprint, starting_checkpoint
from cbof.model.training.trainer import same_run
from cbof.runtime.errors import CbofError
from cbof.runtime.inference.metadata import PHOTO_TASKS, Metadata, Rung

_SHARPNESSES = torch.logspace(0, 1, 21)
_PARAMETERS = ("lam", "gamma", "mu")


def fit_tdp(config: TdpConfig, data: Dataset, cluster: Cluster) -> Metadata:
    """Fit a TDP classifier and save it, unless the run's folder holds it already."""
    if data.task != "classification" or cluster.processes > 1:
        raise CbofError("TDP fits a classifier, in one process")
    start = starting_checkpoint(config, *PHOTO_TASKS)
    if not start and (config.backbone or "small").lower() in OWN_BACKBONES:
        raise CbofError("TDP needs a trained backbone: give one of timm's as --backbone, or --init")
    train, val, names = split_photos(config.data, data)
    arguments, usual = backbone_arguments(config, data, start)
    resolutions, validation = config.resolutions or usual, checksum(val)
    tdp, cost = TaskDrivenPooling(**config.chosen(*_PARAMETERS)), given(config.svm_cost, 1.0)
    record = fingerprint(config) | {name: getattr(tdp, name) for name in _PARAMETERS}
    part, view = part_and_view(config, train + val, None)
    record |= {
        "part": part,
        "resolutions": list(resolutions),
        "svm_cost": cost,
        "backbone": arguments["backbone"],
    }
    record |= {"data_checksum": checksum(train), "validation_checksum": validation}
    if done := same_run(config.out, record):
        return done.metadata
    network = TdpNet(
        len(names), resolution=resolutions[0], lam=tdp.lam, gamma=tdp.gamma, **arguments
    )
    preprocessing = replace(prepare_backbone(network, resolutions, start), view=view)
    pictures = read_each(lambda part: Pictures(part, preprocessing, resolutions), (train, val))
    parts = list(zip(pictures, (truths(train, names), truths(val, names)), strict=True))
    network.to(cluster.device).eval()
    ladder = fit_network(network, tdp, parts[0], parts[1], resolutions, cost)
    parameters = sum(x.numel() for x in (*network.parameters(), network.weights, network.bias))
    about = *credits(config, start, pretrained_origin(network, start)), names, parameters, record
    metadata = Metadata(data.task, preprocessing, ladder, *about, validation=validation)
    Checkpoint(network, metadata).save(config.out / BEST)
    run_folder.write_settings(config.out, metadata)
    return metadata


@torch.no_grad()
def fit_network(
    network: TdpNet,
    tdp: TaskDrivenPooling,
    train: tuple[Pictures, Tensor],
    val: tuple[Pictures, Tensor],
    resolutions: Sequence[int],
    svm_cost: float,
) -> tuple[Rung, ...]:
    """One classifier for all the resolutions: each photo counts once at each. Gives the ladder."""
    pictures, labels = train[0], train[1].repeat(len(resolutions))

    def maps() -> Iterator[Tensor]:
        for side in resolutions:
            yield from map(network.maps, pictures.batches(side, network))

    pooled = tdp.fit_transform(maps(), labels)
    network.weights.copy_(tdp.weights)
    network.bias.copy_(tdp.bias)
    network.arguments["reach"] = float(torch.linalg.matrix_norm(tdp.weights, 2) ** 2)
    network.svm.load_state_dict(
        fit_svm(joined([pooled]), labels, svm_cost, balanced=True).state_dict()
    )
    answers = [val[0].answers(side, network) for side in resolutions]
    # An SVM's scores are not logits. Scale them so that their softmax suits the validation photos.
    scores, true = torch.cat(answers), val[1].repeat(len(resolutions))
    sharpness = min(_SHARPNESSES, key=lambda x: float(functional.cross_entropy(scores * x, true)))
    for parameter in network.svm.parameters():
        parameter.mul_(sharpness.item())
    return tuple(photo_rung(side, x, val[1]) for side, x in zip(resolutions, answers, strict=True))
