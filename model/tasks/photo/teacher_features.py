"""A large pretrained network's features of each photo, computed once and kept."""

import hashlib
import logging
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from cbof.model.data.checksum import file_crc
from cbof.model.layers.blocks import as_batch
from cbof.model.networks.backbones import create_timm, timm_licence, timm_preprocessing
from cbof.model.training.cluster import Cluster
from cbof.runtime.errors import CbofError, first_line
from cbof.runtime.files import write_atomically
from cbof.runtime.images import Image

_log = logging.getLogger("cbof")

_DINOV2 = {
    f"{maker}dinov2{size}": f"vit_{size[1:] or 'small'}_patch14_dinov2.lvd142m"
    for maker in ("", "facebook/")
    for size in ("", "-small", "-base", "-large")
}
_PATCHES = 12  # a side, for a transformer: as many as our own networks' maps have at 96 px
_BATCH = 8
_TELL_EVERY_SECONDS = 20


class Teacher:
    """One of timm's networks, with its weights from a file or else from the hub."""

    def __init__(self, name: str, weights: Path | None, cluster: Cluster) -> None:
        self.name = _DINOV2.get(name.lower(), name.removeprefix("timm/"))
        # A transformer needs telling that it will not get the size that it was trained at.
        patched = {"dynamic_img_size": True} if self.name.startswith(("vit_", "deit")) else {}
        network = create_timm(self.name, weights or True, "teacher", num_classes=0, **patched)
        self.licence, self._preprocessing = timm_licence(network), timm_preprocessing(network)
        self._side: int = network.pretrained_cfg["input_size"][-1]
        if patched:
            self._side = _PATCHES * network.patch_embed.patch_size[0]
        self._key = f"{self.name} {weights and file_crc(weights)}".encode()
        exact = cluster.suited_to(network).precision == "float32"
        self._dtype = torch.float32 if exact else torch.bfloat16
        self._network = network.eval().to(cluster.device, self._dtype)

    def maps(self, images: Iterable[Image], folder: Path) -> Iterator[Tensor]:
        """Each image's H x W x D features. They are kept in the folder, by the picture itself."""
        pictures = (self._preprocessing.whole(image, self._side) for image in images)
        told, done = time.monotonic(), 0
        while batch := list(islice(pictures, _BATCH)):
            names = (hashlib.sha256(self._key + x.tobytes()).hexdigest()[:32] for x in batch)
            paths = [folder / f"{name}.safetensors" for name in names]
            known = {path: x for path in paths if (x := _kept(path)) is not None}
            if new := {path: x for path, x in zip(paths, batch, strict=True) if path not in known}:
                for path, features in zip(new, self._computed(new.values()), strict=True):
                    known[path] = features.contiguous()
                    write_atomically(path, safetensors.torch.save({"features": known[path]}))
            yield from (known[path].float() for path in paths)
            done += len(batch)
            if time.monotonic() - told > _TELL_EVERY_SECONDS:
                _log.info("The teacher has seen %d photos", done)
                told = time.monotonic()

    @torch.no_grad()
    def _computed(self, pictures: Iterable[Image]) -> Tensor:
        batch = as_batch(map(self._preprocessing.to_input, pictures), self._network)
        try:
            maps: Tensor = self._network.forward_intermediates(
                batch.to(self._dtype), indices=1, norm=True, intermediates_only=True
            )[0]
        except (RuntimeError, AssertionError, AttributeError) as error:
            raise CbofError(f"{self.name} cannot be a teacher: {first_line(error)}") from error
        if not maps.isfinite().all():
            raise CbofError(f"teacher {self.name} gives features that are not numbers")
        return maps.permute(0, 2, 3, 1).to("cpu", torch.bfloat16)


def _kept(path: Path) -> Tensor | None:
    """A damaged file is as good as none."""
    try:
        return safetensors.torch.load(path.read_bytes())["features"]
    except (FileNotFoundError, KeyError, safetensors.SafetensorError):
        return None
