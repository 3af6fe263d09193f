"""The linear SVM that classifies pooled vectors."""

import torch
from torch import Tensor, nn


def fit_svm(
    features: Tensor, labels: Tensor, cost: float = 1.0, balanced: bool = False
) -> nn.Linear:
    """One against the rest, for labels 0 to C - 1, as a layer that gives each class's score.

    `balanced` makes every class count alike, however few its photos.
    """
    from sklearn.svm import LinearSVC  # slow to import, and only needed here

    weights = (
        (len(labels) / labels.bincount() / (labels.max() + 1))[labels].numpy() if balanced else None
    )
    svm = LinearSVC(C=cost, max_iter=5000, random_state=0).fit(
        features.numpy(), labels.numpy(), weights
    )
    weight, bias = torch.from_numpy(svm.coef_), torch.from_numpy(svm.intercept_)
    if len(weight) == 1:  # two classes share one score
        weight, bias = torch.cat([-weight, weight]), torch.cat([-bias, bias])
    layer = nn.Linear(weight.shape[1], len(weight)).requires_grad_(False)
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer
