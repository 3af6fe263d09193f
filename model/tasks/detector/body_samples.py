"""Batches of tiles for the body detector, with what each cell should answer."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from cbof.model.tasks.bodies import camera
from cbof.model.tasks.bodies.bank import SMALLEST, Bank, Seen
from cbof.model.tasks.bodies.draws import chance, log_uniform, normal, shared, some_turns, uniform
from cbof.model.tasks.bodies.framing import Framing, framed
from cbof.model.tasks.bodies.pixels import Windows
from cbof.model.tasks.detector.body_things import paste_things
from cbof.runtime.crop import Preprocessing
from cbof.runtime.inference.cells import FIRST_CENTRE, STRIDE
from cbof.runtime.inference.coverage import Coverage

PREPROCESSING = Preprocessing("log", colour="rgb")
BODY_COVERAGE = Coverage(
    "body", 20, 2.5, 40, ((96, 96), (160, 96), (256, 144), (208, 208), (352, 208), (272, 304)), 0.4
)
TILE = 96
_CUT = TILE + 2 * camera.MARGIN
# A level answers for these longer sides, and leaves people past the last to the next level.
_SMALLEST, _LARGEST, _BACKGROUND_ABOVE = 15, 54, 76
_ON_PEOPLE = 0.66  # of the tiles
_CLOSE_UPS, _ONE_PHOTO, _WITH_A_THING = 0.03, 0.1, 0.25  # of their pairs
_NEAREST, _IN_THE_TILE = 24, 0.6  # people who may be in a tile, and how much of one is taught
_FAR = 1e4  # tiles away
_CORE, _RING = 0.22, 0.42  # of a box, from its centre: the cells that must fire, and those that may


class Tiles(NamedTuple):
    inputs: Tensor
    people: Seen  # in pixels from the corner. Those who are not `clear` are ignored
    everyone: Tensor  # in each tile's photo is marked
    things: Seen  # a made-up one for each tile, which is mostly far away
    identities: Tensor  # of the people and then the thing, for the first tiles, which are in pairs
    apart: Tensor  # whether each of those has another background in the pair's other tile

    @property
    def all_shown(self) -> Seen:
        return Seen(*(torch.cat(parts, 1) for parts in zip(self.people, self.things, strict=True)))


def anywhere(bank: Bank, count: int) -> Windows:
    return bank.anywhere(count, 0.5 * _CUT, 8 * _CUT)


def plain_tiles(bank: Bank, windows: Windows) -> Tensor:
    return camera.as_input(bank.pixels.cut(windows.widened(TILE / _CUT), TILE))


def tiles(bank: Bank, count: int, places: Callable[[Bank, int], Windows] = anywhere) -> Tiles:
    """Most are on people, two to each, and `places` gives the rest."""
    side, first = _CUT, bank.some_bodies(max(round(count * _ON_PEOPLE / 2), 1))
    second = first.where(chance(first, _ONE_PHOTO), bank.same_people(first))
    bodies = torch.stack([first, second], 1).flatten()
    taught = (
        shared(log_uniform(bodies, _SMALLEST + 2, _LARGEST - 2), 2) * normal(bodies, 0.15).exp()
    )
    taught = taught.clamp(_SMALLEST + 1, _LARGEST - 2)
    height = log_uniform(bodies, 85, 400).where(shared(chance(bodies, _CLOSE_UPS), 2), taught)
    height = height.minimum(bank.side[bodies] * 2.5)
    turn = shared(some_turns(bodies), 2) + normal(bodies, 0.04)
    shift = uniform(bodies, -0.38, 0.38, 2) * (height[:, None] / side).clamp_min(1)
    windows = bank.on_bodies(bodies, bank.side[bodies] * side / height, turn).shifted(shift)
    subjects = windows.from_photo(bank.labels.centre[bodies, None], bank.labels.size[bodies, None])
    others = places(bank, count - len(bodies))
    # Tiles of nobody are framed as if someone stood there, so that the framing says nothing.
    centre, size = (torch.cat([x[:, 0], x[: len(others.photo), 0]]) for x in subjects)
    windows = windows.then(others)
    photo, seen = windows.photo, bank.seen(windows, _NEAREST)
    in_view = (seen.centre.abs().amax(2) < 0.55).sum(1)
    alone = in_view == (torch.arange(count, device=photo.device) < len(bodies))
    framing = Framing(centre, size, tight=alone & chance(photo, 0.2), hidden=0.1, edged=0.1)
    blur = uniform(photo, 0, 0.6) + shared(uniform(photo, 0.5, 1.7) * chance(photo, 0.14), 2)
    pictures, frame = framed(bank, windows, side, framing, blur)
    things = _things(pictures, 2 * math.ceil(len(first) * _WITH_A_THING))
    pictures = camera.filmed(pictures, 2)
    edge = TILE / side / 2
    inside = frame._replace(low=frame.low.clamp_min(-edge), high=frame.high.clamp_max(edge))
    longer = seen.size.amax(2) * side
    clear = seen.clear & (inside.share_of(seen.centre, seen.size) > _IN_THE_TILE)
    clear &= (longer >= _SMALLEST) & (longer <= _LARGEST) & (bank.side[seen.body] >= SMALLEST)
    clear &= ((seen.centre - things.centre).abs() > 0.4 * things.size).any(2)
    too_large = (seen.clear & (longer > _BACKGROUND_ABOVE))[..., None]
    people = seen._replace(centre=seen.centre.masked_fill(too_large, _FAR), clear=clear)
    things = things._replace(clear=inside.share_of(things.centre, things.size) > _IN_THE_TILE)
    identities = torch.cat([bank.identity[people.body], things.body], 1)[: len(bodies)]
    people, things = (
        x._replace(centre=x.centre * side + TILE / 2, size=x.size * side) for x in (people, things)
    )
    apart = (first != second).repeat_interleave(2)[:, None] | (identities < 0)
    inputs = camera.as_input(frame.blacked(pictures))
    return Tiles(inputs, people, bank.everyone[photo], things, identities, apart)


def _things(pictures: Tensor, count: int) -> Seen:
    """Pasted into the first `count`. Their ids are negative."""
    centre, size = (pictures.new_full((len(pictures), 1, 2), x) for x in (_FAR, 0.1))
    sides = (_SMALLEST + 5) / _CUT, (_LARGEST - 8) / _CUT
    centre[:count, 0], size[:count, 0] = paste_things(pictures[:count], *sides)
    index = torch.arange(len(pictures), device=pictures.device)[:, None]
    return Seen(-1 - index // 2, centre, size, index < count)


class CellTargets(NamedTuple):
    """N x H x W, but for the boxes, which are N x 4 x H x W as the network answers."""

    fires: Tensor
    counts: Tensor  # whether firing or not is judged
    box: Tensor
    box_weight: Tensor
    owners: Tensor  # N x M x HW: the cells that fire for each person
    around: Tensor  # the same, for those that lie on them


def cell_targets(people: Seen) -> CellTargets:
    """A cell answers for the person whose middle it is most nearly in."""
    count = TILE // STRIDE
    steps = torch.arange(count, device=people.size.device) * STRIDE + FIRST_CENTRE
    cells = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2).view(1, -1, 1, 2)
    offsets, size = people.centre[:, None] - cells, people.size[:, None]
    core, ring = (
        (offsets.abs() / (share * size).clamp_min(least * STRIDE)).amax(3)
        for share, least in ((_CORE, 0.55), (_RING, 0.95))
    )
    clear = people.clear[:, None]
    nearness, nearest = core.where(clear, math.inf).min(2, keepdim=True)
    index = nearest[..., None].expand(-1, -1, 1, 2)
    offset, size = (x.expand_as(offsets).gather(2, index)[:, :, 0] for x in (offsets, size))
    fires, near = nearness[..., 0] <= 1, ((ring <= 1) & clear).gather(2, nearest)[..., 0]
    # A cell between two people must choose neither.
    between = ((ring <= 1) & clear).sum(2) > 1
    spared = (near & ~between) | ((ring <= 1.15) & ~clear).any(2)
    box = torch.cat([offset / STRIDE, (size / STRIDE).log()], 2).where(near[..., None], 0).mT
    weight = fires + 0.3 * (near & ~fires & ~between)
    parts = fires, fires | ~spared, box, weight
    owners = torch.zeros_like(ring, dtype=torch.bool).scatter(2, nearest, fires[..., None])
    fires, counts, box, weight = (torch.unflatten(x, -1, (count, count)) for x in parts)
    return CellTargets(fires, counts, box, weight, owners.mT, (ring <= 1.15).mT)
