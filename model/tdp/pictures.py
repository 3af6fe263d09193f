"""Equation 15's weight maps, drawn over their photos as in the paper's Figure 6."""

from collections.abc import Sequence
from pathlib import Path

import torch
from matplotlib.figure import Figure

from cbof.model.layers.blocks import as_batch
from cbof.model.tdp.network import TdpNet
from cbof.model.tdp.pooling import generalised_max_pool, joined, weight_maps
from cbof.model.training.checkpoint import Checkpoint
from cbof.runtime.errors import CbofError
from cbof.runtime.files import atomic_path
from cbof.runtime.images import read_photo

_MOST_PHOTOS = 20


@torch.no_grad()
def draw_weight_maps(checkpoint: Checkpoint, photos: Sequence[Path], out: Path) -> None:
    network, metadata = checkpoint.network, checkpoint.metadata
    if not isinstance(network, TdpNet):
        raise CbofError("weight maps are for a classifier trained with --pooling tdp")
    if len(photos) > _MOST_PHOTOS:
        raise CbofError(f"{len(photos)} photos is past the limit of {_MOST_PHOTOS} in one picture")
    prepare, side = metadata.preprocessing, max(metadata.resolutions)
    figure = Figure(figsize=(7.5, 2.7 * len(photos)), layout="constrained")
    for photo, row in zip(photos, figure.subplots(len(photos), 3, squeeze=False), strict=True):
        picture = prepare.whole(read_photo(photo), side)
        maps = network.maps(as_batch([prepare.to_input(picture)], network))
        pooled = network.pooled(maps)
        label = metadata.class_names[int(network.svm(joined([pooled])).argmax())]
        generalised = generalised_max_pool(maps, network.arguments["gamma"])
        titles, vectors = (label, "TDP", "generalised max"), (None, pooled, generalised)
        for axes, title, vector in zip(row, titles, vectors, strict=True):
            axes.imshow(picture, cmap="gray")
            if vector is not None:
                axes.imshow(
                    weight_maps(maps, vector)[0],
                    cmap="turbo",
                    alpha=0.55,
                    extent=axes.images[0].get_extent(),
                    interpolation="bilinear",
                )
            axes.set_title(title, parse_math=False)
            axes.set_axis_off()
    with atomic_path(out) as draft:
        figure.savefig(draft, dpi=100)
