"""What a teacher gives its pupil: features to imitate at each place, and labels where none are.

The teacher sees each photo once, whole. A varied view's features are then read from that one map,
so the pupil never meets the same view twice.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cbof.model.data.items import Labelled
from cbof.model.data.splits import without_copies
from cbof.model.data.store import ImageStore
from cbof.model.tasks.photo.probe import fit_probe, probe_items
from cbof.runtime.errors import CbofError
from cbof.runtime.images import Floats
from cbof.runtime.paths import files_under
from cbof.runtime.sources.photos import is_photo

IMITATED = 96  # of the teacher's principal components
_WEIGHT = 16.0  # of imitation, which starts at 1, beside the labels' loss
_PHOTOS_FOR_COMPONENTS = 1000


def unlabelled_photos(
    folders: Sequence[Path], labelled: Sequence[Labelled], val: list[Labelled], run: Path
) -> list[Labelled]:
    """Without those that have labels, copies of validation photos, and the `run`'s own plots."""
    found: dict[Path, Path] = {}
    for folder in folders:
        if not folder.is_dir():
            raise CbofError(f"--unlabelled {folder} is not a folder")
        if not (photos := list(filter(is_photo, files_under(folder)))):
            raise CbofError(f"--unlabelled {folder} holds no photos")
        found |= {photo.resolve(): photo for photo in photos}
    known, own = {x.photo.resolve() for x in labelled} if found else (), run.resolve()
    new = [x for real, x in found.items() if real not in known and own not in real.parents]
    return without_copies(list(map(Labelled, new)), val) if new else []


class Lessons:
    """`maps` gives the teacher's H x W x D features of the photos with these indices.

    Of the `count` photos, the first have the `truths`, and the rest are unlabelled.
    """

    def __init__(
        self, maps: Callable[[Sequence[int]], Iterable[Tensor]], count: int, truths: Tensor
    ) -> None:
        centre, axes = _components(maps(range(0, count, -(-count // _PHOTOS_FOR_COMPONENTS))))
        means: list[Tensor] = []

        def reduced(features: Tensor) -> Floats:
            means.append(features.mean((0, 1)))
            pairs_of_bytes: Floats = ((features - centre) @ axes).half().view(torch.uint8).numpy()
            return pairs_of_bytes

        self._targets = ImageStore(map(reduced, maps(range(count))))
        self.chances = torch.empty(0)  # of each class, for each unlabelled photo
        if count > len(truths) and truths.ndim == 1:
            items, whole = probe_items(truths), torch.stack(means)
            self.chances = fit_probe(whole[items], truths[items])(whole[len(truths) :]).softmax(1)

    def loss(
        self, guesses: Sequence[Tensor], indices: Sequence[list[int]], views: Sequence[Floats]
    ) -> Tensor:
        """For each resolution: the pupil's N x H x W x C guesses, its photos, and their views."""
        misses = [
            (guess.float() - self.targets(group, view, guess.shape[1]).to(guess.device))
            .square()
            .mean((1, 2, 3))
            for guess, group, view in zip(guesses, indices, views, strict=True)
        ]
        return _WEIGHT * torch.cat(misses).mean()

    def targets(self, indices: list[int], views: Floats, side: int) -> Tensor:
        """N x side x side x C. A view is `augment.varied`'s map from its places to the photo's."""
        stored = np.stack([self._targets[index] for index in indices]).view(np.float16)
        maps = torch.from_numpy(stored).float().permute(0, 3, 1, 2)
        samples = max(round(maps.shape[2] / side), 1)  # a side, in each of the pupil's cells
        with torch.autocast("cpu", enabled=False):
            size = [len(maps), 1, side * samples, side * samples]
            grid = functional.affine_grid(torch.from_numpy(views), size, align_corners=False)
            seen = functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)
        return (functional.avg_pool2d(seen, samples) if samples > 1 else seen).permute(0, 2, 3, 1)


def _components(maps: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """The mean, and D x `IMITATED` axes, scaled so that the components' mean square is 1."""
    count, total, products = 0, torch.tensor(0.0), torch.tensor(0.0)
    for features in maps:
        rows = features.flatten(0, 1).double()
        count, total, products = count + len(rows), total + rows.sum(0), products + rows.T @ rows
    centre = total / count
    variances, axes = torch.linalg.eigh(products / count - centre.outer(centre))
    variances, axes = variances[-IMITATED:], axes[:, -IMITATED:]
    axes = axes / (variances.sum() / IMITATED).clamp_min(1e-12).sqrt()
    return centre.float(), functional.pad(axes.float(), (IMITATED - len(variances), 0))
