import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from radardsp.dsp import kernels
from tests.dsp.references import CASES


@pytest.mark.parametrize("name", CASES)
@given(st.integers(1, 150), st.integers(6, 300))
@example(128, 256)
@example(1100, 37)
@example(37, 8)
@example(16, 16)
@example(21, 128)
def test_each_kernel_matches_its_plain_definition(name, rows, columns):
    results = [run() for run in CASES[name](np.random.default_rng(0), rows, columns)]
    for ours, expected in zip(*(r if isinstance(r, tuple) else [r] for r in results), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-4 * abs(expected).max() + 1e-6)


def test_the_table_covers_every_kernel():
    public = {name for name, f in vars(kernels).items() if hasattr(f, "py_func") and name[0] != "_"}
    assert public | {"doppler_power", "complex_beat_profiles"} == set(CASES)
