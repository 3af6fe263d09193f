"""A VGG's feature maps and fully connected features, computed once and kept on disk."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cbof.model.data.items import Labelled
from cbof.model.layers.blocks import as_batch
from cbof.model.networks.backbones import create_timm, timm_preprocessing
from cbof.model.training.cluster import Cluster
from cbof.runtime.errors import CbofError
from cbof.runtime.files import atomic_path

_log = logging.getLogger("cbof")

_BATCH, _HEAD_BATCH = 4, 64


class Features:
    """Each photo's maps have a file of their own, so that any split can use them, and resume."""

    def __init__(self, backbone: str, folder: Path) -> None:
        if not backbone.removeprefix("timm/").startswith("vgg"):
            raise CbofError(f"TDP's tables are for a VGG, such as vgg16.tv_in1k, not {backbone}")
        self._backbone, self._cluster = backbone, Cluster.join()
        self._folder = folder / backbone.removeprefix("timm/")

    @cached_property
    def _model(self) -> Any:
        model = create_timm(self._backbone, True).eval().requires_grad_(False)
        model.features.to(memory_format=torch.channels_last)
        return model.to(self._cluster.device)

    def maps(self, photos: Sequence[Labelled], side: int) -> Iterator[Tensor]:
        """The last convolution's, a few photos at a time."""
        missing = [photo for photo in photos if not self._path(photo, side).exists()]
        if missing:
            _log.info("Computing the maps of %d photos at %d px", len(missing), side)
        for start in range(0, len(missing), _BATCH):
            self._compute(missing[start : start + _BATCH], side)
        for start in range(0, len(photos), _HEAD_BATCH):
            yield torch.from_numpy(self._load(photos[start : start + _HEAD_BATCH], side)).float()

    def fully_connected(self, photos: Sequence[Labelled], side: int) -> Tensor:
        """The penultimate layer's. Past 224 px, the maps are averaged down to its 7 x 7."""
        rows = []
        for maps in self.maps(photos, side):
            pooled = self._model.features[-1](maps.to(self._cluster.device))
            pooled = torch.nn.functional.adaptive_avg_pool2d(pooled, 7).flatten(1)
            head = self._model.pre_logits
            for layer in (head.fc1, head.fc2):  # timm keeps them as convolutions, which are slower
                pooled = torch.addmm(layer.bias, pooled, layer.weight.flatten(1).T).relu_()
            rows.append(pooled.cpu())
        return torch.cat(rows)

    def _compute(self, photos: Sequence[Labelled], side: int) -> None:
        prepare = timm_preprocessing(self._model)
        pictures = (prepare.to_input(prepare.whole(photo.picture(), side)) for photo in photos)
        with self._cluster.autocast():
            batch = self._model.features[:-1](as_batch(pictures, self._model))
        for photo, maps in zip(photos, batch.half().contiguous().cpu().numpy(), strict=True):
            with atomic_path(self._path(photo, side)) as draft:
                np.save(draft, maps)

    def _load(self, photos: Sequence[Labelled], side: int) -> NDArray[np.float16]:
        return np.stack([np.load(self._path(photo, side)) for photo in photos])

    def _path(self, photo: Labelled, side: int) -> Path:
        name = hashlib.sha256(bytes(photo.photo.resolve())).hexdigest()[:24]
        return self._folder / str(side) / f"{name}.npy"
