"""Breathing, the micro-motion map and view, and the bedside scene."""

import dask
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import radardsp as rd
from benchmarks import breathing_trials as trials
from radardsp.cli import app
from radardsp.simulate import Sensor, bedside, breather

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

X4 = Sensor(rd.UWB(carrier_frequency=7.29e9, sample_rate=2.9e9, prf=20.0), 64)
WAVELENGTH = 299_792_458 / 7.29e9


def moving(*tracks, sensor=X4, duration=60.0, noise=0.01, amplitudes=1.0):
    t = sensor.times(duration)
    echoes = sensor.echoes(np.stack([track(t) + 0 * t for track in tracks], 1), amplitudes)
    return sensor.frames(echoes, noise, np.random.default_rng(0))


def sine(distance, hertz, amplitude=2e-3):
    return lambda t: distance + amplitude * np.sin(2 * np.pi * hertz * t)


def assert_found(raw, per_minute, distance, **options):
    found = rd.breathing(raw, **options)
    assert found.present
    assert 60 * found.rate == pytest.approx(per_minute, abs=0.3)
    assert found.range == pytest.approx(distance, abs=0.07)


def test_real_breather(real_data):
    settings = {"prf": 25.04, "carrier_frequency": 7.29e9, "sample_rate": 23.312e9}
    raw = rd.read(real_data / "xethru/breathing_rf.mat", range_start=0.495, **settings)
    found = rd.breathing(raw)
    assert found.present
    assert 60 * found.rate == pytest.approx(14.5, abs=0.7)
    assert found.range == pytest.approx(1.74, abs=0.15)
    assert not rd.breathing(raw, gate=(0.5, 1.3)).present


@pytest.mark.parametrize("name", ["infineon/2_reflectors*", "pulson/sphere*", "pulson/BGsphere*"])
def test_real_scenes_without_a_breather(real_data, name):
    (path,) = real_data.glob(name)
    try:
        outcome = bool(rd.breathing(rd.read(path)).present)
    except ValueError as error:
        outcome = "too short to tell" not in str(error)
    assert not outcome


@settings(max_examples=20)
@given(st.floats(6, 40), st.floats(1e-3, 8e-3), st.sampled_from([X4, "bedside"]))
def test_any_rate_and_depth_however_often_the_phase_wraps(per_minute, depth, radar):
    raw = breather(1.5, rate=per_minute / 60, depth=depth, radar=radar, duration=45.0)
    assert_found(raw, per_minute, 1.5)


@pytest.mark.parametrize("sensor", trials.SENSORS)
def test_troubled_scenes(sensor):
    for person, troubles in (True, trials.PEOPLE), (False, trials.EMPTY):
        for trouble in troubles:
            if trouble == "fan" and "UWB" in sensor:
                continue  # too few frames a second to see every fan for what it is
            assert trials.verdict(trials.SENSORS[sensor], trouble, person, 3) == "right", trouble


@pytest.mark.parametrize("hertz", [1.2, 7.3, 20.25])
def test_a_vibration_is_nobody_even_if_averaging_aliases_it(hertz):
    fast = Sensor(rd.UWB(carrier_frequency=7.29e9, sample_rate=2.9e9, prf=200.0), 64)
    found = rd.breathing(moving(sine(2.3, hertz), sensor=fast))
    assert found.motion and not found.present
    assert_found(moving(sine(2.3, hertz), sine(1.2, 0.3), sensor=fast, amplitudes=[3, 1]), 18, 1.2)


def test_something_that_creeps_is_nobody():
    assert not rd.breathing(moving(lambda t: 1 + 0.25 * WAVELENGTH / 2 * t)).present


@pytest.mark.parametrize(("noise", "amplitude"), [(0.01, 1), (0, 1), (0, 0)])
def test_an_empty_room(noise, amplitude):
    found = rd.breathing(moving(lambda t: 2.0, noise=noise, amplitudes=amplitude))
    assert not found.present and not found.motion
    assert np.isnan([found.rate, found.range]).all()


def test_the_stronger_of_two_people_unless_gated():
    raw = moving(sine(1.0, 0.2), sine(2.5, 0.4), amplitudes=[1, 0.3])
    assert_found(raw, 12, 1.0)
    assert_found(raw, 24, 2.5, gate=(2, 3))


def test_someone_who_breathes_for_a_small_part_of_a_long_recording():
    assert_found(moving(lambda t: sine(2, 0.25)(t.clip(300, 360)), duration=600.0), 15, 2)


def test_antennas_combine_and_other_dimensions_stay():
    raw = breather(1.5, radar=X4)
    antennas = xr.concat([raw, -raw], "rx")  # which cancel if added
    rooms = xr.concat([antennas, 0 * antennas], xr.DataArray(["a", "b"], dims="room"))
    assert rd.breathing(rooms.T).present.to_series().to_dict() == {"a": True, "b": False}
    assert rd.micro_motion(rooms).dims == ("room", "range", "frequency")


def test_dask_arrays_stay_lazy():
    raw = breather(1.5, radar=X4)
    for function in rd.breathing, rd.micro_motion:
        lazy = function(raw.chunk(time=500))
        assert dask.is_dask_collection(lazy)
        xr.testing.assert_allclose(lazy.compute(), function(raw))


@pytest.mark.parametrize("stragglers", [1, 30, 60])
def test_a_few_frames_long_after_the_rest(stragglers):
    raw = breather(1.5, radar=X4, duration=400.0)
    raw = raw[np.r_[:1200, 8000 - stragglers : 8000]]
    assert_found(raw, 15, 1.5)
    assert rd.micro_motion(raw).sum("range").idxmax() == pytest.approx(0.25, abs=0.015)


def test_profiles_and_frames_of_zeros():
    raw = breather(1.5, radar="bedside")
    assert_found(rd.range_profiles(raw), 15, 1.5)
    raw[::17] = 0
    assert_found(raw, 15, 1.5)


def test_what_cannot_be_told_is_refused():
    with pytest.raises(ValueError, match=r"too short to tell.* 10 s"):
        rd.breathing(breather(1.5, radar=X4, duration=10.0))
    with pytest.raises(ValueError, match=r"too short to tell.*something moves"):
        rd.breathing(breather(1.5, rate=0.1, radar=X4, duration=20.0))
    raw = breather(1.5, radar=X4)
    with pytest.raises(ValueError, match="0 s of unbroken"):
        rd.breathing(raw[raw.time % 6 < 3])
    with pytest.raises(ValueError, match="1 frames a second"):
        rd.breathing(raw[::20])
    with pytest.raises(ValueError, match="magnitudes"):
        rd.breathing(abs(raw))
    raw[7, 3] = np.nan
    with pytest.raises(ValueError, match=r"'time': 7.*not finite"):
        rd.breathing(raw)


def test_micro_motion_is_one_in_noise_and_peaks_at_a_breather_beside_a_wall():
    wall, chest = lambda t: 2.5, sine(1.2, 0.3)
    assert rd.micro_motion(moving(wall)).median() == pytest.approx(1, abs=0.15)
    power = rd.micro_motion(moving(wall, chest, amplitudes=[100, 0.1]))
    peak = power[power.argmax(...)]
    assert (peak.range, peak.frequency) == pytest.approx((1.2, 0.3), abs=0.03)
    assert rd.plot(power).axes[0].get_xlabel() == "Frequency (Hz)"


def test_the_view_is_dark_for_nobody_and_shows_a_weak_breather(tmp_path):
    rd.save(bedside("exited_nobody"), tmp_path / "exited.nc")
    rd.save(fallen := bedside("fallen_parallel", floor_return=-40.0), tmp_path / "fallen.nc")
    views = ["range_time", "micro-motion"]
    study = rd.read_study(tmp_path, pattern="{label}.nc", views=views, chain="mdscnet", size=48)
    nobody, someone = study.sel(view="micro_motion").values
    assert nobody.max() < 0.15 and nobody.mean() < 0.005 and someone.max() > 0.3
    height = 1 - (someone.sum(axis=1).argmax() + 0.5) / 48
    far = rd.study_settings(study)["grid"].far
    assert height * far == pytest.approx(fallen.chest_range, abs=0.3)


@pytest.mark.parametrize("posture", [name for name in rd.simulate.POSTURES if "nobody" not in name])
def test_each_posture_breathes_where_it_says(posture):
    raw = bedside(posture, subject=1, duration=60.0)
    found = rd.breathing(raw)
    assert found.rate == pytest.approx(raw.breathing_rate, rel=0.07)
    assert found.range == pytest.approx(raw.chest_range, abs=0.3)


def test_floor_return_weakens_only_the_fallen():
    def swing(posture, decibels):
        return float(bedside(posture, floor_return=decibels, noise=0).std("frame").mean())

    assert swing("fallen", -20) == pytest.approx(swing("fallen", 0) / 10, rel=0.01)
    assert swing("lying", -20) == swing("lying", 0)
    with pytest.raises(ValueError, match="floor_return is 10"):
        bedside("fallen", floor_return=10)


def test_command(tmp_path):
    rd.save(breather(1.5, radar=X4), file := tmp_path / "chest.nc")
    result = CliRunner().invoke(app, ["breathing", str(file), "--out", str(tmp_path / "map.png")])
    assert "15.0 times a minute at 1.50 m (simulated)" in result.output
    assert (tmp_path / "map.png").stat().st_size
