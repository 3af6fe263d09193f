"""The fused op inside onnxruntime, on every path that this CPU runs."""

import os

import numpy as np
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cbof.benchmarks.support.reference import KINDS, bof_histogram, case, cases
from cbof.export.portable_op import portable_function, single_op_model
from cbof.runtime import custom_op_library
from cbof.runtime.native import kernel_paths


def session(grid, *weights, threads=1, fused=True, body=False):
    """Without its body, the graph can run only through the kernel."""
    model = single_op_model(grid, *weights)
    if body:
        model.functions.append(portable_function(grid))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    if fused:
        options.register_custom_ops_library(
            os.environ.get("CBOF_TEST_LIBRARY", custom_op_library())
        )
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def run(x, codebook, sigma, grid, **options):
    return session(grid, codebook, sigma, **options).run(None, {"X": x})[0]


@pytest.fixture(params=["avx512", "avx2", "neon", "portable"])
def path(request, monkeypatch):
    if request.param not in kernel_paths():
        pytest.skip(f"this CPU lacks {request.param}, which test_builds.py emulates")
    monkeypatch.setenv("CBOF_KERNEL", request.param)


def test_matches_float64(path):
    for inputs in cases():
        np.testing.assert_allclose(run(*inputs), bof_histogram(*inputs), rtol=0, atol=1e-4)


@settings(max_examples=150)
@given(
    st.integers(1, 200),
    st.integers(1, 40),
    st.integers(1, 4),
    st.tuples(st.integers(0, 14), st.integers(0, 14)),
    st.sampled_from(KINDS),
)
def test_matches_float64_at_any_shape(path, channels, codewords, grid, extra, kind):
    inputs = case(channels, codewords, grid, grid + extra[0], grid + extra[1], 2, kind)
    np.testing.assert_allclose(run(*inputs), bof_histogram(*inputs), rtol=0, atol=1e-4)


@pytest.mark.parametrize("channels", [2, 64, 512])
def test_single_positions_hold_between_the_quick_and_exact_routes(path, channels):
    """Sweeps distance and width across the point where float32 stops being enough."""
    random = np.random.default_rng(channels)
    for gap in np.logspace(-4, 1, 11):
        for width in (0.003, 0.03, 0.3, 3):
            codebook = np.abs(random.standard_normal((1, 8, channels))) * 4
            codebook[0, 1] = codebook[0, 0] + gap * random.standard_normal(channels)
            x = codebook[0, :2].mean(0) + gap * random.standard_normal((100, channels)) / 4
            inputs = [
                a.astype(np.float32) for a in (x[..., None, None], codebook, np.full((1, 8), width))
            ]
            np.testing.assert_allclose(
                run(*inputs, 1), bof_histogram(*inputs, 1), rtol=0, atol=1e-4
            )


def test_weights_may_be_inputs(path):
    running = session(2)
    for seed in range(2):
        x, codebook, sigma, grid = case(10, 6, 2, 5, 5, seed=seed)
        (answer,) = running.run(None, {"X": x, "codebook": codebook, "sigma": sigma})
        np.testing.assert_allclose(answer, bof_histogram(x, codebook, sigma, grid), atol=1e-5)


def test_threads_change_no_bit(path):
    inputs = case(32, 16, 2, 70, 61, count=3)
    assert np.array_equal(run(*inputs, threads=1), run(*inputs, threads=3))


def test_nan_stays_in_its_own_region(path):
    x, codebook, sigma, grid = case(8, 4, 2, 6, 6)
    clean = run(x, codebook, sigma, grid)
    x[0, 3, 0, 3] = np.nan
    answer = run(x, codebook, sigma, grid)
    assert np.isnan(answer[0, 4:8]).all()
    assert np.array_equal(np.delete(answer, np.s_[4:8]), np.delete(clean, np.s_[4:8]))


def test_empty_batch():
    assert run(*case(4, 3, 2, 4, 4, count=0)).shape == (0, 12)


@pytest.mark.parametrize(
    ("x", "codebook", "sigma", "grid", "message"),
    [
        ((1, 4, 1, 5), (4, 3, 4), (4, 3), 2, "smaller than the grid"),
        ((1, 4, 5, 0), (4, 3, 4), (4, 3), 2, "smaller than the grid"),
        ((1, 5, 4, 4), (4, 3, 4), (4, 3), 2, r"X must be \[N, 4, H, W\]"),
        ((4, 4, 4), (4, 3, 4), (4, 3), 2, "X must be"),
        ((), (4, 3, 4), (4, 3), 2, "X must be"),
        ((1, 4, 4, 4), (3, 3, 4), (3, 3), 2, "codebook must be"),
        ((1, 4, 4, 4), (4, 0, 4), (4, 0), 2, "codebook must be"),
        ((1, 4, 4, 4), (12, 4), (4, 3), 2, "codebook must be"),
        ((1, 4, 4, 4), (4, 3, 4), (4, 3), 2**32 + 2, "codebook must be"),
        ((1, 4, 4, 4), (4, 3, 4), (4, 2), 2, "sigma must be"),
        ((1, 4, 4, 4), (4, 3, 4), (12,), 2, "sigma must be"),
        ((1, 4, 4, 4), (4, 3, 4), (4, 3), 0, "grid must be"),
        ((1, 4, 4, 4), (4, 3, 4), (4, 3), -2, "grid must be"),
    ],
)
def test_wrong_shapes_are_errors(x, codebook, sigma, grid, message):
    x, codebook, sigma = (np.ones(shape, np.float32) for shape in (x, codebook, sigma))
    with pytest.raises(Exception, match=message):
        run(x, codebook, sigma, grid)
    with pytest.raises(Exception, match=message):
        session(grid).run(None, {"X": x, "codebook": codebook, "sigma": sigma})


@pytest.mark.parametrize("width", [0, -1, np.nan])
def test_widths_must_be_positive(width):
    x, codebook, sigma, grid = case(4, 3, 1, 2, 2)
    sigma[0, 1] = width
    with pytest.raises(Exception, match="sigma must be positive"):
        run(x, codebook, sigma, grid)


def test_an_unknown_path_is_an_error(monkeypatch):
    monkeypatch.setenv("CBOF_KERNEL", "abacus")
    with pytest.raises(Exception, match=r"abacus.*portable"):
        run(*case(4, 3, 1, 2, 2))


def test_the_kernel_is_preferred_to_the_body():
    inputs = case(64, 32, 2, 2, 2, count=8, kind="twins")  # beyond the body's float32
    np.testing.assert_allclose(run(*inputs, body=True), bof_histogram(*inputs), atol=1e-4)


@pytest.mark.parametrize("kind", ["plain", "offset", "zero"])
@pytest.mark.parametrize("shape", [(8, 5, 1, 3, 4), (64, 32, 2, 7, 9), (5, 3, 3, 3, 11)])
def test_portable_body_matches_float64(shape, kind):
    inputs = case(*shape, count=2, kind=kind)
    np.testing.assert_allclose(
        run(*inputs, fused=False, body=True), bof_histogram(*inputs), atol=1e-4
    )
