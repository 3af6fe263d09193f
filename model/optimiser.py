"""AdamW for vectors, and orthogonalised momentum (Muon) for weight matrices."""

import torch
from torch import Tensor, nn

_MOMENTUM, _SQUARES_MOMENTUM = 0.9, 0.99
_NARROWEST_MATRIX = 12  # the first and last layers are too thin to gain from orthogonalising
# A width divides the whole distance, so a small change in it moves every vote.
_SIGMA_RATE = 0.1


class Optimiser:
    """`state` is a flat dictionary of tensors, so that a checkpoint can hold it."""

    def __init__(self, network: nn.Module, weight_decay: float) -> None:
        self._parameters, self._weight_decay = dict(network.named_parameters()), weight_decay
        self.state = {
            f"{moment}.{name}": torch.zeros_like(parameter)
            for name, parameter in self._parameters.items()
            for moment in (("mean",) if _is_matrix(name, parameter) else ("mean", "squares"))
        }

    @torch.no_grad()
    def step(self, rate: float, number: int) -> None:
        """Take step `number`, counted from 1, and clear the gradients."""
        for name, parameter in self._parameters.items():
            gradient, parameter.grad = parameter.grad, None
            if gradient is None:
                continue
            mean = self.state[f"mean.{name}"].lerp_(gradient, 1 - _MOMENTUM)
            if _is_matrix(name, parameter):
                change = _orthogonalised(gradient.lerp(mean, _MOMENTUM).flatten(1)).view(
                    parameter.shape
                )
            else:
                squares = self.state[f"squares.{name}"].lerp_(
                    gradient.square(), 1 - _SQUARES_MOMENTUM
                )
                size = (squares / (1 - _SQUARES_MOMENTUM**number)).sqrt() + 1e-8
                change = mean / (1 - _MOMENTUM**number) / size
            if name.endswith("weight") and parameter.ndim > 1:
                parameter.mul_(1 - rate * self._weight_decay)
            parameter.sub_(change, alpha=rate * (_SIGMA_RATE if name.endswith("sigma") else 1))


def _is_matrix(name: str, parameter: Tensor) -> bool:
    rows = len(parameter)
    return name.endswith("weight") and min(rows, parameter.numel() // rows) >= _NARROWEST_MATRIX


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Singular values pushed toward 1 by Newton-Schulz, then scaled to the size of Adam's steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T.contiguous()
    x: Tensor = matrix / (torch.linalg.matrix_norm(matrix) + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    scale: float = 0.2 * matrix.shape[1] ** 0.5
    return x * scale
