"""A linear probe: the best straight answer from features that stay fixed."""

import warnings

import torch
from torch import Tensor, nn

_MOST_ITEMS = 4000
_STEPS = 100
_PENALTY = 1.0  # on the squared weights, for features of unit size


def probe_items(truths: Tensor) -> list[int]:
    """Enough of a large set, spread through it, with some of every class."""
    classes = truths if truths.ndim == 1 else torch.zeros(len(truths), dtype=torch.long)
    members = torch.split(classes.argsort(stable=True), classes.bincount().tolist())
    most = max(_MOST_ITEMS // len(members), 2)
    return [index for x in members for index in x[:: max(-(-len(x) // most), 1)].tolist()]


def fit_probe(features: Tensor, truths: Tensor, views: int = 1) -> nn.Linear:
    """Logistic regression in which every class counts alike or, for rows of values, ridge.

    `views` is how many of the rows each photo has, since they tell little more than one does.
    """
    from sklearn.exceptions import ConvergenceWarning  # slow to import, and only needed here
    from sklearn.linear_model import LogisticRegression, Ridge

    centre = features.double().mean(0)
    # One scale for all: a channel that is nearly dead would otherwise get a vast weight.
    scale = (features - centre).square().mean().sqrt().clamp_min(1e-12)
    if truths.ndim == 1:
        solver = LogisticRegression(
            C=1 / _PENALTY / views, class_weight="balanced", max_iter=_STEPS
        )
    else:
        solver = Ridge(_PENALTY * views * features.shape[1] ** 0.5)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        solver.fit(((features - centre) / scale).numpy(), truths.numpy())
    weight = torch.tensor(solver.coef_).reshape(-1, len(centre)) / scale
    bias = torch.tensor(solver.intercept_).reshape(-1) - weight @ centre
    if truths.ndim == 1 and len(weight) == 1:  # scikit-learn gives two classes one logit
        weight, bias = torch.cat([-weight, weight]) / 2, torch.cat([-bias, bias]) / 2
    probe = nn.Linear(len(centre), len(weight)).requires_grad_(False)
    probe.load_state_dict({"weight": weight, "bias": bias})
    return probe
