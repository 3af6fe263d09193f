"""Running the drivers in tests/native."""

import numpy as np

from cbof.benchmarks.support.reference import bof_histogram
from support.tools import ROOT, call

KERNELS, NATIVE = ROOT / "runtime" / "kernels", ROOT / "tests" / "native"


def check_driver(command, cases, **options):
    """Asserts that the driver matches float64, and returns its answers."""
    cases, stream = list(cases), b""
    for x, codebook, sigma, grid in cases:
        sizes = np.array([*x.shape, codebook.shape[1], grid], np.int64)
        stream += sizes.tobytes() + b"".join(np.float32(a).tobytes() for a in (x, codebook, sigma))
    answers = call(*command, input=stream, **options)
    expected = np.concatenate([bof_histogram(*inputs).ravel() for inputs in cases])
    np.testing.assert_allclose(np.frombuffer(answers, np.float32), expected, rtol=0, atol=1e-4)
    return answers
