"""Each vendor's format but TI's, on files written here."""

import numpy as np
import pytest

import radardsp as rd
from benchmarks import vendor_files as write
from benchmarks.vendor_files import counts
from radardsp.readers import limits

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

C = 299_792_458.0
GAPPED = np.delete(np.arange(300), [7, *range(100, 140)])


def beat(distance, start, slope, rate, samples):
    """The beat signal of a target whose distance is given for each chirp."""
    frequency = start + slope * np.arange(samples) / rate
    return 1000 * np.exp(4j * np.pi * distance[..., None] * frequency / C)


def pulse(distance, ranges, carrier):
    offset = ranges - distance[:, None]
    return 1e4 * np.exp(-((offset / 0.08) ** 2) + 4j * np.pi * carrier * offset / C)


def approaching_ancortek(folder):
    sweeps = beat(3 - 0.3 * np.arange(1000) / 1e3, 5.6e9, 4e11, 64e3, 64)
    return rd.read(write.ancortek(folder / "1P01A01R1.dat", sweeps + 2000 + 2000j)), 2.85, 0.2


def approaching_pulson(folder):
    ranges = C * (17499e-12 - 10e-9 + 61.035e-12 * np.arange(192)) / 2
    scans = pulse(2.2 - 0.3 * GAPPED / 240, ranges, 4.3e9).real.astype(int)
    with pytest.warns(UserWarning, match="41 of 300 frames"):
        return rd.read(write.pulson_log(folder / "a.csv", scans, slots=GAPPED)), 2.0, 0.2


def approaching_xethru(folder):
    ranges = 0.25 + 0.0514 * np.arange(50)
    frames = pulse(2 - 0.3 * np.arange(200) / 200, ranges, 7.29e9)
    frames *= np.exp(-4j * np.pi * 7.29e9 * ranges / C)
    return rd.read(write.xethru(folder, frames, prf=200)), 1.85, 0.2


def burst_times(frames, chirps, frame_period):
    return frame_period * np.arange(frames)[:, None] + 5e-4 * np.arange(chirps)


def approaching_infineon(folder):
    signal = beat(1.2 - 0.3 * burst_times(4, 64, 0.05), 59e9, 2e9 / 64e-6, 1e6, 64).real
    return rd.read(write.infineon(folder, (signal[:, None] + 2048).astype("u2"))), 1.17, 0.08


def approaching_sc1220(folder):
    signal = beat(0.5 - 0.3 * burst_times(2, 64, 0.1), 57.1e9, 6.8e9 / 55e-6, 2.5e6, 64)
    return (
        rd.read(write.sc1220(folder / "a.txt", signal[:, :, None]), chirp_period=5e-4),
        0.48,
        0.05,
    )


@pytest.mark.parametrize("vendor", ["ancortek", "pulson", "xethru", "infineon", "sc1220"])
def test_an_approaching_target_has_its_range_and_negative_velocity(tmp_path, vendor):
    raw, distance, tolerance = globals()[f"approaching_{vendor}"](tmp_path)
    maps = rd.maps(raw)
    assert maps["range_time"].sum("time").idxmax() == pytest.approx(distance, abs=tolerance)
    assert maps["doppler_time"].sum("time").idxmax() == pytest.approx(-0.3, abs=0.07)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", " \n\n"])
@pytest.mark.parametrize(
    "line",
    ["{0.real:.0f}{0.imag:+.0f}i", "{0.real:e}{0.imag:+.6E}i", " {0.real:.2f} + {0.imag:.2f}j"],
)
def test_ancortek_numbers_however_they_are_written(tmp_path, line, end):
    sweeps = counts((3, 16), complex_=True) / (1 if ".0f" in line else 4)
    raw = rd.read(write.ancortek(tmp_path / "a.dat", sweeps, sweep_ms=0.5, line=line, end=end))
    np.testing.assert_allclose(raw, sweeps, rtol=1e-7)
    assert (raw.time[1], raw.fast_time[1]) == (5e-4, 5e-4 / 16)
    assert (raw.start_frequency, raw.slope) == (5.6e9, 8e11)


def test_ancortek_faults_are_named(tmp_path):
    path = write.ancortek(tmp_path / "a.dat", np.full((2, 16), 1 + 2j), end="\n")
    text = path.read_text()
    path.write_text(text[:-3])
    with pytest.warns(UserWarning, match="15 samples into a frame of 16"):
        assert rd.read(path).shape == (1, 16)
    path.write_text(text.replace("1+2i", "1+2", 1))
    with pytest.raises(ValueError, match=r"a\.dat: line 5 is '1\+2'"):
        rd.read(path)
    path.write_text(text.replace("16.0", "160000000000000.0"))
    with pytest.raises(ValueError, match=r"1\.6e\+14 samples"):
        rd.read(path)


@pytest.mark.parametrize("form", ["log", "v7", "v7.3"])
def test_pulson_axes_gaps_and_wrapping_counters(tmp_path, form):
    slots = GAPPED[:20] if form == "v7.3" else GAPPED
    scans = counts((len(slots), 8))
    if form == "log":
        path = write.pulson_log(tmp_path / "a.csv", scans, filters=(2, 1, 4), slots=slots)
    else:
        path = write.pulson_structs(tmp_path / "a.mat", scans, v73=form == "v7.3", slots=slots)
    with pytest.warns(UserWarning, match="frames are missing") as warned:
        raw = rd.read(path)
    assert [str(warning.message) for warning in warned] == [raw.health_lost_frames]
    np.testing.assert_array_equal(raw, scans)
    np.testing.assert_allclose(raw.time, slots / 240, atol=5e-4)
    np.testing.assert_allclose(raw.range, C * 7.499e-9 / 2 + 9.149e-3 * np.arange(8), atol=1e-6)
    assert raw.carrier_frequency == 4.3e9


def test_pulson_constants_can_be_overridden(tmp_path):
    path = write.pulson_log(tmp_path / "a.csv", counts((5, 8)))
    raw = rd.read(path, carrier_frequency=4e9, range_start=0.5, prf=250)
    assert (raw.carrier_frequency, raw.range[0], raw.time[1]) == (4e9, 0.5, 0.004)


def test_pulson_log_as_it_comes_in_the_field(tmp_path):
    scans = counts((6, 8))
    path = write.pulson_log(tmp_path / "a.csv", scans, filters=(2, 4), prf=10)
    lines = [line + "," for line in path.read_text().splitlines()]
    lines[7:7] = [lines[2], "1.0, MrmDetectionListInfo, 4, 1, 185, 13399", "", lines[5]]
    path.write_text("\n".join(lines))
    with pytest.warns(UserWarning, match="logged twice"):
        raw = rd.read(path)
    np.testing.assert_array_equal(raw, 2 * scans)
    assert "band-passed" in raw.health_filter


def test_pulson_scans_that_share_no_axis_are_refused(tmp_path):
    path = write.pulson_log(tmp_path / "a.csv", counts((6, 8)))
    path.write_text(path.read_text().replace("17499", "20000", 2))
    with pytest.raises(ValueError, match="scan start changes from 20000 to 17499 at scan 3"):
        rd.read(path)
    slots = np.r_[np.arange(20) * 10, 200 + np.arange(20) * 14]
    with pytest.raises(ValueError, match="not evenly timed"):
        rd.read(write.pulson_log(path, counts((40, 8)), slots=slots, prf=100))


def test_pulson_ids_that_also_count_other_messages_lose_no_frame(tmp_path):
    path = write.pulson_log(tmp_path / "a.csv", counts((9, 8)), slots=3 * np.arange(9), prf=30)
    np.testing.assert_allclose(rd.read(path).time, np.arange(9) / 10)


@pytest.mark.parametrize("eager", [0, limits.EAGER])
@pytest.mark.parametrize("kind", ["baseband_iq", "baseband_ap"])
def test_xethru_recording_in_parts_with_lost_frames(tmp_path, monkeypatch, kind, eager):
    monkeypatch.setattr(limits, "EAGER", eager)
    frames = counts((len(GAPPED), 6), complex_=True)
    with pytest.warns(UserWarning, match="41 of 300"):
        raw = rd.read(write.xethru(tmp_path, frames, kind, slots=GAPPED, parts=3))
    assert raw.variable._in_memory == bool(eager)
    np.testing.assert_allclose(raw[80:95, 2], frames[80:95, 2], rtol=1e-5)
    np.testing.assert_allclose(raw, frames, rtol=1e-5)
    np.testing.assert_allclose(raw.time, GAPPED / 17, atol=1e-3)
    np.testing.assert_allclose(raw.range, 0.25 + 0.0514 * np.arange(6), rtol=1e-6)
    last = rd.read(max(tmp_path.glob(f"*{kind}*")))
    np.testing.assert_allclose(last.time, np.arange(86) / 17, atol=1e-3)


def test_xethru_datafloat_is_known_by_its_spectrum_or_its_rate(tmp_path):
    distance, known = np.linspace(0.5, 0.7, 9), {"range_start": 0, "carrier_frequency": 7.29e9}
    rf = pulse(distance, 6.43e-3 * np.arange(200), 7.29e9).real
    baseband = pulse(distance, 0.0514 * np.arange(30), 0) * np.exp(9j * distance[:, None])
    for name, frames, step in [("rf", rf, 6.43e-3), ("iq", baseband, 0.0514)]:
        raw = rd.read(write.xethru(tmp_path / name, frames, "datafloat"), **known)
        np.testing.assert_allclose(raw, frames, atol=0.01)
        assert raw.range[1] == pytest.approx(step, rel=1e-3)
    noise = write.xethru(tmp_path / "noise", counts((20, 100)), "datafloat")
    with pytest.raises(ValueError, match="give sample_rate"):
        rd.read(noise)
    assert rd.read(noise, sample_rate=2.916e9).shape == (20, 50)
    assert rd.read(noise, sample_rate=23.328e9).shape == (20, 100)


def test_xethru_without_its_meta_file_asks_for_prf_and_keeps_its_gaps(tmp_path):
    write.xethru(tmp_path / "r", counts((len(GAPPED), 6), complex_=True), slots=GAPPED)
    (tmp_path / "r/xethru_recording_meta.dat").unlink()
    with pytest.warns(UserWarning, match="missing"):
        raw = rd.read(tmp_path / "r")
    with pytest.raises(ValueError, match=r"rd.read\(path, prf=...\)"):
        rd.doppler_time(raw)
    rd.save(raw, tmp_path / "x.nc")
    with pytest.warns(UserWarning, match="missing"):
        later = rd.read(tmp_path / "x.nc", prf=20)
    np.testing.assert_allclose(later.time, GAPPED / 20)
    assert "unknown_settings" not in later.attrs


def test_infineon_counts_and_both_float_scales_give_the_same_frames(tmp_path):
    adc = (counts((3, 2, 4, 16), top=900) + 2048).astype("u2")
    for name, frames in {"a": adc, "b": adc / 4095, "c": np.float32(2 * adc / 4095 - 1)}.items():
        raw = rd.read(write.infineon(tmp_path / name, frames, rx_antennas=[1, 3]))
        np.testing.assert_allclose(raw, adc - 2048.0, atol=1e-3)
        assert raw.dims == ("frame", "rx", "chirp", "fast_time")
        assert raw.rx.values.tolist() == [1, 3]


@pytest.mark.parametrize("unit", [1, 1e3])
def test_infineon_tells_lost_frames_from_late_ones(tmp_path, unit):
    times = 1.7e9 + 0.05002 * GAPPED + np.random.default_rng(0).uniform(0, 0.015, len(GAPPED))
    times[30:33] = times[33]
    folder = write.infineon(tmp_path, np.ones((len(GAPPED), 1, 2, 4), "u2"), times=unit * times)
    with pytest.warns(UserWarning, match="41 of 300"):
        np.testing.assert_allclose(rd.read(folder).frame, 0.05 * GAPPED)


def test_infineon_older_names_one_chirp_and_lazy_reading(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EAGER", 0)
    adc = (counts((5, 2, 1, 16)) + 2048).astype("u2")
    names = {"start_frequency_Hz": None, "end_frequency_Hz": None}
    names |= {"lower_frequency_Hz": 60e9, "upper_frequency_Hz": 61e9}
    raw = rd.read(write.infineon(tmp_path, adc, **names) / "RadarIfxAvian_00/radar.npy")
    assert not raw.variable._in_memory
    assert raw.dims == ("time", "rx", "fast_time")
    assert (raw.time[1], raw.start_frequency, raw.slope) == (0.05, 60e9, 1e9 / 16e-6)
    np.testing.assert_array_equal(raw[1:4], adc[1:4, :, 0] - 2048.0)


def test_infineon_config_must_fit_and_one_sensor_be_chosen(tmp_path):
    folder = write.infineon(tmp_path, np.ones((3, 2, 4, 16), "u2"), num_chirps_per_frame=8)
    with pytest.raises(ValueError, match=r"\(2, 8, 16\).*\(2, 4, 16\)"):
        rd.read(folder)
    (folder / "RadarIfxAvian_01").mkdir()
    np.save(folder / "RadarIfxAvian_01/radar.npy", np.ones((3, 2, 4, 16), "u2"))
    with pytest.raises(ValueError, match="several sensors"):
        rd.read(folder)
    assert "slope" in rd.read(folder / "RadarIfxAvian_01").unknown_settings


def test_sc1220_garbled_and_slow_frames_leave_gaps(tmp_path):
    frames = counts((5, 3, 2, 4), complex_=True)
    path = write.sc1220(tmp_path / "a.txt", frames, intervals=[9000, 100, 101, 199, 100])
    first, second, *rest = path.read_text().split("IQ_DATA_START")
    rest[0] = rest[0].replace(",", "\ufffd", 1)
    path.write_text("IQ_DATA_START".join([first, second, *rest]), encoding="utf-8")
    with pytest.warns(UserWarning, match="the first is frame 2|2 of 6"):
        raw = rd.read(path)
    np.testing.assert_array_equal(raw, frames[[0, 2, 3, 4]])
    np.testing.assert_allclose(raw.frame, [0, 0.2, 0.4, 0.5])
    assert raw.start_frequency == 57.1e9
    with pytest.raises(ValueError, match="chirp_period"):
        rd.range_doppler(raw)


@pytest.mark.parametrize("kind", ["baseband_iq", "baseband_ap", "datafloat"])
def test_a_renamed_xethru_file_is_known_by_its_records(tmp_path, kind):
    frames = counts((20, 1), complex_=True) * np.hanning(12)
    (path,) = write.xethru(tmp_path, frames, kind).glob(f"*{kind}*")
    named = rd.read(path)
    assert rd.read(path.rename(tmp_path / "walk_01.dat")).identical(named)


def test_uart_output_is_named_whatever_its_suffix(tmp_path):
    (tmp_path / "a.dat").write_bytes(bytes([2, 1, 4, 3, 6, 5, 8, 7, *[0] * 99]))
    with pytest.raises(ValueError, match="UART"):
        rd.read(tmp_path / "a.dat")


def test_a_toml_gives_what_files_lack_and_a_keyword_overrides_them(tmp_path):
    log = write.pulson_log(tmp_path / "a.csv", counts((9, 8)), prf=10)
    sweeps = write.ancortek(tmp_path / "a.dat", counts((2, 8), complex_=True))
    (tmp_path / "radar.toml").write_text("range_start = 0.25\ncarrier_frequency = 4e9")
    assert (rd.read(log).range[0], rd.read(log).carrier_frequency) == (0.25, 4e9)
    assert rd.read(sweeps).time[1] == 1e-3

    (tmp_path / "radar.toml").write_text("prf = 17\ncarrier_frequency = 7.29e9")  # for a XeThru
    with pytest.warns(UserWarning, match="prf is 10 in the file and 17 in radar.toml"):
        raw = rd.read(log)
    assert (raw.time[1], raw.carrier_frequency) == (pytest.approx(0.1), 4.3e9)

    (tmp_path / "radar.toml").write_text('dims = ["time", "range"]\nprf = 25\nsample_rate = 9e10')
    folder = write.xethru(
        tmp_path / "r", counts((40, 1), complex_=True) * np.hanning(9), "datafloat"
    )
    assert rd.read(log, prf=20).time[1] == 0.05
    assert rd.read(folder).content == "baseband"
    assert rd.read(folder).time[1] == pytest.approx(1 / 17, rel=1e-3)


def test_sc1220_log_with_the_noise_of_a_reset_before_it(tmp_path):
    frames = counts((2, 3, 2, 4), complex_=True)
    path = write.sc1220(tmp_path / "a.txt", frames)
    path.write_bytes(b"\0\xfe\0boot\r\n" + path.read_bytes())
    np.testing.assert_array_equal(rd.read(path), frames)
