"""The known answers of real files from each vendor but TI, which has its own tests."""

import numpy as np
import pytest

import radardsp as rd

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def rate(raw):
    return 1 / np.diff(raw.time).mean()


def mean_profile(raw, **options):
    power = abs(rd.range_profiles(raw, **options)) ** 2
    return power.mean([dim for dim in power.dims if dim != "range"])


def test_pulson_sphere_against_its_background(real_data):
    scene = rd.read(real_data / "pulson/sphere101006.csv")
    background = rd.read(real_data / "pulson/BGsphere101007.csv")
    assert scene.sizes["range"] == 576
    assert rate(scene) == pytest.approx(2, rel=1e-3)
    assert mean_profile(scene, clutter=background).idxmax() == pytest.approx(2.19, abs=0.1)


def test_pulson_moving_target_has_a_clear_track(real_data):
    power = rd.range_time(rd.read(real_data / "pulson/A101008.csv"), clutter="mean")
    track = power.idxmax("range")
    assert np.ptp(track.values) > 0.5
    assert np.median(np.abs(np.diff(track))) < 0.1


def test_pulson_raw_scans_among_filtered_ones(real_data):
    raw = rd.read(real_data / "pulson/interleaved_filters.csv")
    assert raw.shape == (128, 480)
    assert rate(raw) == pytest.approx(8, rel=1e-3)
    assert raw[0, :2].values.tolist() == [16520, -5967]


def test_pulson_structs_approach_then_recede_with_the_sign_of_the_track(real_data):
    raw = rd.read(real_data / "pulson/101_P1.mat")
    assert raw.shape == (1024, 480)
    assert rate(raw) == pytest.approx(30.5, abs=0.05)
    maps = rd.maps(raw)
    for sign, leg in [(-1, slice(3, 12)), (1, slice(16, 23))]:
        power = maps["range_time"].sel(time=leg)
        nearest_echo = (power > 0.2 * power.max("range")).idxmax("range")
        slope = np.polyfit(power.time, nearest_echo, 1)[0]
        spectrum = maps["doppler_time"].sel(time=leg).sum("time")
        assert sign * slope > 0.15
        assert spectrum.velocity.weighted(spectrum).mean() == pytest.approx(slope, abs=0.1)


def test_xethru_baseband(real_data):
    (folder,) = real_data.glob("xethru/*baseband_recording")
    for path in (folder, *folder.glob("*_iq_*")):
        raw = rd.read(path)
        assert (raw.shape, raw.dtype) == ((514, 54), np.complex64)
        assert rate(raw) == pytest.approx(17.05, abs=0.01)
        assert raw.range[0] == pytest.approx(0.334, abs=1e-3)
        assert "unknown_settings" not in raw.attrs


def test_xethru_datafloat_lacks_only_what_its_files_lack(real_data):
    (folder,) = real_data.glob("xethru/*test_recording")
    raw = rd.read(folder)
    assert (raw.shape, raw.dtype) == ((1518, 91), np.complex64)
    assert rate(raw) == pytest.approx(17.05, abs=0.01)
    assert raw.unknown_settings == "carrier_frequency range_start"


def test_breathing_in_a_lab_matrix(real_data):
    settings = {"prf": 25.04, "carrier_frequency": 7.29e9, "sample_rate": 23.312e9}
    raw = rd.read(real_data / "xethru/breathing_rf.mat", range_start=0.495, **settings)
    assert raw.sizes == {"time": 3006, "range": 390}
    moving = rd.range_profiles(raw.sel(time=slice(20, None)), clutter="mean")
    chest = moving.sel(range=(abs(moving) ** 2).mean("time").idxmax())
    assert chest.range == pytest.approx(1.74, abs=0.06)
    spectrum, per_minute = np.fft.fft(chest, 2**14), 60 * np.fft.fftfreq(2**14, 1 / 25.04)
    peak = np.abs(spectrum * (np.abs(per_minute) > 6)).argmax()
    assert abs(per_minute[peak]) == pytest.approx(14.5, abs=1)


def test_infineon_reflectors(real_data):
    (folder,) = real_data.glob("infineon/2_reflectors*")
    raw = rd.read(folder)
    assert raw.shape == (128, 3, 64, 64)
    profile = mean_profile(raw)
    assert profile.idxmax() == pytest.approx(0.03, abs=0.01)  # the leakage
    assert profile.sel(range=slice(0.15, 0.38)).idxmax() == pytest.approx(0.30, abs=0.02)
    assert profile.sel(range=slice(0.38, None)).idxmax() == pytest.approx(0.46, abs=0.02)


@pytest.mark.parametrize(("name", "distance"), [("*3cm*", 0.056), ("*7cm*", 0.095)])
def test_sc1220_distances(real_data, name, distance):
    (path,) = real_data.glob(f"socionext/{name}")
    assert mean_profile(rd.read(path)).idxmax() == pytest.approx(distance, abs=0.024)


def test_sc1220_log_that_ends_mid_frame(real_data):
    (path,) = real_data.glob("socionext/Serial*")
    with pytest.warns(UserWarning, match="ends inside a frame"):
        raw = rd.read(path)
    assert raw.sizes == {"frame": 4, "chirp": 10, "rx": 1, "fast_time": 128}
    assert np.diff(raw.frame) == pytest.approx(0.333, abs=1e-3)
    assert raw.unknown_settings == "chirp_period"


def test_exercises_take_their_settings_from_a_toml(real_data):
    folder = real_data / "uwb_exercises"
    raw = rd.read(min(folder.glob("recordings/*.npy")), config=folder / "radar.toml")
    assert (raw.shape, raw.dtype, rate(raw)) == ((625, 70), np.complex64, pytest.approx(25))
