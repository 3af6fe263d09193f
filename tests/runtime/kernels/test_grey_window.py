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


@pytest.fixture(autouse=True, scope="module")
def _sanitized_build():
    with pytest.MonkeyPatch.context() as patch:
        if library := os.environ.get("CBOF_TEST_LIBRARY"):
            patch.setattr(native, "custom_op_library", lambda: library)
            native._library.cache_clear()
        yield


def axis_weights(centre, step, outputs, size):
    samples = samples_per_side(step)
    places = (
        centre - 0.5 + step / samples * (np.arange(outputs * samples) - (outputs * samples - 1) / 2)
    )
    tents = np.clip(1 - np.abs(places[:, None] - np.arange(size)), 0, None)
    return tents.reshape(outputs, samples, size).mean(1)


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
    grey = image @ [0.114, 0.587, 0.299] if colour else image
    rows, columns = (axis_weights(centre[i], step, size[i], shape[1 - i]) for i in (1, 0))
    window = resample(image, centre, step, size)
    assert np.abs(window - rows @ grey @ columns.T).max() < 3  # on noise; weights have 8 bits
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
