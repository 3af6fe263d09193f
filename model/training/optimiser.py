"""AdamW for vectors, and orthogonalised momentum (Muon) for weight matrices."""

import torch
from torch import Tensor, nn

_MOMENTUM, _SQUARES_MOMENTUM = 0.9, 0.99
_NARROWEST_MATRIX = 12  # the first and last layers are too thin to gain from orthogonalising
_LARGEST_MATRIX = 2**17  # past this, orthogonalising takes longer than the step itself
PARTS = ("backbone", "codebook", "sigma", "head")


def part_of(name: str) -> str:
    """Which of `PARTS` a parameter is in. Each has its own learning rate."""
    if name.startswith("backbone."):
        return "backbone"
    return next((part for part in ("codebook", "sigma") if name.endswith(part)), "head")


class Optimiser:
    """`state` is a flat dictionary of tensors, so that a checkpoint can hold it."""

    def __init__(self, network: nn.Module, weight_decay: float, muon: bool) -> None:
        self._parameters, self._weight_decay = dict(network.named_parameters()), weight_decay
        self._matrices = {
            name for name, x in self._parameters.items() if muon and _is_matrix(name, x)
        }
        self.state = {
            f"{moment}.{name}": torch.zeros_like(parameter)
            for name, parameter in self._parameters.items()
            for moment in (("mean",) if name in self._matrices else ("mean", "squares"))
        }

    @torch.no_grad()
    def step(self, rates: dict[str, float], number: int) -> None:
        """Take step `number`, counted from 1, and clear the gradients."""
        for name, parameter in self._parameters.items():
            gradient, parameter.grad = parameter.grad, None
            if gradient is None:
                continue
            rate = rates[part_of(name)]
            mean = self.state[f"mean.{name}"].lerp_(gradient, 1 - _MOMENTUM)
            if name in self._matrices:
                change = _orthogonalised(gradient.lerp(mean, _MOMENTUM).flatten(1)).view(
                    parameter.shape
                )
            else:
                squares = self.state[f"squares.{name}"].mul_(_SQUARES_MOMENTUM)
                squares.addcmul_(gradient, gradient, value=1 - _SQUARES_MOMENTUM)
                size = torch.div(squares, 1 - _SQUARES_MOMENTUM**number, out=gradient).sqrt_()
                change = torch.div(mean, size.add_(1e-8).mul_(1 - _MOMENTUM**number), out=size)
            if name.endswith("weight") and parameter.ndim > 1:
                parameter.mul_(1 - rate * self._weight_decay)
            parameter.sub_(change, alpha=rate)


def _is_matrix(name: str, parameter: Tensor) -> bool:
    if not name.endswith("weight") or parameter.ndim < 2 or parameter.numel() > _LARGEST_MATRIX:
        return False
    return min(len(parameter), parameter[0].numel()) >= _NARROWEST_MATRIX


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
