"""timm is optional, and needs torchvision, so CI runs these in an environment of their own."""

import pytest
import torch
from safetensors.torch import load_file

from cbof import CbofError, Classifier
from cbof.export import export
from cbof.model import PhotoNet
from cbof.model.tasks import verbs
from cbof.model.training.checkpoint import Checkpoint
from support.training import train, trainer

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


def test_by_default_a_backbone_starts_as_its_probe_and_keeps_it_until_beaten(
    shapes, weights, tmp_path
):
    options = {"backbone": NAME, "backbone_weights": weights, "resolutions": (64, 96)}
    run = trainer(shapes, tmp_path, epochs=1, backbone_rate=0.003, **options)
    assert run.network.parameters_after_backbone == 3 * (288 + 1)
    assert max(rung.error for rung in run.starting_ladder) < 40  # chance is 67
    list(run.run())
    best = Checkpoint.load(tmp_path).metadata.ladder
    assert sum(x.error for x in best) <= sum(x.error for x in run.starting_ladder)


@pytest.mark.parametrize(("name", "side"), [("vit_tiny_patch16_224", 12), ("test_resnet", 5)])
def test_a_transformer_or_a_convolutional_network_teaches(shapes, tmp_path, name, side):
    torch.save(timm.create_model(name).state_dict(), file := tmp_path / "teacher.pth")
    run, options = tmp_path / "run", {"resolutions": (32,), "width": 16, "epochs": 1}
    verbs.train(shapes, run, teacher=name, teacher_weights=file, **options)
    (features,) = load_file(next((run / "teacher").iterdir())).values()
    assert features.shape[:2] == (side, side)
    assert Checkpoint.load(run).metadata.terms == f"{name}'s weights: apache-2.0"
    with pytest.raises(CbofError, match="teacher 'dino' is not dinov2 or the name of a timm"):
        verbs.train(shapes, run, teacher="dino")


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
