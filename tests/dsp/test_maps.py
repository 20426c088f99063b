import tracemalloc
from unittest import mock

import numpy as np
import pytest
import xarray as xr
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import signal

import radardsp as rd
from radardsp.lazy import lazy_variable
from radardsp.runtime import cores
from tests.dsp.scenes import RADARS, C, decibels, fmcw, step, uwb

every_radar = pytest.mark.parametrize("kind", RADARS)
WALL = (3.9, 0.0, 100.0)


def assert_same(ours, theirs, tolerance=1e-4):
    ours, theirs = (a.drop_vars([c for c in a.coords if "noise" in c]) for a in (ours, theirs))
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
        # The sercnet chain takes every pulse; the windows may stop short of the end.
        middle = 2.2 + velocity * (range_time if "chain" in options else doppler_time).time.mean()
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


@pytest.mark.parametrize("kind", ["rf 240 Hz", "baseband 17 Hz", "continuous real", "bursts odd"])
@pytest.mark.parametrize("clutter", ["auto", "mti", "mean"])
def test_antennas_are_summed_and_other_dimensions_kept_in_any_order(kind, clutter):
    record, speed = RADARS[kind]
    takes = [record([(2.2, sign * speed, 1.0), WALL]) for sign in (1, -1)]
    gains = xr.DataArray([[1.0, 2.0], [0.5, 1.0]], dims=("tx", "rx")).astype(np.float32)
    batch = xr.concat(takes, "sample", join="exact") * gains
    batch = batch.assign_coords(subject=("sample", ["a", "b"]), rx=[0, 1]).assign_attrs(simulated=1)
    batch = batch.transpose(*np.random.default_rng(0).permutation(batch.dims).tolist())
    assert rd.range_profiles(batch).dims == tuple(
        d.replace("fast_time", "range") for d in batch.dims
    )
    for name, power in rd.maps(batch, clutter=clutter).items():
        assert power.subject.values.tolist() == ["a", "b"]
        assert "rx" not in power.coords and power.attrs["simulated"] == 1
        for index, take in enumerate(takes):
            alone = getattr(rd, name)(take, clutter=clutter)
            assert_same(
                power.isel(sample=index, drop=True).drop_vars("subject", errors="ignore"),
                6.25 * alone,
                1e-3,
            )


@pytest.mark.parametrize("kind", ["rf 240 Hz", "continuous complex", "bursts real"])
@pytest.mark.parametrize("clutter", ["auto", "mti", "mean"])
@pytest.mark.parametrize("lost", [0, 0.03])
def test_the_block_size_changes_nothing(monkeypatch, kind, clutter, lost):
    record, speed = RADARS[kind]
    raw = record([(2.2, speed, 1.0), WALL])
    raw = raw[np.random.default_rng(1).random(len(raw)) >= lost]
    whole = rd.maps(raw, clutter=clutter), rd.range_profiles(raw, clutter=clutter)
    monkeypatch.setattr("radardsp.dsp.blocks.BLOCK_BYTES", 9000)
    monkeypatch.setattr("radardsp.dsp.profiles.BLOCK_BYTES", 9000)
    monkeypatch.setattr("radardsp.dsp.profiles._SEGMENT_BYTES", 9000)
    assert_same(rd.range_profiles(raw, clutter=clutter), whole[1], 1e-3)
    for name, power in rd.maps(raw, clutter=clutter).items():
        assert_same(power, whole[0][name], 1e-3)


@pytest.mark.parametrize("chirps", [3, 32, 33])
@pytest.mark.parametrize("real", [False, True])
def test_a_still_target_is_on_the_bin_labelled_zero_with_its_power(chirps, real):
    cell = C * 2e6 / (2 * 30e12 * 64)
    maps = rd.maps(fmcw([(10 * cell, 0.0, 3.0)], chirps=chirps, frames=2, real=real), clutter=None)
    power = maps["range_doppler"].isel(frame=0)
    assert float(power.sum("range").idxmax()) == 0.0
    assert float(power.sel(velocity=0.0)[10]) == pytest.approx(9.0, rel=1e-3)
    assert float(maps["range_time"].max()) == pytest.approx(9.0, rel=1e-3)
    assert (power.sel(velocity=0.0) > 0.3 * 9).sum() == 1  # a real ADC has no mirror peak


def test_profiles_have_one_amplitude_and_phase_on_every_radar():
    cell = C * 2e6 / (2 * 30e12 * 64)
    for raw in (
        uwb([(10 * cell, 0.0, 3.0)], rf=True, prf=240.0, pulses=4),
        uwb([(10 * cell, 0.0, 3.0)], rf=False, prf=240.0, pulses=4),
    ):
        profile = rd.range_profiles(raw)[0]
        shape = 3 * np.exp(-(((profile.range - 10 * cell) / 0.09) ** 2))
        phase = np.exp(-4j * np.pi * 10 * cell * float(raw.carrier_frequency) / C)
        np.testing.assert_allclose(profile, shape * phase, atol=1e-3)
    near, far = (rd.range_profiles(fmcw([(10 * cell + d, 0.0, 3.0)]))[0, 10] for d in (0, 5e-4))
    turn = np.exp(-4j * np.pi * 5e-4 * float(near.carrier_frequency) / C)
    assert abs(complex(near)) == pytest.approx(3, rel=1e-4)
    assert complex(far / near) == pytest.approx(turn, abs=1e-3)


@pytest.mark.parametrize("clutter", ["auto", "mti", "mean", "highpass", None])
def test_nothing_spans_the_pause_between_bursts(clutter):
    raw = fmcw([(2.2, 0.7, 1.0), WALL], frames=12)
    for name, power in rd.maps(raw, clutter=clutter).items():
        alone = getattr(rd, name)(raw.isel(frame=5), clutter=clutter)
        slow = "frame" if "frame" in power.dims else "time"
        np.testing.assert_allclose(power.isel({slow: 5}), alone.squeeze(), rtol=1e-5)
    level = rd.doppler_time(raw, clutter=clutter).sum("velocity")
    assert level.max() < 1.01 * level.min()


@pytest.mark.parametrize(
    "kind", ["rf 240 Hz", "baseband 17 Hz", "continuous complex", "bursts of two"]
)
@pytest.mark.parametrize("clutter", ["auto", "mti", None])
def test_dropped_frames_leave_the_doppler_maps_as_they_were(kind, clutter):
    record, speed = RADARS[kind]
    raw = record([(2.2, -speed, 1.0), WALL])
    kept = np.ones(len(raw), bool)
    kept[[20, 41, 42, 90, 131]] = False
    whole, holed = rd.maps(raw, clutter=clutter), rd.maps(raw[kept], clutter=clutter)
    assert not np.isin(raw[raw.dims[0]][~kept], holed["range_time"].time).any()
    for name in "doppler_time", "range_doppler":
        assert_same(holed[name], whole[name], 0.08 if clutter else 1e-4)
    if clutter:
        power = holed["doppler_time"]
        elsewhere = abs(power.velocity + speed) > 0.4 * float(power.velocity.max())
        assert decibels(power[elsewhere].max() / power.max()) < -25


@given(
    st.lists(st.tuples(st.integers(0, 299), st.integers(1, 30)), max_size=12),
    st.sampled_from([None, "mti", "highpass"]),
    st.integers(2, 40),
    st.integers(1, 50),
)
def test_any_gaps_and_windows_give_the_same_maps_in_small_segments(gaps, clutter, window, hop):
    raw = uwb([(0.7, 0.1, 1.0)], rf=False, prf=50.0, pulses=400, samples=20)
    lost = [row for first, count in gaps for row in range(first, first + count)]
    raw = raw[~np.isin(range(400), lost)]
    options = {"clutter": clutter, "window": window / 50, "hop": hop / 50}
    try:
        whole = rd.maps(raw, **options)
    except ValueError as error:
        assume("no window" not in str(error))
        raise
    with mock.patch.multiple("radardsp.dsp.profiles", BLOCK_BYTES=1, _SEGMENT_BYTES=1):
        for name, power in rd.maps(raw, **options).items():
            assert_same(power, whole[name])


def test_no_window_spans_a_long_gap():
    raw = uwb([(2.2, 0.2, 1.0), WALL], rf=False, prf=100.0, pulses=400)
    time = raw.time.values + 1e7 * (raw.time.values > 1.995)
    power = rd.doppler_time(raw.assign_coords(time=time), window=0.4)
    assert ((power.time <= 1.8 + 1e-6) | (power.time >= 1e7 + 2.2 - 1e-6)).all()
    assert power.sizes["time"] >= 33
    assert abs(power.idxmax("velocity") - 0.2).max() <= step(power.velocity)


@pytest.mark.parametrize("prf", [17.0, 25.0, 240.0])
def test_the_default_keeps_a_breathing_person_that_the_canceller_erases(prf):
    room = uwb([WALL], rf=False, prf=prf, pulses=int(20 * prf))
    chest = 2e-3 * np.sin(2 * np.pi * 0.25 * room.time)
    person = uwb([(2.0, 0.0, 1.0)], rf=False, prf=prf, pulses=len(room))
    raw = room + person * np.exp(-4j * np.pi * chest * 7.29e9 / C)
    default = rd.range_time(raw).mean("time")
    assert float(default.idxmax()) == pytest.approx(2.0, abs=0.05)
    assert decibels(default.max()) > -24
    assert decibels(rd.range_time(raw, clutter="mti").mean("time").max()) < -45


def test_the_default_keeps_slow_movement_at_khz_chirp_rates():
    raw = fmcw([(2.2, 0.03, 1.0), WALL], chirps=4000, period=2e-4)
    assert abs(decibels(rd.range_time(raw).max("range").median())) < 1
    assert decibels(rd.range_time(raw, clutter="mti").max()) < -60


@pytest.mark.parametrize("prf", [100.0, 240.0, 1000.0, 4000.0])
def test_default_windows_are_set_in_seconds(prf):
    time = rd.doppler_time(uwb([WALL], rf=False, prf=prf, pulses=int(prf), samples=4)).time
    assert (float(time[0]), step(time)) == pytest.approx((0.1, 0.05))


@every_radar
def test_an_empty_room_recording_leaves_a_still_person(kind):
    record, _ = RADARS[kind]
    raw, empty = record([(2.2, 0.0, 1.0), WALL]), record([WALL])[:5]
    assert float(rd.range_time(raw, chain="mdscnet").mean("time").idxmax()) > 3.7
    for room in empty, rd.range_profiles(empty):
        power = rd.range_time(raw, chain="mdscnet", clutter=room).mean("time")
        assert abs(power.idxmax() - 2.2) < step(power.range)
        assert decibels(power.sel(range=slice(3.5, None)).max()) < -50


@every_radar
def test_a_gate_keeps_other_ranges_out_of_every_map(kind):
    record, speed = RADARS[kind]
    maps = rd.maps(record([(1.2, speed / 2, 1.0), (3.9, -speed / 2, 5.0)]), gate=(0.8, 2.5))
    assert 0.8 <= maps["range_time"].range.min() < maps["range_doppler"].range.max() <= 2.5
    assert (maps["doppler_time"].idxmax("velocity") > 0).all()


def test_the_sercnet_chain_is_the_papers_at_full_rate_and_within_half_a_decibel_decimated():
    rate, pulses = 16.387e9, 500
    time, delay = np.arange(pulses)[:, None] / 240, np.arange(864) / rate
    rf = 0
    for track, amplitude in (
        (3 + 0.8 * time, 1),
        (2 + 0.3 * np.sin(5 * time), 0.2),
        (5 + 0 * time, 9),
    ):
        rf = rf + amplitude * signal.gausspulse(delay - 2 * track / C, 3.95e9, 1.7 / 3.95, -10)
    radar = rd.UWB(carrier_frequency=4.3e9, sample_rate=rate, prf=240.0)
    raw = rd.from_array(rf, radar, dims=("time", "range"))
    analytic = signal.hilbert(np.diff(rf, 2, axis=0)).conj().T
    spectra = signal.stft(
        analytic, nperseg=128, noverlap=110, boundary=None, padded=False, return_onesided=False
    )[2]
    expected = {
        "range_time": abs(analytic) ** 2,
        "doppler_time": np.fft.fftshift((abs(spectra) ** 2).sum(0), 0),
        "range_doppler": abs(np.fft.fftshift(np.fft.fft(analytic, norm="forward"), 1)) ** 2,
    }
    full = rd.maps(rd.range_profiles(raw, decimation=1), chain="sercnet")
    for name, fast in rd.maps(raw, chain="sercnet").items():
        np.testing.assert_allclose(full[name], expected[name], atol=1e-4 * expected[name].max())
        slow = full[name].sel(range=fast.range) if "range" in fast.dims else full[name] / 2
        top = slow > 1e-4 * slow.max()
        assert abs(10 * np.log10((fast / slow).where(top))).max() < 0.5


@pytest.mark.parametrize("name", ["101_P1.mat", "A101008.csv", "BGsphere101007.csv"])
def test_real_rf_decimated_agrees_with_the_full_rate(real_data, name):
    raw = rd.read(real_data / "pulson" / name)
    full = rd.maps(rd.range_profiles(raw, decimation=1))
    for view, fast in rd.maps(raw).items():
        slow = full[view].sel(range=fast.range) if "range" in fast.dims else full[view] / 2
        error = abs(10 * np.log10((fast / slow).where(slow > 1e-4 * slow.max())))
        assert error.max() < 0.02


def test_real_rf_shows_an_approach_then_a_retreat(real_data):
    power = rd.doppler_time(rd.read(real_data / "pulson/101_P1.mat"))
    velocity = power.velocity.weighted(power).mean("velocity")
    assert velocity.sel(time=slice(3, 12)).mean() < -0.1
    assert velocity.sel(time=slice(16, 23)).mean() > 0.1


@every_radar
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_samples_that_are_not_finite_are_found(kind, value):
    raw = RADARS[kind][0]([WALL])
    raw[7, ..., 30] = value
    for function in rd.maps, rd.range_time, rd.doppler_time, rd.range_profiles:
        with pytest.raises(ValueError, match=r"(time|frame)': 7.* not finite"):
            function(raw)
    with pytest.raises(ValueError, match="not finite"):
        rd.range_doppler(raw, clutter="mean")


@pytest.mark.parametrize("kind", ["rf 240 Hz", "baseband 17 Hz", "bursts complex"])
def test_magnitudes_are_refused(kind):
    raw = RADARS[kind][0]([(2.2, 0.05, 1.0), (3.0, 0.0, 1.0)])
    magnitudes = abs(rd.range_profiles(raw))
    for array in (
        magnitudes,
        magnitudes + 0j,
        20 * np.log10(magnitudes + 1e-9),
        *[abs(raw)][: "range" in raw.dims],
    ):
        with pytest.raises(ValueError, match=r"magnitudes.*phase"):
            rd.doppler_time(array)


def test_the_magnitude_of_a_noisy_beat_signal_is_refused():
    raw = fmcw([(r, 0.0, 1.0) for r in (0.7, 1.5, 2.2, 3.1, 3.7, 4.4, 5.9, 7.3, 8.1)])
    raw = raw + np.random.default_rng(0).normal(size=(*raw.shape, 2)) @ [3, 3j]
    with pytest.raises(ValueError, match="magnitudes"):
        rd.doppler_time(abs(raw))


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("echoes", [1, 2])
def test_the_magnitude_of_a_few_beat_tones_is_refused(echoes, real, noise):
    raw = fmcw([(2.2, 0.5, 1.0), (3.1, 0.0, 0.8)][:echoes])
    raw = raw + noise * np.random.default_rng(0).normal(size=raw.shape)
    with pytest.raises(ValueError, match="magnitudes"):
        rd.doppler_time(abs(raw.real if real else raw))


def test_the_magnitude_of_a_real_capture_is_refused(real_data):
    with pytest.raises(ValueError, match="magnitudes"):
        rd.range_doppler(abs(rd.read(real_data / "ti/two_lane")))


def test_an_adc_offset_and_scale_only_scale_the_maps():
    for kind in "bursts real", "rf odd length":
        raw = RADARS[kind][0]([(2.2, 0.5, 500.0)])
        for name, power in rd.maps((raw + 3000) / 4096, clutter=None).items():
            assert_same(power * 4096**2, getattr(rd, name)(raw, clutter=None))


def test_only_the_step_that_needs_a_setting_asks_for_it():
    echo = uwb([(2.2, 0.1, 1.0)], rf=False, prf=50.0, pulses=60).values
    known = {"carrier_frequency": 7.29e9, "sample_rate": 2.9e9, "prf": 50.0, "range_start": 0.5}
    for name, works in (
        ("range_start", rd.doppler_time),
        ("carrier_frequency", rd.range_time),
        ("prf", rd.range_profiles),
    ):
        raw = rd.from_array(echo, rd.UWB(**known | {name: None}), dims=("time", "range"))
        assert works(raw).size
        with pytest.raises(ValueError, match=f"needs {name}"):
            rd.maps(raw)


def test_one_pulse_has_a_range_map_by_default():
    assert float(rd.range_time(fmcw([WALL], chirps=1)).squeeze().idxmax()) == pytest.approx(
        3.9, abs=0.1
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda raw: rd.maps(raw, clutter="median"), "clutter is 'median'"),
        (lambda raw: rd.maps(raw, clutter=raw.values), "bare ndarray"),
        (lambda raw: rd.maps(raw, clutter=raw[:, :40]), "empty-room.*range axis"),
        (lambda raw: rd.maps(raw, clutter=raw.expand_dims(rx=2)), "empty-room.*antennas"),
        (lambda raw: rd.maps(raw, chain="resnet"), "chain is"),
        (lambda raw: rd.maps(raw, gate=(30, 40)), "none of the range bins"),
        (lambda raw: rd.maps(raw, gate=3), "near, far"),
        (lambda raw: rd.maps(raw, window=128), "no window"),
        (lambda raw: rd.maps(raw, hop=0), "hop is 0"),
        (lambda raw: rd.maps(raw.assign_coords(time=raw.time**1.1)), "even steps"),
        (lambda raw: rd.maps(raw[::-1]), "even steps"),
        (lambda raw: rd.maps(rd.doppler_time(raw)), "dims is"),
        (lambda raw: rd.maps(raw[:0]), "empty"),
        (lambda raw: rd.maps(raw * np.float32(1e30)), "too large"),
        (
            lambda raw: rd.maps(
                raw.expand_dims(sample=2).assign_coords(carrier_frequency=("sample", [7e9, 8e9]))
            ),
            "each radar separately",
        ),
    ],
)
def test_bad_arguments_name_their_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(uwb([(2.2, 0.1, 1.0)], rf=False, prf=50.0, pulses=60))


def test_a_long_continuous_recording_needs_little_memory_beyond_its_map():
    piece = fmcw([(2.2, 0.7, 1.0), WALL], chirps=1000)
    samples = lazy_variable(
        piece.dims, (400_000, 64), "c8", lambda a, b: piece.values[np.arange(a, b) % 1000]
    )
    raw = xr.DataArray(samples, {**piece.coords, "time": 4e-4 * np.arange(400_000)})
    rd.doppler_time(piece)
    tracemalloc.start()
    power = rd.doppler_time(raw)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - power.nbytes < (25 + 15 * cores()) * 2**20  # the samples are 195 MiB
