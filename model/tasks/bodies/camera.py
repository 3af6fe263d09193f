"""What light, lenses and codecs do to a batch of RGB pictures, whose levels run from 0 to 1."""

import math
from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor

from cbof.model.tasks.bodies.draws import chance, log_uniform, normal, shared, uniform

MARGIN = 4  # pixels that `filmed` takes from each edge, where its blur wraps around
_GREY, _RECOLOURED, _LIT_ALIKE = 0.1, 0.12, 0.75  # of the pictures
_BLURRED, _COMPRESSED = 0.5, 0.35  # of the pictures
_BLOCK = 8
_TO_YUV = ((0.299, 0.587, 0.114), (-0.1687, -0.3313, 0.5), (0.5, -0.4187, -0.0813))


def filmed(pictures: Tensor, group: int, softness: float = 1.0) -> Tensor:
    """Each `group` in turn is of one flight: its colours change alike, and its light mostly does.

    Blurs reach further by the `softness`. The side, less the margins, must be a multiple of 8.
    """
    to_yuv, to_rgb, _, _ = _constants(pictures.device)
    planes = _mixed(shared(_colouring(pictures), group) @ to_yuv, _lit(pictures, group))
    blurred, compressed = (_some(planes, share) for share in (_BLURRED, _COMPRESSED))
    planes[blurred] = _blurred(planes[blurred], softness)
    planes = planes[..., MARGIN:-MARGIN, MARGIN:-MARGIN]
    planes[:, :1] += torch.randn_like(planes[:, :1]) * log_uniform(planes, 0.001, 0.02, 1, 1, 1)
    planes[compressed] = _compressed(planes[compressed])
    return _mixed(to_rgb, planes).clamp_(0, 1)


def as_input(pictures: Tensor) -> Tensor:
    """As `Preprocessing("log")` gives it."""
    levels = (pictures * 255).round_()
    return levels.add_(16).log_().sub_(4.5).contiguous(memory_format=torch.channels_last)


def _some(like: Tensor, share: float) -> Tensor:
    """A fixed number of indices, since a number that varied would keep a GPU waiting."""
    return uniform(like, 0, 1).argsort()[: math.ceil(len(like) * share)]


def _mixed(matrices: Tensor, pictures: Tensor) -> Tensor:
    columns, planes = matrices[..., None, None].unbind(-3), pictures[:, :, None].unbind(1)
    mixed = columns[0] * planes[0]
    return mixed.addcmul_(columns[1], planes[1]).addcmul_(columns[2], planes[2])


def _lit(pictures: Tensor, group: int) -> Tensor:
    """Exposure, contrast, white balance and haze. Hard contrast makes silhouettes."""
    each = 1, 1, 1
    gamma = normal(pictures, 0.15, *each) + 0.5 * chance(pictures, 0.07, *each)
    gain = normal(pictures, 0.18, *each) + normal(pictures, 0.035, 3, 1, 1)
    gain = gain - 0.6 * chance(pictures, 0.04, *each)
    haze = uniform(pictures, 0, 0.3, *each) * chance(pictures, 0.2, *each)
    mist = uniform(pictures, 0.1, 0.7, *each) + normal(pictures, 0.04, 3, 1, 1)
    alike = chance(pictures, _LIT_ALIKE, *each)
    gamma, gain, haze, mist = (shared(x, group).where(alike, x) for x in (gamma, gain, haze, mist))
    gain = gain + normal(pictures, 0.08, *each) - math.log(2)
    lit = torch.addcmul(gain, (2 * pictures + 1e-6).log_(), gamma.exp())
    return lit.exp_().clamp_max_(1).lerp_(mist, haze)


def _colouring(like: Tensor) -> Tensor:
    hue = uniform(like, -math.pi, math.pi) * chance(like, _RECOLOURED)
    saturation = log_uniform(like, 0.6, 1.3) * ~chance(like, _GREY)
    cos, sin, zero = saturation * hue.cos(), saturation * hue.sin(), torch.zeros_like(hue)
    return torch.stack([zero + 1, zero, zero, zero, cos, -sin, zero, sin, cos], 1).view(-1, 3, 3)


def _blurred(planes: Tensor, softness: float) -> Tensor:
    """Defocus, motion and sharpening. Video keeps less detail of colour than of brightness."""
    side, each = planes.shape[-1], (1, 1, 1)
    down = torch.fft.fftfreq(side, device=planes.device)[:, None]
    across = torch.fft.rfftfreq(side, device=planes.device)
    squared = -2 * math.pi**2 * (across.square() + down.square())
    defocus = (uniform(planes, 0, 1) ** 2 * chance(planes, 0.7) * softness).view(-1, *each)
    motion = (uniform(planes, 0, 6) * chance(planes, 0.25) * softness).view(-1, *each)
    way, halo = normal(planes, 0.8, *each), uniform(planes, 0, 1.2, *each)
    response = (squared * defocus.square()).exp()
    response = response * (motion * (across * way.cos() + down * way.sin())).sinc()
    brightness = response * (1 + halo * chance(planes, 0.3, *each) * (1 - (1.5 * squared).exp()))
    colour = response * (squared * uniform(planes, 0, 1.5, *each).square()).exp()
    spectrum = torch.fft.rfft2(planes) * torch.cat([brightness, colour, colour], 1)
    blurred: Tensor = torch.fft.irfft2(spectrum, (side, side))
    return blurred


def _compressed(planes: Tensor) -> Tensor:
    """JPEG's loss: the cosines of each block are rounded, the finer ones more coarsely."""
    _, _, cosines, coarseness = _constants(planes.device)
    blocks = planes.unfold(2, _BLOCK, _BLOCK).unfold(3, _BLOCK, _BLOCK)
    steps = log_uniform(planes, 0.004, 0.035, 1, 1, 1, 1) * coarseness
    rounded = (blocks.flatten(4) @ cosines / steps).round_() * steps @ cosines.T
    return rounded.view(blocks.shape).transpose(3, 4).reshape(planes.shape)


@cache
def _constants(device: torch.device) -> tuple[Tensor, ...]:
    """Made once, since a copy to a GPU waits for all its work."""
    cosines = cv2.dct(np.eye(_BLOCK), flags=cv2.DCT_ROWS)
    coarseness = 1 + 0.5 * np.indices((_BLOCK, _BLOCK)).sum(0).ravel()
    arrays = np.array(_TO_YUV), np.linalg.inv(_TO_YUV), np.kron(cosines, cosines), coarseness
    return tuple(torch.tensor(x, dtype=torch.float32, device=device) for x in arrays)
