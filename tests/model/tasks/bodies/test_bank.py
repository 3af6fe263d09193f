import cv2
import numpy as np
import pytest
import torch
from scipy.ndimage import map_coordinates

from cbof import CbofError
from cbof.model.data.items import BodyScene
from cbof.model.tasks.bodies import camera
from cbof.model.tasks.bodies.pixels import Pixels, Windows
from cbof.model.tasks.person.samples import PREPROCESSING
from support.figures import bank_of, write_figures


@pytest.fixture
def photo(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (9, 13, 3), np.uint8)
    cv2.imwrite(str(tmp_path / "a.png"), image := cv2.resize(noise, (131, 90)))
    return image, Pixels([BodyScene(tmp_path / "a.png", ())], "cpu")


@pytest.mark.parametrize("way", ["warped", "gathered"])
def test_both_ways_of_cutting_agree_with_float64(photo, way):
    (image, pixels), _ = photo, torch.manual_seed(0)
    centres, sizes = torch.rand(20, 2) * 150 - 10, torch.randn(20, 2) * 50
    windows = Windows.of(torch.zeros(20, dtype=int), centres, sizes, torch.randn(20))
    cut = getattr(pixels, way)(windows, torch.tensor([[131, 90]] * 20), 16).numpy()
    steps = (np.arange(16) + 0.5) / 16 - 0.5
    for centre, axes, got in zip(centres.numpy(), windows.axes.numpy(), cut, strict=True):
        x, y = np.tensordot(axes, np.meshgrid(steps, steps), 1) + centre[:, None, None] - 0.5
        red = map_coordinates(image[..., 2].astype(float), (y, x), order=1, mode="reflect")
        assert got[..., 0] == pytest.approx(red, abs=1.5)


@pytest.mark.parametrize("side", [20, 40, 80])
def test_training_sees_what_the_runtime_cuts(photo, side):
    (image, pixels), planes = photo, np.empty((3, 16, 16), np.float32)
    PREPROCESSING.window_into(planes, image, (60, 44), side / 16)
    window = Windows.of(torch.tensor([0]), torch.tensor([[60.0, 44]]), torch.full((1, 2), side))
    assert np.abs(camera.as_input(pixels.cut(window, 16))[0].numpy() - planes).mean() < 0.03


def test_every_photo_that_cannot_be_read_is_named(tmp_path):
    data = write_figures(tmp_path)
    for name in ("3.png", "7.png"):
        (data / name).write_bytes(b"not a picture")
    with pytest.raises(CbofError, match=r"3\.png is damaged.*7\.png is damaged"):
        bank_of(data)


def test_a_name_means_one_person_within_its_own_set_alone(tmp_path):
    bank = bank_of(write_figures(tmp_path / "a", 8), write_figures(tmp_path / "b", 8))
    bodies = torch.arange(16).repeat(20)
    others = bank.same_people(bodies)
    assert (others % 4 == bodies % 4).all() and (others // 8 == bodies // 8).all()
    assert (others != bodies).any()


def test_some_cameras_are_grey_most_keep_the_hue_and_a_pair_shares_one():
    torch.manual_seed(0)
    pictures = camera.filmed(torch.tensor([0.6, 0.2, 0.2]).view(3, 1, 1).repeat(200, 1, 24, 24), 2)
    assert pictures.shape == (200, 3, 16, 16)
    grey = (pictures - pictures[:, :1]).abs().amax((1, 2, 3)) < 1e-3
    assert 6 <= grey.sum() <= 40 and (grey[::2] == grey[1::2]).all()
    assert (pictures[~grey].mean((2, 3)).argmax(1) == 0).float().mean() > 0.85
