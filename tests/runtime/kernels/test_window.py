"""The native crop, against float64 and against the OpenCV path that turned crops take."""

import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cbof import CbofError
from cbof.runtime import native
from cbof.runtime.crop import Preprocessing, resample, samples_per_side
from cbof.runtime.geometry.boxes import Square
from support.windows import (
    ROUNDING,
    awkward_windows,
    axis_weights,
    exact_window,
    windows_on_the_grid,
)


@pytest.fixture(autouse=True, scope="module")
def _sanitized_build():
    with pytest.MonkeyPatch.context() as patch:
        if library := os.environ.get("CBOF_TEST_LIBRARY"):
            patch.setattr(native, "custom_op_library", lambda: library)
            native._library.cache_clear()
        yield


@settings(max_examples=200)
@given(
    shape=st.tuples(st.integers(1, 70), st.integers(1, 70)),
    colour=st.booleans(),
    centre=st.tuples(st.floats(-40, 110), st.floats(-40, 110)),
    step=st.floats(0.05, 32),
    size=st.tuples(st.integers(1, 40), st.integers(1, 40)),
)
def test_it_samples_where_float64_does(shape, colour, centre, step, size):
    image = np.random.default_rng(shape).integers(0, 256, (*shape, 3)[: 2 + colour], np.uint8)
    window = resample(image, centre, step, size)
    assert np.abs(window - exact_window(image, centre, step, (1, *size[::-1]))).max() < ROUNDING
    assert np.abs(window - resample(image, centre, step, size, turn=1e-9).astype(int)).max() < 9


@given(
    st.sampled_from(["standardise", "log"]),
    st.integers(1, 256),
    st.floats(2, 3000),
    st.integers(1, 50),
)
def test_flight_gives_the_network_what_training_does(normalise, levels, side, resolution):
    image = np.random.default_rng(levels).integers(0, levels, (60, 70, 3), np.uint8)
    prepare, face = Preprocessing(normalise, 1.3), Square(33.3, 28.1, side)
    given = np.full((1, resolution, resolution), np.nan, np.float32)
    crop = prepare.cut_into(given, image, face, resolution)
    np.testing.assert_array_equal(crop, prepare.cut(image, face, resolution))
    np.testing.assert_allclose(given[0], prepare.to_input(crop), atol=1e-4)
    if normalise == "standardise":
        np.testing.assert_allclose(given[0], (crop - crop.mean()) / (crop.std() + 4), atol=1e-4)


@given(st.integers(1, 150), st.integers(16, 500), st.booleans(), st.booleans())
def test_a_whole_frame_is_stretched_as_float64_and_training_do(short, long, tall, colour):
    size = (long, short) if tall else (short, long)
    image = np.random.default_rng(size).integers(0, 256, (*size, 3)[: 2 + colour], np.uint8)
    prepare = Preprocessing("scale", colour="rgb", mean=(0.0,) * 3, deviation=(1 / 255,) * 3)
    samples, (planes,) = samples_per_side(max(size) / 16), prepare.batch_of_one(image, 16)
    rows, columns = (axis_weights(x / 2, x / 16, 16, x, samples) for x in size)
    exact = rows @ np.atleast_3d(image).transpose(2, 0, 1)[::-1] @ columns.T
    assert np.abs(planes - exact).max() < ROUNDING
    assert np.abs(planes - prepare.whole(image, 16).transpose(2, 0, 1)).max() < ROUNDING + 1


def filled(prepare, image, centre, step, shape):
    planes = np.full(shape, np.nan, np.float32)
    prepare.window_into(planes, image, centre, step)
    return planes


def test_each_plane_goes_through_its_own_table():
    for image, centre, step, shape in awkward_windows():
        mean, deviation = (0.2, 0.5, 0.7)[: shape[0]], (0.1, 0.3, 2.0)[: shape[0]]
        colour = "rgb" if shape[0] == 3 else "grey"
        prepare = Preprocessing("scale", colour=colour, mean=mean, deviation=deviation)
        levels = (filled(prepare, image, centre, step, shape).T * deviation + mean).T * 255
        error = levels - exact_window(image, centre, step, shape)
        assert np.abs(error).max() < ROUNDING


@pytest.mark.parametrize("step", [1, 2])
def test_whole_steps_on_the_pixel_grid_are_exact(step):
    image = np.random.default_rng(0).integers(0, 256, (20 * step, 150 * step, 3), np.uint8)
    image.flags.writeable = False
    means = image.reshape(20, step, 150, step, 3).mean((1, 3)).transpose(2, 0, 1)[::-1]
    prepare = Preprocessing("log", colour="rgb")
    planes = filled(prepare, image, (75 * step, 10 * step), step, means.shape)
    np.testing.assert_allclose(planes, np.log(np.floor(means + 0.5) + 16) - 4.5, atol=1e-6)


def test_a_tile_on_the_grid_has_the_bits_of_one_a_hair_off_it():
    for image, (x, y), step, shape in windows_on_the_grid():
        prepare = Preprocessing("log", colour="rgb" if shape[0] == 3 else "grey")
        on, off = (filled(prepare, image, (x + hair, y), step, shape) for hair in (0, 1e-6))
        np.testing.assert_array_equal(on, off)


@pytest.mark.parametrize("normalise", ["standardise", "log"])
def test_a_grey_window_is_the_input_that_its_bytes_give(normalise):
    image = np.random.default_rng(0).integers(0, 256, (60, 70, 3), np.uint8)
    prepare = Preprocessing(normalise)
    expected = prepare.to_input(resample(image, (20, 50), 1.7, (21, 34)))
    planes = filled(prepare, image, (20, 50), 1.7, (1, 34, 21))
    np.testing.assert_allclose(planes[0], expected, atol=1e-4)


@pytest.mark.parametrize(
    "planes",
    [
        np.zeros((1, 4, 4), np.float32),
        np.zeros((3, 4, 4)),
        np.zeros((3, 0, 4), np.float32),
        np.zeros((3, 4, 8), np.float32)[..., ::2],
        np.frombuffer(bytes(192), np.float32).reshape(3, 4, 4),
    ],
)
def test_planes_that_cannot_be_filled_are_refused(planes):
    prepare = Preprocessing("log", colour="rgb")
    with pytest.raises(CbofError):
        prepare.window_into(planes, np.zeros((9, 9, 3), np.uint8), (4, 4), 1)


@pytest.mark.parametrize("centre", [(1e300, 5), (5, -1e300), (np.nan, 5), (np.inf, -np.inf)])
def test_far_outside_is_black(centre):
    assert not resample(np.full((9, 9, 3), 255, np.uint8), centre, 2, (4, 4)).any()


@pytest.mark.parametrize("step", [1, 2.5, 4, 7])
def test_white_stays_white_and_a_view_is_read_as_it_looks(step):
    image = np.zeros((99, 200, 3), np.uint8)
    image[:, ::2] = 255
    assert (resample(image[:, ::2], (50.3, 49.1), step, (8, 8)) == 255).all()


@pytest.mark.parametrize(
    "image", [np.zeros((9, 9)), np.zeros((9, 9, 4), np.uint8), np.zeros((0, 9), np.uint8)]
)
def test_other_arrays_are_refused(image):
    with pytest.raises(CbofError):
        resample(image, (4, 4), 1, (4, 4))
