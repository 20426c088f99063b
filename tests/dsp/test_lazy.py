import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import radardsp as rd
from radardsp.lazy import lazy_variable

DIMS, VALUES = ("frame", "tx", "rx", "fast_time"), np.arange(7 * 3 * 4 * 5).reshape(7, 3, 4, 5)


def indexers(size):
    index = st.integers(-size, size - 1)
    return st.one_of(st.just(slice(None)), index, st.slices(size), st.lists(index, min_size=1))


def lazy(calls):
    def decode(start, stop):
        calls.append((start, stop))
        return VALUES[start:stop].copy()

    return lazy_variable(DIMS, VALUES.shape, VALUES.dtype, decode)


@given(st.tuples(*map(indexers, VALUES.shape)))
def test_any_selection_is_that_of_the_array_in_memory(key):
    xr.testing.assert_equal(lazy([])[key], xr.Variable(DIMS, VALUES)[key])


def test_only_the_rows_asked_for_are_decoded():
    part = lazy(calls := [])[[1, 2, 5]][:, 0]
    assert not calls
    part.load()
    assert calls == [(1, 3), (5, 6)]


def test_assigning_changes_only_that_array():
    variable = lazy([])
    edited = variable.copy()
    edited[0] = -1
    assert (edited.values[0] == -1).all() and (variable.values == VALUES).all()


def test_a_live_file_gives_the_whole_frames_that_are_there(tmp_path):
    path, frames = tmp_path / "scans.npy", np.arange(80.0).reshape(10, 8)
    frames[3] = np.nan
    np.save(path, frames)
    path.write_bytes(path.read_bytes()[:-100])
    options = {"dims": ("time", "range"), "prf": 25.0}
    np.testing.assert_array_equal(rd.read(path, live=True, **options), frames[:8])
    with pytest.raises(ValueError, match="the header claims"):
        rd.read(path, **options)
