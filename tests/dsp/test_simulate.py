import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import RidgeClassifier

import radardsp as rd
from radardsp.axes import SPEED_OF_LIGHT as C
from radardsp.simulate import ACTIONS, SENSORS, Sensor, body

X4 = rd.UWB(carrier_frequency=7.29e9, sample_rate=2.916e9, prf=400.0, range_start=0.4)
SWEEP = rd.FMCW(start_frequency=5.8e9, slope=4e11, sample_rate=128e3, chirp_period=1e-3)
KINDS = {
    "RF": SENSORS["uwb"],
    "baseband": Sensor(X4, 128),
    "continuous complex": Sensor(SWEEP, 128),
    "continuous real": Sensor(SWEEP, 128, real=True),
    "complex bursts": SENSORS["fmcw"],
    "real bursts": Sensor(SENSORS["fmcw"].radar, 64, real=True, chirps=64),
}


def closed_form(sensor, raw, distance):
    radar, delay = sensor.radar, 2 * distance[:, None] / C
    if isinstance(radar, rd.FMCW):
        frequency = radar.start_frequency + radar.slope * raw.fast_time.values
        echo = np.exp(2j * np.pi * frequency * delay)
    else:
        lag = 2 * raw.range.values / C - delay
        bandwidth = 1.7e9 if sensor.real else radar.sample_rate / 2
        envelope = np.exp(-((np.pi * bandwidth * lag) ** 2) / (2 * np.log(10)))
        echo = envelope * np.exp(
            2j * np.pi * radar.carrier_frequency * (lag if sensor.real else -delay)
        )
    return echo.real if sensor.real else echo


@pytest.mark.parametrize("sensor", KINDS.values(), ids=KINDS)
@given(distance=st.floats(0.3, 3.5), velocity=st.floats(-2, 2))
def test_echoes_match_their_closed_form(sensor, distance, velocity):
    raw = rd.simulate.point_targets(
        [distance, 2.0], velocities=[velocity, 0], amplitudes=[1, 3], radar=sensor, duration=0.08
    )
    times = sensor.times(0.08)
    expected = closed_form(sensor, raw, distance + velocity * times)
    expected += 3 * closed_form(sensor, raw, 2.0 + 0 * times)
    np.testing.assert_allclose(raw.values.reshape(expected.shape), expected, atol=1e-4)


@pytest.mark.parametrize("sensor", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize("velocity", [-1.2, 0.7])
def test_a_target_lands_at_its_range_and_signed_velocity(sensor, velocity):
    raw = rd.simulate.point_targets(2.5, velocities=velocity, radar=sensor, noise=0.01)
    maps = rd.maps(raw)
    halfway = maps["range_time"].sel(time=0.5, method="nearest")
    assert halfway.idxmax() == pytest.approx(2.5 + velocity / 2, abs=0.2)
    assert maps["doppler_time"].sum("time").idxmax() == pytest.approx(velocity, abs=0.1)


def test_a_target_beyond_the_if_band_does_not_alias():
    assert not rd.simulate.point_targets(9.0, radar="fmcw").values.any()


def test_noise_has_the_stated_deviation():
    raw = rd.simulate.point_targets([], radar="fmcw", noise=0.5)
    assert [raw.real.std(), raw.imag.std()] == pytest.approx([0.5, 0.5], rel=0.02)


def test_a_take_repeats_and_every_index_changes_it():
    def take(**indices):
        return rd.simulate.recording("pick_up", duration=0.5, noise=0, **indices)

    assert take().identical(take())
    for name in ("subject", "take", "seed"):
        assert not take().equals(take(**{name: 1}))


@pytest.mark.parametrize("name", ACTIONS)
def test_bodies_move_as_people_can_and_only_falls_end_on_the_floor(name):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        points, *_ = body.perform(ACTIONS[name], body.Person.draw(rng), 5.0, rng)
        speeds = np.linalg.norm(np.diff(points, axis=1), axis=0) * body.RATE
        assert 0.5 < speeds.max() < 9
        assert points[2].min() > -0.13
        assert (np.median(points[2, -1, :8]) < 0.4) == ("fall" in name)


@pytest.mark.parametrize("radar", ["uwb", "fmcw"])
@pytest.mark.parametrize(("action", "sign"), [("walk_towards", -1), ("walk_away", 1)])
def test_walks_have_a_walking_speed_and_the_right_sign(radar, action, sign):
    power = rd.doppler_time(rd.simulate.recording(action, radar=radar))
    assert 0.7 < sign * power.sel(time=slice(1.8, 3)).idxmax("velocity").median() < 1.6


def test_the_ten_actions_can_be_told_apart_on_an_unseen_subject():
    study = rd.simulate.study(subjects=4, takes=2, radar="fmcw", size=32, progress=False)
    assert study.shape == (80, 3, 32, 32)
    assert study.attrs["simulated"] == 1
    assert len(set(study.recording.values)) == 80
    x, y, test = study.values.reshape(80, -1), study.label.values, study.subject.values == "S03"
    assert RidgeClassifier(10).fit(x[~test], y[~test]).score(x[test], y[test]) >= 0.85


def test_a_simulated_study_equals_its_recordings_read_from_files(tmp_path):
    rd.save(rd.simulate.recording("stand_up"), tmp_path / "stand_up.nc")
    read = rd.read_study(tmp_path, pattern="{label}.nc")
    made = rd.simulate.study(subjects=1, takes=1, actions=["stand_up"])
    np.testing.assert_array_equal(read, made)
    assert rd.study_settings(read) == rd.study_settings(made)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rd.simulate.recording("dance"), "sit_down"),
        (lambda: rd.simulate.recording("sit_down", radar="sonar"), "'uwb', 'fmcw'"),
        (lambda: rd.simulate.recording("sit_down", duration=1e9), "duration"),
        (lambda: rd.simulate.point_targets(-1.0), "negative"),
        (lambda: rd.simulate.point_targets(1.0, noise=-1), "noise"),
        (lambda: rd.simulate.study(subjects=0), "subjects"),
        (lambda: rd.simulate.study(subjects=10**9), "limit"),
        (lambda: Sensor(X4, 64, real=True), "baseband"),
        (lambda: Sensor(SWEEP, 64, chirps=16), "frame_period"),
        (lambda: Sensor(rd.UWB(carrier_frequency=4e9, sample_rate=2e9, prf=None), 64), "prf"),
    ],
)
def test_impossible_requests_are_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()
