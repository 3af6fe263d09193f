"""Batches of crops for the person network, with what it should answer."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from cbof.model.tasks.bodies import camera
from cbof.model.tasks.bodies.bank import Bank, Labels, Seen
from cbof.model.tasks.bodies.draws import chance, log_uniform, normal, shared, some_turns, uniform
from cbof.model.tasks.bodies.framing import Framing, framed
from cbof.model.tasks.bodies.pixels import Windows
from cbof.runtime.crop import Preprocessing

PREPROCESSING = Preprocessing("log", 1.35, "rgb")
GROUP = 4  # two views of someone, then two of a neighbour
_NEAREST = 8  # people who may bear on a crop's labels
# Someone is there within the first of each pair, and nobody is past the second.
_SHIFTS, _LOG_SCALES = (0.42, 0.6), (0.47, 0.72)
_IN_THE_FRAME = (0.55, 0.33)  # of their box
_CLEARLY_NEAREST = 0.07  # sides nearer than the next person
_MOST_TURN = math.radians(40)  # past which a turned picture says little of the yaw
_FEWEST_PIXELS = 14  # to which a person's height may be coarsened


class Targets(NamedTuple):
    """A row for each crop. NaN stands for what is not known."""

    present: Tensor  # 1, 0 or NaN
    unsure: Tensor  # absent by the marks alone, in a photo where some people have none
    box: Tensor
    head: Tensor
    yaw: Tensor
    yaw_uncertainty: Tensor
    sideless: Tensor
    elevation: Tensor
    body: Tensor  # whose appearance it shows, or -1


def on_people(bank: Bank, count: int) -> Windows:
    """Squares as a tracker predicts them, in groups of `GROUP`."""
    first = bank.some_bodies(count // GROUP)
    second = bank.neighbours(first)
    bodies = torch.stack([first, bank.same_people(first), second, bank.same_people(second)], 1)
    bodies = bodies.flatten()
    wide = chance(bodies, 0.25)
    log_scale = uniform(bodies, -0.42, 0.36).where(wide, normal(bodies, 0.09))
    shift = uniform(bodies, -0.39, 0.39, 2).where(wide[:, None], normal(bodies, 0.06, 2))
    turn = shared(some_turns(bodies), 2) + normal(bodies, 0.04)
    return bank.on_bodies(bodies, bank.side[bodies] * log_scale.exp(), turn).shifted(shift)


def off_people(bank: Bank, count: int) -> Windows:
    """Squares anywhere, and on people's shadows, legs and faces. Some will land on a person."""
    bodies = bank.some_bodies(count // 5)
    side, turn = bank.side[bodies], normal(bodies, 0.1)
    close = chance(bodies, 0.4) & (side > 50)
    scale = log_uniform(bodies, 0.18, 0.48).where(close, log_uniform(bodies, 0.6, 2.8))
    along = torch.stack([normal(bodies, 0.05), uniform(bodies, -0.48, 0.4)], 1) / scale[:, None]
    shift = along.where(close[:, None], normal(bodies, 0.7, 2))
    beside = bank.on_bodies(bodies, side * scale, turn).shifted(shift)
    return beside.then(bank.anywhere(count - len(bodies), 12, 300))


def near(places: Windows, count: int) -> Windows:
    """Some of these squares, each moved a little."""
    some = places.taken(torch.randint(len(places.photo), (count,), device=places.photo.device))
    return some.shifted(normal(some.photo, 0.07, 2)).widened(normal(some.photo, 0.12, 1).exp())


def may_be_empty(bank: Bank, windows: Windows) -> Tensor:
    return ~_in_the_way(bank.seen(windows, _NEAREST)).any(1)


def plain_crops(bank: Bank, windows: Windows, resolution: int) -> Tensor:
    return camera.as_input(bank.pixels.cut(windows.widened(PREPROCESSING.view), resolution))


def crops(bank: Bank, windows: Windows, resolution: int) -> tuple[Tensor, Targets]:
    """Pictures from 0 to 1, whose side is the first multiple of 8 from `resolution` on."""
    side, photo = -(-resolution // 8) * 8, windows.photo
    view = PREPROCESSING.view * (1 + 2 * camera.MARGIN / side)
    seen = bank.seen(windows, _NEAREST)
    nearest, clearly = _nearest(seen)
    person = Seen(*(x[torch.arange(len(photo), device=photo.device), nearest] for x in seen))
    fits = _within(person, _SHIFTS[0], _LOG_SCALES[0]) & person.clear
    # Some crops of nobody are framed as if someone stood there, so that the framing says nothing.
    standing = torch.stack([uniform(photo, 0.3, 0.5), log_uniform(photo, 0.75, 1.3)], 1)
    centre = person.centre.where(fits[:, None], normal(photo, 0.15, 2))
    size = person.size.where(fits[:, None], standing)
    detail = (side / PREPROCESSING.view / _FEWEST_PIXELS) ** uniform(photo, 0, 1)
    blur = (detail.log2() - 0.3).where(chance(photo, 0.14), uniform(photo, 0, 0.6))
    framing = Framing(centre / view, size / view, tight=chance(photo, 0.15), hidden=0.15, edged=0.1)
    pictures, frame = framed(bank, windows.widened(view), side + 2 * camera.MARGIN, framing, blur)
    pictures = frame.blacked(camera.filmed(pictures, GROUP, side / 48))
    shown = frame.share_of(centre[:, None] / view, size[:, None] / view)[:, 0]
    present = fits & (shown > _IN_THE_FRAME[0])
    others = _in_the_way(seen).sum(1) - fits.int()
    absent = (others == 0) & (~fits | (shown < _IN_THE_FRAME[1]))
    targets = _targets(bank.labels.taken(person.body), person, windows, present, present & clearly)
    return pictures, targets._replace(
        present=present.float().where(present | absent, math.nan),
        unsure=absent & ~fits & ~bank.everyone[photo],
    )


def at_resolution(pictures: Tensor, resolution: int) -> Tensor:
    """Like the runtime's cut, this averages about two samples a side."""
    halved = pictures.shape[-1] > 2 * resolution
    return camera.as_input(
        functional.interpolate(pictures, resolution, mode="bilinear", antialias=halved)
    )


def _targets(
    labels: Labels, person: Seen, windows: Windows, present: Tensor, distinct: Tensor
) -> Targets:
    head, head_size = windows.from_photo(labels.head_centre[:, None], labels.head_size[:, None])
    turn = torch.atan2(-windows.axes[:, 0, 1], windows.axes[:, 1, 1])
    # From straight above, to turn the camera is to turn the person the other way.
    yaw = labels.yaw - turn * labels.elevation.nan_to_num().sin().square()
    yaw = torch.where(windows.mirrored, -yaw, yaw)
    return Targets(
        present,
        ~present,
        torch.cat([person.centre, person.size.log()], 1).where(present[:, None], math.nan),
        torch.cat([head[:, 0], head_size[:, 0, 1:].log()], 1).where(distinct[:, None], math.nan),
        yaw.where(distinct & (turn.abs() < _MOST_TURN), math.nan),
        labels.yaw_uncertainty,
        labels.sideless,
        labels.elevation.where(distinct, math.nan),
        person.body.where(distinct, -1),
    )


def _nearest(seen: Seen) -> tuple[Tensor, Tensor]:
    """Which one a square means, and whether no other is nearly as likely."""
    gaps = seen.centre.norm(dim=2) + 0.4 * seen.size.amax(2).log().abs()
    least, nearest = gaps.min(1)
    return nearest, (gaps < least[:, None] + _CLEARLY_NEAREST).sum(1) == 1


def _within(seen: Seen, shift: float, log_scale: float) -> Tensor:
    return (seen.centre.abs().amax(-1) < shift) & (seen.size.amax(-1).log().abs() < log_scale)


def _in_the_way(seen: Seen) -> Tensor:
    """Those who keep a square from being background. An unclear box may hold a crowd."""
    inside = (seen.centre.abs() < seen.size / 2).all(2) & (seen.size.amax(2) > 0.3)
    return _within(seen, _SHIFTS[1], _LOG_SCALES[1]) | (inside & ~seen.clear)
