"""Feature extractors by name: the paper's blocks A and B, our own, or any of timm's."""

import logging
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from cbof.model.layers.blocks import ConvNorm, small_block
from cbof.runtime.crop import Preprocessing
from cbof.runtime.errors import CbofError, first_line
from cbof.runtime.files import existing_file

OWN_BACKBONES = ("small", "strided", "a", "b")


class Backbone(nn.Module):
    """Batches of several resolutions -> for each of the last `depths` stages, their maps."""

    ends_in_pooling = False
    fixed_size = False

    def forward(self, batches: list[Tensor]) -> list[list[Tensor]]:
        raise NotImplementedError

    @torch.no_grad()
    def map_shapes(self, channels: int, resolution: int) -> list[tuple[int, int]]:
        """The channels and the side of each stage's map."""
        was_training = self.training
        image = torch.zeros(1, channels, resolution, resolution).to(next(self.parameters()))
        try:
            return [(maps.shape[1], maps.shape[2]) for (maps,) in self.eval()([image])]
        except (RuntimeError, AssertionError) as error:
            raise CbofError(
                f"the backbone cannot take {resolution} px, so choose other --resolutions: "
                f"{first_line(error)}"
            ) from error
        finally:
            self.train(was_training)


class _OwnBackbone(Backbone):
    def __init__(self, name: str, channels: int, width: int, depths: int) -> None:
        super().__init__()
        if name in ("small", "strided"):
            layers, half = small_block(channels, width), width // 2
            stem = layers[:3]
            if name == "strided":  # straight to stride 4, which makes larger pictures affordable
                stem = [ConvNorm(channels, half, stride=4, kernel=5), ConvNorm(half, half)]
            stages = [nn.Sequential(*stem), nn.Sequential(*layers[3:])]
        elif name == "a":
            stages = [_Plain(5, (channels, 32), pool=True), _Plain(5, (32, 64), pool=False)]
        else:
            stages = [
                _Plain(3, (channels, 64, 64, 128), True),
                _Plain(3, (128, 256, 256, 512), True),
            ]
        if depths > len(stages):
            raise CbofError(f"backbone {name} has {len(stages)} depths, not {depths}")
        self.stages, self._depths, self.ends_in_pooling = nn.ModuleList(stages), depths, name == "b"

    def forward(self, batches: list[Tensor]) -> list[list[Tensor]]:
        maps = [batches]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[-self._depths :]


class _Plain(nn.Sequential):
    """The paper's layers: no padding and no batch norm."""

    def __init__(self, kernel: int, channels: tuple[int, ...], pool: bool) -> None:
        super().__init__()
        for inputs, outputs in pairwise(channels):
            convolution = nn.Conv2d(inputs, outputs, kernel)
            nn.init.kaiming_normal_(convolution.weight)
            self.extend(nn.Sequential(convolution, nn.ReLU(inplace=True)))
        if pool:  # before the last ReLU: the same answer, with a quarter of the work
            self.insert(len(self) - 1, nn.MaxPool2d(2))

    def forward(self, batches: list[Tensor]) -> list[Tensor]:
        for layer in self:
            batches = [layer(batch) for batch in batches]
        return batches


class TimmBackbone(Backbone):
    """Stays in eval mode: a few small batches of mixed sizes would spoil its batch norms."""

    def __init__(self, name: str, depths: int, weights: bool | Path) -> None:
        super().__init__()
        self.features = create_timm(name, weights, features_only=True)
        stages = self.features.feature_info.get_dicts()
        last = dict(self.features.named_modules()).get(stages[-1]["module"].replace(".", "_"))
        # VGG ends in a max pooling. Both papers take the convolution before it.
        end = len(stages) - isinstance(last, nn.MaxPool2d)
        if depths > end:
            raise CbofError(f"backbone {name} has {end} depths, not {depths}")
        self._stages = slice(end - depths, end)
        self._channels_last = getattr(self.features, "output_fmt", "NCHW") == "NHWC"
        self.fixed_size = bool(self.features.pretrained_cfg.get("fixed_input_size"))
        self.preprocessing = timm_preprocessing(self.features)
        self.native_size: int = self.features.pretrained_cfg["input_size"][-1]
        self.eval()

    def train(self, mode: bool = True) -> "TimmBackbone":
        return super().train(False)

    def forward(self, batches: list[Tensor]) -> list[list[Tensor]]:
        stages = zip(*(self.features(batch)[self._stages] for batch in batches), strict=True)
        return [[x.permute(0, 3, 1, 2) if self._channels_last else x for x in s] for s in stages]


def make_backbone(
    name: str, channels: int = 3, width: int = 64, depths: int = 1, weights: bool | Path = False
) -> Backbone:
    """`weights` is for timm's: true to fetch its pretrained ones, or a file that holds them."""
    if name.lower() in OWN_BACKBONES:
        return _OwnBackbone(name.lower(), channels, width, depths)
    return TimmBackbone(name, depths, weights)


def create_timm(name: str, weights: bool | Path, role: str = "backbone", **options: Any) -> Any:
    import timm

    name = name.removeprefix("timm/")
    if ":" in name or not timm.is_model(name):  # a prefix would name a source to read from
        others = "small, strided, A, B" if role == "backbone" else "dinov2"
        raise CbofError(f"{role} {name!r} is not {others} or the name of a timm model")
    if isinstance(weights, Path):
        options["pretrained_cfg_overlay"] = {"file": str(existing_file(weights, "weights file"))}
    logging.getLogger("timm").setLevel(logging.ERROR)  # it lists the head's weights, which we drop
    try:
        return timm.create_model(name, pretrained=bool(weights), **options)
    except Exception as error:  # the hub's, the file's and timm's own share no narrower base
        raise CbofError(f"cannot load {role} {name}: {first_line(error)[:200]}") from error


def timm_licence(model: Any) -> str:
    return model.pretrained_cfg.get("license") or "see their model card"


def timm_preprocessing(model: Any) -> Preprocessing:
    mean, deviation = (tuple(model.pretrained_cfg[key]) for key in ("mean", "std"))
    return Preprocessing("scale", colour="rgb", mean=mean, deviation=deviation)
