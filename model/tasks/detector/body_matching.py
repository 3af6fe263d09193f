"""The loss by which a body detector learns to find in one tile whatever was shown in another."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from cbof.model.tasks.detector.body_samples import CellTargets
from cbof.runtime.inference.body_cells import EMBEDDING, EVEN_COSINE, IS_THING, SHARPNESS

_QUERIES = 1.6  # for each paired tile
_OTHER_TILES = 0.25  # what each counts for as a rival, beside the pair's own
_ABSENT = 0.25  # the worth of someone who is not in the other tile
_HIDDEN = 0.5  # and of finding nobody there, were they hidden
_NEVER = -1e4


def matching_loss(cells: Tensor, targets: CellTargets, identities: Tensor, apart: Tensor) -> Tensor:
    """Someone's embedding must pick their cells in the pair's other tile, and no other cell.

    `identities` has a row for each of the first tiles, which are pairs. Other pairs are rivals only
    for those who are shown `apart`, in two photos. For the rest, the ground would give them away.
    """
    paired, slots = identities.shape
    units = functional.normalize(cells[:, EMBEDDING].flatten(2)).mT
    owners, around = targets.owners[:paired], targets.around[:paired]
    shown = owners.any(2).flatten()
    chosen = (shown + torch.rand_like(shown, dtype=cells.dtype)).topk(
        min(math.ceil(_QUERIES * paired), len(shown))
    )[1]
    tile, slot, query = chosen // slots, chosen % slots, torch.arange(len(chosen)).to(chosen)
    other = tile ^ 1
    sought = functional.normalize((owners.to(units) @ units[:paired])[tile, slot])
    cosines = (sought @ units.flatten(0, 1).T).view(-1, *units.shape[:2])
    logits = cells[:, IS_THING].flatten(1) + SHARPNESS * (cosines - EVEN_COSINE)
    same = (identities[other] == identities[tile, slot, None])[..., None]
    right, spared = ((x[other] & same).any(1) for x in (owners, around))
    in_the_pair, tiles = logits[query, other], torch.arange(len(cells)).to(chosen)
    rivals = (tiles // 2 != tile[:, None] // 2) & apart[tile, slot, None]
    elsewhere = logits.logsumexp(2).where(rivals, _NEVER)
    wrong = in_the_pair.where(~(spared | right), _NEVER).logsumexp(1)
    wrong = wrong.logaddexp(elsewhere.logsumexp(1) + math.log(_OTHER_TILES))
    none_wrong, there = functional.softplus(wrong), right.any(1)
    found = functional.softplus(none_wrong - in_the_pair.where(right, _NEVER).logsumexp(1))
    weights = shown[chosen] * (_ABSENT + (1 - _ABSENT) * there) * (1 + apart[tile, slot] * there)
    losses = found * there + _HIDDEN * none_wrong
    return (losses * weights).sum() / weights.sum().clamp_min(1)
