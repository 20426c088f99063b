import numpy as np
import pytest
import xarray as xr
from hypothesis import assume, given
from hypothesis import strategies as st

import radardsp as rd
from benchmarks.false_alarms import BURSTS, FMCW, PULSES, SCENES, UWB, noise
from radardsp.detection.training_cells import factor
from radardsp.dsp.noise import Looks

pytestmark = pytest.mark.filterwarnings("error")
METHODS = ["ca", "go", "so", "os"]


def assert_rate(power, pfa, **options):
    assert power.size * pfa > 300, "too few cells to tell"
    for method in METHODS:
        marks = rd.cfar(power, pfa=pfa, method=method, **options)
        assert marks.values.mean() / pfa == pytest.approx(1, abs=0.25), method


@pytest.fixture(scope="module")
def twelve():
    return rd.range_doppler(noise(FMCW, BURSTS, (200, 64, 12, 64)))


@pytest.mark.parametrize("dims", [None, "range", "velocity"])
def test_false_alarms_are_as_asked_with_one_antenna_and_with_twelve(dims, twelve):
    assert_rate(rd.range_doppler(noise(FMCW, BURSTS, (600, 64, 1, 128))), 1e-4, dims=dims)
    assert_rate(twelve, 1e-3, dims=dims)


@pytest.mark.parametrize("name", list(SCENES)[2:])
def test_false_alarms_are_as_asked_on_other_radars_and_filters(name):
    radar, dims, shape, is_complex, options = SCENES[name]
    raw = noise(radar, dims, (2**22 // np.prod(shape), *shape), is_complex)
    assert_rate(rd.range_doppler(raw, **options), 5e-3)


def test_false_alarms_are_as_asked_on_the_other_maps():
    for power in rd.maps(noise(FMCW, BURSTS, (1200, 32, 2, 64))).values():
        assert_rate(power, 1e-2)
    for power in rd.maps(noise(UWB, PULSES, (10, 720, 2, 128))).values():
        assert_rate(power, 1e-2)


def test_edges_and_the_clutter_notch_have_the_same_rate(twelve):
    for method in METHODS:
        marks = rd.cfar(twelve, pfa=0.02, method=method)
        for dim in "range", "velocity":
            rates = marks.mean(set(marks.dims) - {dim}) / 0.02
            assert 0.7 < rates.min() < rates.max() < 1.3


def test_the_map_keeps_what_the_threshold_needs(twelve, tmp_path):
    assert_rate(twelve.sel(velocity=slice(-1, 4), range=slice(1, 9)), 2e-3)
    assert_rate(twelve[::2, ::-1], 2e-3)
    assert_rate(twelve.sel(velocity=0), 3e-2)
    few, marks = twelve[..., :5], rd.cfar(twelve, pfa=0.01)[..., :5]
    rd.save(few, tmp_path / "map.nc")
    xr.testing.assert_identical(rd.cfar(rd.load(tmp_path / "map.nc"), pfa=0.01), marks)
    xr.testing.assert_identical(rd.cfar(few.T, pfa=0.01), marks.T)
    xr.testing.assert_identical(rd.cfar(few[..., 3], pfa=0.01), marks[..., 3])


@pytest.mark.parametrize("is_complex", [True, False])
def test_profiles_pass_their_noise_on(is_complex):
    raw = noise(FMCW, BURSTS, (2, 16, 3, 64), is_complex)
    direct = rd.range_doppler(raw, gate=(0.1, 4))
    xr.testing.assert_allclose(
        rd.range_doppler(rd.range_profiles(raw), gate=(0.1, 4)).drop_vars("carrier_frequency"),
        direct,
    )


def test_summed_maps_have_their_looks_measured_and_joined_maps_keep_their_own(twelve):
    groups = [twelve[..., first : first + 10].mean("frame") for first in range(0, 200, 10)]
    assert_rate(xr.concat(groups, "sample", coords="minimal", compat="override"), 1e-2)
    one = rd.range_doppler(noise(FMCW, BURSTS, (200, 64, 1, 64)))
    joined = rd.cfar(xr.concat([one, twelve], "sample", coords="different", compat="equals"))
    np.testing.assert_array_equal(joined, [rd.cfar(one), rd.cfar(twelve)])


@pytest.mark.parametrize("pfa", [0.1, 1e-4, 1e-9])
def test_thresholds_of_independent_cells_are_the_textbook_ones(pfa):
    ca, os = (factor(method, pfa, Looks(1), 16, 1.0, 0.75) for method in ("ca", "os"))
    assert (1 + ca / 16) ** -16 == pytest.approx(pfa, rel=0.01)
    assert np.prod([n / (n + os) for n in range(5, 17)]) == pytest.approx(pfa, rel=0.01)


def training(centre, size, guard, train):
    """Return the lower and upper cells. Those beyond an end go outside the other side."""
    lower = [centre - guard - 1 - k for k in range(train)]
    upper = [centre + guard + 1 + k for k in range(train)]
    span = 2 * (guard + train) + 1
    return [c + span * (c < 0) for c in lower], [c - span * (c >= size) for c in upper]


@given(
    st.sampled_from(METHODS),
    st.tuples(st.integers(0, 5), st.integers(0, 2)),
    st.tuples(st.integers(0, 3), st.integers(0, 2)),
    st.tuples(st.integers(0, 30), st.integers(0, 3)),
)
def test_the_kernel_is_the_plain_definition(method, train, guard, spare):
    assume(any(train))
    shape = [2 * (t + g) + 1 + s for t, g, s in zip(train, guard, spare, strict=True)]
    power = np.random.default_rng(sum(shape)).exponential(size=shape)
    cells = (2 * train[0] + 1) * (2 * train[1] + 1) - 1
    scale = factor(method, 0.2, Looks(1), cells, 1.0, 0.75)
    expected = np.zeros(shape, bool)
    for i, j in np.ndindex(*shape):
        (near, far), (low, high) = map(training, (i, j), shape, guard, train)
        halves = [
            np.r_[power[np.ix_(ranges, [*low, j, *high])].ravel(), power[i, speeds]]
            for ranges, speeds in ((near, low), (far, high))
        ]
        means = np.mean(halves, axis=1)
        ranked = np.sort(np.ravel(halves))[round(0.75 * cells) - 1]
        level = {"ca": means.mean(), "go": means.max(), "so": means.min(), "os": ranked}[method]
        expected[i, j] = power[i, j] > scale * level
    labelled = xr.DataArray(power, dims=("range", "velocity"))
    marks = rd.cfar(labelled, pfa=0.2, method=method, train=train, guard=guard)
    np.testing.assert_array_equal(marks, expected)


def test_ordered_statistic_sees_a_target_that_a_strong_neighbour_masks():
    power = xr.DataArray(np.ones(64), dims="range")
    power[[30, 35]] = [1e4, 100]
    assert np.flatnonzero(rd.cfar(power)).tolist() == [30]
    assert np.flatnonzero(rd.cfar(power, method="os")).tolist() == [30, 35]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda p: 10 * np.log10(p), {}, "linear power"),
        (lambda p: p.where(p.range < 3), {}, "NaN"),
        (lambda p: p.astype("c8"), {}, "map of power"),
        (lambda p: xr.concat([p[:9], p[8:]], "range", coords="minimal"), {}, "one value twice"),
        (lambda p: p[:5, :5], {}, "no room"),
        (lambda p: p, {"pfa": 5}, "pfa is 5"),
        (lambda p: p, {"method": "mean"}, "method is 'mean'"),
        (lambda p: p, {"dims": "frame"}, "dims is 'frame'"),
        (lambda p: p, {"train": 40}, "train is 40.*room for 15"),
        (lambda p: p, {"guard": (1, 2, 3)}, "guard is"),
        (lambda p: p, {"quantile": 12}, "quantile is 12"),
    ],
)
def test_bad_input_is_refused_by_name(twelve, change, options, message):
    with pytest.raises(ValueError, match=message):
        rd.cfar(change(twelve[..., :2]), **options)
