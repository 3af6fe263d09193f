"""timm is optional, and needs torchvision, so CI runs these in an environment of their own."""

import pytest
import torch

from cbof import CbofError, Classifier
from cbof.export import export
from cbof.model import PhotoNet
from cbof.model.tasks import verbs
from cbof.model.training.checkpoint import Checkpoint
from support.training import train

timm = pytest.importorskip("timm", reason="needs the backbones extra")

NAME = "mobilenetv3_small_050"


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    torch.manual_seed(0)
    model, path = timm.create_model(NAME), tmp_path_factory.mktemp("timm") / "weights.pth"
    for _ in range(40):  # gives its batch norms their statistics
        model(torch.randn(4, 3, 64, 64))
    torch.save(model.state_dict(), path)
    return path


def test_fine_tuning_at_two_depths_then_export(shapes, weights, tmp_path):
    options = {"backbone_weights": weights, "resolutions": (64, 96), "depths": 2, "codewords": 8}
    train(shapes, tmp_path, backbone=f"timm/{NAME}", epochs=2, **options)
    checkpoint, given = Checkpoint.load(tmp_path / "last.safetensors"), torch.load(weights)
    tuned = checkpoint.network.backbone.features.state_dict()
    assert torch.equal(tuned["bn1.running_mean"], given["bn1.running_mean"])
    assert 0 < (tuned["conv_stem.weight"] - given["conv_stem.weight"]).abs().max() < 1e-3
    assert checkpoint.metadata.preprocessing.mean == (0.485, 0.456, 0.406)
    assert export(tmp_path, tmp_path / "model.onnx") < 1e-3


def test_tdp_on_a_timm_backbone(shapes, weights, tmp_path):
    options = {"backbone": NAME, "backbone_weights": weights, "resolutions": (96,)}
    verbs.train(shapes, tmp_path, pooling="tdp", **options)
    export(tmp_path, tmp_path / "model.onnx")
    assert Classifier(tmp_path / "model.onnx").predict(shapes / "stripes/3.png").label == "stripes"


@pytest.mark.parametrize(
    ("name", "side", "shape"),
    [
        ("vgg11", 64, (512, 4)),
        ("resnet10t", 64, (512, 2)),
        ("convnext_atto", 64, (320, 2)),
        ("swin_tiny_patch4_window7_224", 224, (768, 7)),
        ("vit_tiny_patch16_224", 224, (192, 14)),
    ],
)
def test_other_families_give_their_last_map(name, side, shape):
    network = PhotoNet(2, backbone=name, resolution=side).eval()
    assert network.backbone.map_shapes(3, side) == [shape]
    assert network.fixed_size == (side == 224)


@pytest.mark.parametrize("name", ["resnet19", "hf-hub:timm/resnet18.a1_in1k"])
def test_only_timms_own_names_are_taken(name):
    with pytest.raises(CbofError, match="name of a timm model"):
        PhotoNet(2, backbone=name)
