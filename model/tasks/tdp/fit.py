"""Fitting a TDP classifier on a fixed backbone."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from cbof.model.tasks.photo.task import Pictures, error
from cbof.model.tdp.network import TdpNet
from cbof.model.tdp.pooling import TaskDrivenPooling, joined
from cbof.model.tdp.svm import fit_svm
from cbof.runtime.inference.metadata import Rung

_SHARPNESSES = torch.logspace(0, 1, 21)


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
    network.svm.load_state_dict(fit_svm(joined([pooled]), labels, svm_cost).state_dict())
    answers = [val[0].answers(side, network) for side in resolutions]
    # An SVM's scores are not logits. Scale them so that their softmax suits the validation photos.
    scores, true = torch.cat(answers), val[1].repeat(len(resolutions))
    sharpness = min(_SHARPNESSES, key=lambda x: float(functional.cross_entropy(scores * x, true)))
    for parameter in network.svm.parameters():
        parameter.mul_(sharpness.item())
    return tuple(Rung(side, error(x, val[1])) for side, x in zip(resolutions, answers, strict=True))
