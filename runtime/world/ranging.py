"""How far away a person is, from the size of their body, of their head, and from the ground.

Each cue gives a log range, with a bias that lasts. A body may be upright, bent or crouched, and the
ground may or may not be where the camera's height says. These cases are weighed by how well the
cues agree in each. So a cyclist is ranged by the ground, and someone on a slope by their size.
"""

import math
from typing import NamedTuple

from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Box
from cbof.runtime.geometry.camera import Lens
from cbof.runtime.geometry.head_shape import HEAD_METRES
from cbof.runtime.geometry.rotation import Quaternion, Vector

USUAL_STATURE = 1.72  # metres
_BODY_DEPTH = 0.55  # metres that a body spans when it is seen from straight above
_HEAD_GROWTH = 0.4  # the power of stature by which heads differ

# Biases and their spreads are in log range, and so about shares of the range.
_STATURE_SPREAD, _GIVEN_STATURE_SPREAD = 0.055, 0.01
_Postures = tuple[tuple[float, float, float], ...]  # each one's chance, bias and spread
_POSTURES: _Postures = ((0.6, 0.02, 0.035), (0.4, 0.17, 0.1))  # upright and bent
_CROUCHED, _SLIM = (0.42, 0.13), 0.55  # as a racing cyclist; the widest upright box, for its height
_DEPTH_SPREAD = 0.2  # metres
_HEAD_SPREAD, _HEAD_PIXELS = 0.08, 1.0  # and its box's error
_GROUND_IS_RIGHT, _WRONG_GROUND_SPREAD = 0.6, 0.6
_HEIGHT_METRES, _UNEVENNESS = 0.3, 0.015  # how far off a right height is; and by the metre away
_SIZE_NOISE, _BOX_PIXELS = 0.07, 1.0  # from moment to moment
ATTITUDE_BIAS, _ATTITUDE_NOISE = math.radians(0.8), math.radians(0.2)
_CENTRE_NOISE = 0.08  # metres by which a box's centre sways
_LEAST_SLOPE = 0.03  # of a ray that the ground says anything about
_SETTLING_SECONDS = 1.0


class Sighting(NamedTuple):
    """One frame's, relative to the camera."""

    ground: Vector  # under the person: north, east and down
    distance: float  # to the head
    along: float  # the passing error in metres, along the line of sight
    across: float
    bias: float  # the lasting error, as a share of the range


class _Cue(NamedTuple):
    log_range: float
    spread: float
    noise: float


class _Span(NamedTuple):
    """Of a box, from its top to its bottom."""

    toward: Vector  # its middle, of length 1
    angle: float  # as a chord
    upright: float  # the share of a vertical line that shows along it
    pixels: float


class Ranger:
    """One person's. It remembers by how much the cues have lately differed."""

    def __init__(self) -> None:
        self._gaps: dict[str, tuple[float, float]] = {}  # each one's sum, and its weight

    def sight(
        self,
        body_box: Box | None,
        head_box: Box,
        lens: Lens,
        attitude: Quaternion,
        height: float | None,
        stature: float | None,
        seconds: float,
    ) -> Sighting:
        """`seconds` have passed since the last. A `body_box` must hold the whole body."""
        tall = stature or USUAL_STATURE
        spread = _GIVEN_STATURE_SPREAD if stature else _STATURE_SPREAD
        head, *whole = _spans([head_box, body_box] if body_box else [head_box], lens, attitude)
        blur, metres = _HEAD_PIXELS / head.pixels, head_metres(tall)
        by_head = _Cue(
            math.log(metres / head.angle), math.hypot(_HEAD_SPREAD, blur), _SIZE_NOISE + blur
        )
        if whole:
            assert body_box
            (span,), above = whole, tall / 2
            squat = (body_box[2] - body_box[0]) / span.pixels * span.upright - _SLIM
            postures = (*_POSTURES, (6 * squat, *_CROUCHED)) if squat > 0 else _POSTURES
            overhead = math.sqrt(max(1 - span.upright**2, 0))
            extent = math.hypot(tall * span.upright, _BODY_DEPTH * overhead)
            depth = _DEPTH_SPREAD * _BODY_DEPTH * (overhead / extent) ** 2
            noise = math.hypot(_SIZE_NOISE, _BOX_PIXELS / span.pixels, depth)
            by_size = _Cue(math.log(extent / span.angle), math.hypot(spread, depth), noise)
        else:
            span, above, postures, by_size = head, tall - metres / 2, ((1.0, 0.0, 0.0),), by_head
        north, east, down = span.toward
        slope = down + above / math.exp(by_size.log_range)  # toward the feet
        cues = {"head": by_head} if whole else {}
        if height and height > 0 and slope > _LEAST_SLOPE:
            level = math.hypot(north, east) / slope
            unsure = _HEIGHT_METRES if whole else _HEIGHT_METRES + above / 4  # they may be sitting
            off = math.hypot(unsure / height, _UNEVENNESS * level, ATTITUDE_BIAS * level)
            noise = math.hypot(_ATTITUDE_NOISE * level, 2 * _CENTRE_NOISE / height)
            cues["ground" if whole else "ground alone"] = _Cue(math.log(height / slope), off, noise)
        log_range, bias, noise = self._joined(by_size, postures, cues, seconds)
        far = math.exp(log_range)
        return Sighting(
            (far * north, far * east, far * slope),
            far
            * math.hypot(north, east, slope - (tall - metres / 2) / math.exp(by_size.log_range)),
            far * noise,
            math.hypot(far * _ATTITUDE_NOISE, _CENTRE_NOISE),
            bias,
        )

    def _joined(
        self,
        by_size: _Cue,
        postures: _Postures,
        cues: dict[str, _Cue],
        seconds: float,
    ) -> tuple[float, float, float]:
        """The log range, its lasting error and its passing one. All is relative to `by_size`."""
        kept, head, grounds = math.exp(-seconds / _SETTLING_SECONDS), (0.0, 0.0), [(1.0, 0.0)]
        gap = swing = ground_noise = 0.0
        for name, cue in cues.items():
            now, (total, weight) = cue.log_range - by_size.log_range, self._gaps.get(name, (0, 0))
            total, weight = self._gaps[name] = total * kept + now, weight * kept + 1
            if name == "head":
                head = total / weight, cue.spread**-2
            else:
                gap, swing, ground_noise = total / weight, now - total / weight, cue.noise
                wrong = math.hypot(cue.spread, _WRONG_GROUND_SPREAD)
                grounds = [(_GROUND_IS_RIGHT, cue.spread**-2), (1 - _GROUND_IS_RIGHT, wrong**-2)]
        cases = []
        for chance, bias, spread in postures:
            size = 1 / (spread**2 + by_size.spread**2)
            for odds, ground in grounds:
                precision = size + head[1] + ground
                mean = (-bias * size + head[0] * head[1] + gap * ground) / precision
                misfit = bias**2 * size + head[0] ** 2 * head[1] + gap**2 * ground
                scale = chance * odds * math.sqrt(size * (ground or 1) / precision)
                score = math.log(scale) - (misfit - mean**2 * precision) / 2
                cases.append((score, mean, 1 / precision, ground / precision))
        best, total, mean, square, trust = max(cases)[0], 0.0, 0.0, 0.0, 0.0
        for score, centre, variance, share in cases:
            total += (weight := math.exp(score - best))
            mean, trust = mean + weight * centre, trust + weight * share
            square += weight * (variance + centre**2)
        mean, trust = mean / total, trust / total
        return (
            by_size.log_range + mean + trust * swing,
            math.sqrt(square / total - mean**2),
            math.hypot((1 - trust) * by_size.noise, trust * ground_noise),
        )


def head_metres(stature: float) -> float:
    return HEAD_METRES * math.pow(stature / USUAL_STATURE, _HEAD_GROWTH)


def _spans(boxes: list[Box], lens: Lens, attitude: Quaternion) -> list[_Span]:
    rays = lens.rays([((x0 + x1) / 2, y) for x0, y0, x1, y1 in boxes for y in (y0, y1)])
    (a, b, c), (d, e, f), (g, h, i) = rotation.to_matrix(attitude)  # to east, down and north
    spans = []
    for box, top, bottom in zip(boxes, rays[::2], rays[1::2], strict=True):
        (x0, y0, z0), (x1, y1, z1) = _unit(*top), _unit(*bottom)
        x, y, z = _unit(x0 + x1, y0 + y1, z0 + z1)
        toward = g * x + h * y + i * z, a * x + b * y + c * z, d * x + e * y + f * z
        angle = max(math.hypot(x1 - x0, y1 - y0, z1 - z0), 1e-6)
        upright = abs(d * (x1 - x0) + e * (y1 - y0) + f * (z1 - z0)) / angle
        spans.append(_Span(toward, angle, upright, max(box[3] - box[1], 1e-3)))
    return spans


def _unit(x: float, y: float, z: float) -> Vector:
    length = math.hypot(x, y, z)
    return x / length, y / length, z / length
