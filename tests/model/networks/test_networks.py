"""Everything that the CBoF paper describes: built, checked against its equations and exported."""

import cv2
import numpy as np
import onnx
import pytest
import torch
from torch import nn

from cbof import CbofError, Classifier
from cbof.export import export
from cbof.model import POOLINGS, BoFPool, LinearBoFPool, PhotoNet, make_pooling
from cbof.model.networks.crop_nets import PoseNet
from cbof.model.tasks.pose.task import _rotation_losses
from cbof.model.training.checkpoint import BEST, Checkpoint
from cbof.runtime.crop import Preprocessing
from cbof.runtime.geometry import rotation
from cbof.runtime.inference.metadata import Metadata, Rung

MNIST = {"outputs": 10, "backbone": "A", "channels": 1, "hidden": 1000, "resolution": 28}
AFLW = {"outputs": 1, "backbone": "B", "hidden": 1000, "resolution": 64}


@pytest.mark.parametrize(
    ("options", "count"),
    [
        (MNIST | {"pooling": "flatten"}, 1_035_010),
        (MNIST | {"pooling": "max"}, 75_010),
        (MNIST | {"pooling": "spp"}, 331_010),
        (MNIST | {"grid": 1}, 45_090),
        (MNIST, 147_330),
        (MNIST | {"codewords": 64}, 283_650),
        (AFLW | {"pooling": "flatten"}, 61_954_001),
        (AFLW | {"pooling": "max"}, 514_001),
        (AFLW | {"pooling": "spp"}, 2_562_001),
        (AFLW | {"grid": 1, "codewords": 128}, 195_665),
        (AFLW, 195_665),
    ],
)
def test_the_papers_parameter_counts(options, count, monkeypatch):
    monkeypatch.setattr(nn.init, "orthogonal_", lambda weight: weight)  # slow at 62 million
    assert PhotoNet(**options).parameters_after_backbone == count


def quarters(maps):
    """Of a 5 x 7 map, as N x P x D in float64."""
    parts = [maps[..., i, j] for i in (slice(2), slice(2, 5)) for j in (slice(3), slice(3, 7))]
    return [part.double().flatten(2).mT.numpy() for part in parts]


@torch.no_grad()
def test_each_pooling_at_an_odd_size():
    maps = torch.randn(3, 6, 5, 7, generator=torch.Generator().manual_seed(0))
    parts, whole = quarters(maps), maps.flatten(2).numpy()
    hard, linear = make_pooling("cbof-hard", 6, 4).eval(), make_pooling("cbof-linear", 6, 4)
    hard.sigma.uniform_(0.5, 1.5)
    linear.bias.normal_()
    votes = [
        np.eye(4)[(np.linalg.norm(x[:, :, None] - v, axis=3) / sigma).argmin(2)]
        for x, v, sigma in zip(parts, hard.codebook.numpy(), hard.sigma.numpy(), strict=True)
    ]
    odds = [
        np.exp(x @ w.T + b)
        for x, w, b in zip(parts, linear.codebook.numpy(), linear.bias.numpy(), strict=True)
    ]
    for pool, expected in (
        (make_pooling("max", 6), [whole.max(2)]),
        (make_pooling("average", 6), [whole.mean(2)]),
        (make_pooling("grid-average", 6), [x.mean(1) for x in parts]),
        (make_pooling("spp", 6), [whole.max(2), *(x.max(1) for x in parts)]),
        (hard, [x.mean(1) for x in votes]),
        (linear, [(x / x.sum(2, keepdims=True)).mean(1) for x in odds]),
    ):
        np.testing.assert_allclose(pool(maps), np.hstack(expected), atol=1e-6)
        assert pool.out_features == np.hstack(expected).shape[1]


def test_hard_assignment_still_learns():
    pool = BoFPool(4, 3, hard=True)
    pool(torch.randn(2, 4, 4, 4))[:, 0].sum().backward()
    assert pool.codebook.grad.abs().sum() > 0


def test_the_linear_form_starts_at_the_k_means_centres():
    centres = torch.eye(3) * 5 + 20
    maps = centres.repeat(8, 1).T.reshape(1, 3, 4, 6) + torch.randn(4, 3, 4, 6) / 100
    (pool := LinearBoFPool(3, 3, grid=1)).init_kmeans(maps)
    votes = pool(centres[:, :, None, None])
    assert sorted(votes.argmax(1).tolist()) == [0, 1, 2]
    assert votes.amax(1).min() > 0.7


VARIANTS = [{"pooling": name} for name in POOLINGS if name not in ("average", "max", "conv-max")]
VARIANTS += [{"backbone": "A", "depths": 2, "grid": 3}, {"backbone": "B", "pooling": "conv-max"}]


@pytest.mark.parametrize(
    "options", VARIANTS, ids=lambda options: " ".join(map(str, options.values()))
)
def test_every_variant_exports_and_is_right_at_odd_sizes(options, tmp_path):
    torch.manual_seed(0)
    network = PhotoNet(3, width=16, codewords=5, hidden=8, resolution=32, **options).eval()
    prepare = Preprocessing("scale", 1.0, "rgb", (0.5,) * 3, (0.25,) * 3)
    metadata = Metadata("classification", prepare, (Rung(32, 1.0),), "", "", tuple("abc"))
    Checkpoint(network, metadata).save(tmp_path / BEST)
    export(tmp_path, path := tmp_path / "model.onnx")
    fused = [node for node in onnx.load(path).graph.node if node.domain == "ai.cbof"]
    is_cbof = options.get("pooling", "cbof") == "cbof"
    assert len(fused) == options.get("depths", 1) * is_cbof
    run = Classifier(path).model.run
    for size in [(32, 32)] if network.fixed_size else [(29, 43), (75, 31)]:
        batch = torch.randn(3, 3, *size)
        np.testing.assert_allclose(run(batch.numpy()), network(batch).detach(), atol=2e-4)
    assert network.fixed_size == (options.get("pooling") == "flatten")


class TwoGrids(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.head = nn.Conv2d(3, 6, 3), nn.Linear(4 + 45, 2)
        self.coarse, self.fine = BoFPool(6, 4, grid=1), BoFPool(6, 5, grid=3)

    def forward(self, x):
        x = self.conv(x).relu()
        return self.head(torch.cat([self.coarse(x), self.fine(x)], 1))


def test_a_users_own_module(tmp_path):
    network, path = TwoGrids().train(), tmp_path / "own.onnx"
    export(network, path, resolutions=(24, 40), class_names=["=no", "yes"])
    assert network.training
    image = np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8)
    answer = Classifier(path).predict(image)
    rgb = torch.from_numpy(image[..., ::-1].transpose(2, 0, 1) / np.float32(255))
    assert answer.resolution == 40
    assert list(answer.scores.values()) == pytest.approx(
        network(rgb[None]).softmax(1)[0].tolist(), abs=1e-5
    )


def test_opencv_runs_a_plain_classifier(classifier_run, tmp_path):
    export(classifier_run, path := tmp_path / "plain.onnx", plain=True)
    network, batch = cv2.dnn.readNetFromONNX(str(path)), torch.randn(2, 3, 37, 29)
    network.setInput(batch.numpy())
    expected = Checkpoint.load(classifier_run).network(batch).detach()
    np.testing.assert_allclose(network.forward(), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("network", "options", "message"),
    [
        (TwoGrids(), {"class_names": ["one"]}, "each of its 2 outputs"),
        (TwoGrids(), {"resolutions": (4,)}, "resolutions are from 16"),
        (nn.Conv2d(3, 2, 1), {}, "must give N x C"),
        (BoFPool(8, 2), {}, "1 or 3 channels, not 8"),
    ],
)
def test_a_module_that_cannot_be_served_is_named(network, options, message, tmp_path):
    with pytest.raises(CbofError, match=message):
        export(network, tmp_path / "own.onnx", **options)
    assert not list(tmp_path.iterdir())


def test_a_grown_network_answers_as_before_and_loads_by_its_arguments():
    network, crops = PoseNet(width=16).eval(), torch.randn(3, 1, 32, 32)
    before = network(crops)
    network.grow(4)
    loaded = PoseNet(**network.arguments).eval()
    loaded.load_state_dict(network.state_dict())
    torch.testing.assert_close(loaded(crops), before)
    with pytest.raises(CbofError, match="only add"):
        network.grow(3)


def test_a_mirrored_network_gives_a_mirror_image_the_mirrored_answer():
    network, crops = PoseNet(width=16, mirrored=True).eval(), torch.randn(3, 1, 32, 40)
    torch.nn.init.normal_(network.head[-1].weight, std=3)
    for row, twin in zip(network(crops).tolist(), network(crops.flip(3)).tolist(), strict=True):
        pose = rotation.mirrored(rotation.from_6d(row[:6]))
        assert rotation.degrees_between(pose, rotation.from_6d(twin[:6])) < 0.01
        assert twin[6:] == pytest.approx([-row[6], *row[7:]], abs=1e-4)


@pytest.mark.parametrize(("yaw", "weight"), [(0, 0), (60, 0.876), (-85, 3.603)])
def test_the_loss_weighs_a_profiles_nod_and_not_its_turn(yaw, weight):
    def matrix(*turns):
        pose = rotation.from_angles(yaw, 0, 0)
        return torch.tensor([rotation.to_matrix(rotation.multiply(*turns, pose))]).double()

    true, small = matrix(rotation.IDENTITY), np.radians(1)
    nodded, turned = matrix(rotation.from_vector(0, 0, 1)), matrix(rotation.from_vector(0, 1, 0))
    losses = [float(_rotation_losses(x, true)) / small for x in (nodded, turned)]
    assert losses == pytest.approx([2**0.5 + weight, 2**0.5], abs=0.01)


@pytest.mark.parametrize("pooling", [name for name in POOLINGS if name != "flatten"])
def test_every_pooling_learns_in_mixed_precision(pooling):
    options = {"pooling": pooling, "width": 8, "codewords": 4, "hidden": 8}
    for network in (PoseNet(**options), PhotoNet(outputs=3, channels=1, **options)):
        with torch.autocast("cpu", torch.bfloat16):
            answers = network(torch.randn(4, 1, 32, 32))
        answers.square().sum().backward()
        assert answers.dtype == torch.float32
        assert all(x.grad.isfinite().all() for x in network.head.parameters())
