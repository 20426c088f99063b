import numpy as np
import pytest
import xarray as xr

import radardsp as rd
from tests.dsp.scenes import RADARS, step

every_radar = pytest.mark.parametrize("kind", RADARS)
WALL = (3.9, 0.0, 100.0)


def assert_same(ours, theirs, tolerance=1e-4):
    xr.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * float(abs(theirs).max()))


@every_radar
@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize(
    "options", [{}, {"clutter": "mti"}, {"clutter": "mean"}, {"chain": "sercnet"}], ids=str
)
def test_a_target_40_db_under_a_wall_lands_at_its_range_and_velocity(kind, sign, options):
    record, speed = RADARS[kind]
    velocity = sign * speed
    maps = rd.maps(record([(2.2, velocity, 1.0), WALL]), **options)
    range_time, doppler_time, range_doppler = maps.values()
    cell, speed_cell = step(range_time.range), step(doppler_time.velocity)

    assert abs(range_time.idxmax("range") - (2.2 + velocity * range_time.time)).max() < cell
    assert abs(doppler_time.idxmax("velocity") - velocity).max() <= speed_cell
    if "frame" in range_doppler.dims:
        middle = 2.2 + velocity * range_doppler.frame
    else:
        middle = 2.2 + velocity * range_time.time.mean()
    by_range = range_doppler.sum("velocity")
    assert abs(by_range.range.weighted(by_range).mean("range") - middle).max() < cell
    assert abs(range_doppler.sum("range").idxmax("velocity") - velocity).max() <= speed_cell
    for power in maps.values():
        assert power.dtype == np.float32
        xr.testing._assert_internal_invariants(power, check_default_indexes=True)
        assert all(power[dim].attrs["units"] for dim in power.dims)


@every_radar
@pytest.mark.parametrize("clutter", ["auto", "mti", "mean", "highpass", None])
def test_one_map_all_three_and_profiles_agree(kind, clutter):
    record, speed = RADARS[kind]
    raw = record([(2.2, speed, 1.0), (3.9, 0.0, 2.0)])
    before = raw.copy()
    options = {"clutter": clutter, "gate": (1.0, 4.2)}
    profiles, filtered = rd.range_profiles(raw), rd.range_profiles(raw, **options)
    assert profiles.dtype == np.complex64
    for name, power in rd.maps(raw, **options).items():
        single = getattr(rd, name)
        assert_same(single(raw, **options), power)
        for other in single(profiles, **options), single(filtered, clutter=None):
            assert_same(other.reset_coords(drop=True), power.reset_coords(drop=True), 1e-3)
    xr.testing.assert_identical(raw, before)
