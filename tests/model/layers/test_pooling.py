import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cbof import CbofError
from cbof.benchmarks.support.reference import bof_histogram, case
from cbof.model import BoFPool
from cbof.model.layers.blocks import ConvNorm
from cbof.model.tasks.pose.task import rotation_matrices
from cbof.runtime.geometry import rotation


def layer(codebook, sigma, grid):
    pool = BoFPool(codebook.shape[2], codebook.shape[1], grid)
    pool.load_state_dict({"codebook": torch.from_numpy(codebook), "sigma": torch.from_numpy(sigma)})
    return pool


@given(
    st.integers(1, 40),
    st.integers(1, 12),
    st.integers(1, 3),
    st.tuples(st.integers(0, 6), st.integers(0, 6)),
    st.sampled_from(["plain", "large", "offset", "equal", "twins", "zero"]),
)
def test_matches_float64(channels, codewords, grid, extra, kind):
    x, *rest = case(channels, codewords, grid, grid + extra[0], grid + extra[1], 2, kind)
    answer = layer(*rest)(torch.from_numpy(x))
    assert answer.dtype == torch.float32
    np.testing.assert_allclose(answer.detach(), bof_histogram(x, *rest), atol=1e-4)


def test_its_only_parameters_are_codewords_and_widths():
    shapes = {name: tuple(value.shape) for name, value in BoFPool(64, 32).state_dict().items()}
    assert shapes == {"codebook": (4, 32, 64), "sigma": (4, 32)}


def test_gradients_match_finite_differences():
    x, codebook, sigma, grid = case(3, 4, 2, 3, 5)
    pool = layer(codebook, sigma, grid)

    def pooled(x, codebook, sigma):
        return torch.func.functional_call(pool, {"codebook": codebook, "sigma": sigma}, x)

    inputs = [torch.from_numpy(array).double().requires_grad_() for array in (x, codebook, sigma)]
    assert torch.autograd.gradcheck(pooled, inputs)


@pytest.mark.parametrize("kind", ["equal", "zero"])
def test_gradients_are_finite_on_a_codeword(kind):
    x, *rest = case(8, 4, 2, 4, 4, kind=kind)
    pool, x = layer(*rest), torch.from_numpy(x).requires_grad_()
    (pool(x) * torch.arange(16)).sum().backward()
    assert all(value.grad.abs().max() < 100 for value in (x, pool.codebook, pool.sigma))


def test_kmeans_finds_each_regions_own_clusters():
    torch.manual_seed(0)
    levels = torch.tensor([[0.0, 100], [200, 300]]).repeat_interleave(3, 0).repeat_interleave(3, 1)
    features = levels + 10 * torch.randint(2, (20, 1, 6, 6)) + 0.01 * torch.randn(20, 2, 6, 6)
    pool = BoFPool(2, 2)
    pool.init_kmeans(features.split(5))
    found = pool.codebook.detach()[:, :, 0].sort().values
    np.testing.assert_allclose(found, [[0, 10], [100, 110], [200, 210], [300, 310]], atol=0.02)
    np.testing.assert_allclose(pool.sigma.detach(), 10 * 2**0.5 / 2, atol=0.05)


@pytest.mark.parametrize(
    ("shape", "message"), [((1, 4, 1, 5), "smaller than"), ((1, 3, 4, 4), "expected")]
)
def test_wrong_shapes_are_named(shape, message):
    with pytest.raises(CbofError, match=message):
        BoFPool(4, 3)(torch.zeros(shape))


def test_resolutions_share_their_batch_statistics():
    block = ConvNorm(1, 3, relu=False)
    small, large = block([torch.randn(2, 1, 4, 4) + 5, torch.randn(3, 1, 6, 6)])
    together = torch.cat([x.transpose(0, 1).flatten(1) for x in (small, large)], 1).detach()
    np.testing.assert_allclose(together.mean(1), 0, atol=1e-5)
    np.testing.assert_allclose(together.std(1, correction=0), 1, atol=1e-3)


def test_training_and_flight_read_six_numbers_alike():
    columns = torch.randn(200, 6, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    in_flight = [rotation.to_matrix(rotation.from_6d(row)) for row in columns.tolist()]
    np.testing.assert_allclose(rotation_matrices(columns), in_flight, atol=1e-12)
