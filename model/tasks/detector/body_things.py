"""Made-up things, pasted into pairs of tiles, so that a detector learns to find again any shape."""

import math

import torch
from torch import Tensor

from cbof.model.tasks.bodies.draws import log_uniform, normal, shared, uniform
from cbof.model.tasks.bodies.pixels import places

_LOBES = 4


def paste_things(pictures: Tensor, smallest: float, largest: float) -> tuple[Tensor, Tensor]:
    """One into each pair, which bends between the two. Returns their centres and sizes.

    All lengths are in the pictures' sides.
    """
    each, steps = (_LOBES, 2), places(pictures.shape[-1], pictures.device)
    offsets = shared(normal(pictures, 0.2, *each), 2) + normal(pictures, 0.035, *each)
    radii = shared(log_uniform(pictures, 0.08, 0.4, *each), 2) * normal(pictures, 0.1, *each).exp()
    turns = shared(uniform(pictures, 0, math.pi, _LOBES), 2) + normal(pictures, 0.25, _LOBES)
    cos, sin = turns.cos(), turns.sin()
    axes = torch.stack([cos, sin, -sin, cos], 2).view(-1, _LOBES, 2, 2)
    reach = (axes * radii[..., None]).norm(dim=2)
    low, high = (offsets - reach).amin(1), (offsets + reach).amax(1)
    side = shared(log_uniform(pictures, smallest, largest), 2) * normal(pictures, 0.1).exp()
    scale = (side / (high - low).amax(1))[:, None]
    centre = uniform(pictures, -0.3, 0.3, 2)
    middles = centre[:, None] + (offsets - (low + high)[:, None] / 2) * scale[..., None]
    to_unit = (axes / (radii * scale[..., None])[..., None])[..., None, None]
    across, down = (steps - middles[..., None]).unbind(2)
    points = (
        to_unit[:, :, :, 0] * across[:, :, None, None]
        + to_unit[:, :, :, 1] * down[:, :, None, :, None]
    )
    opacities = (3 - 3 * points.square_().sum(2)).clamp_(0, 1)
    # Some are nearly the colour of the ground.
    ground, paint = pictures.mean((2, 3))[:, None], uniform(pictures, 0, 1, _LOBES, 1) ** 1.5
    paint = paint + normal(pictures, 1, _LOBES, 3) * uniform(pictures, 0, 0.3, _LOBES, 1)
    colours = shared(ground.lerp(paint, uniform(pictures, 0.3, 1, 1, 1)).clamp(0, 1), 2)
    for opacity, colour in zip(opacities.unbind(1), colours.unbind(1), strict=True):
        pictures.lerp_(colour[..., None, None], opacity[:, None])
    return centre, (high - low) * scale
