import io
import re
import struct
import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import radardsp as rd
from radardsp.runtime import cores
from tests.dsp.captures import Capture, packets
from tests.dsp.scenes import step

pytestmark = pytest.mark.filterwarnings("error")
PLAIN = Capture()
SCENE = PLAIN.scene()
WORDS = PLAIN.words(SCENE)
FRAME = PLAIN.frame_bytes
ENDLESS = replace(PLAIN, frames=0)


def assert_holds(raw, scene):
    np.testing.assert_array_equal(raw.values.reshape(scene.shape), scene)


@pytest.mark.parametrize("side", ["cfg", "log", "json"])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"swap": 1},
        {"ghz": 60},
        {"real": True},
        {"bits": 12},
        {"bits": 14, "real": True},
        {"masks": (1, 4, 2), "rx_mask": 6, "loops": 15, "samples": 63},
        {"lanes": 4},
        {"lanes": 4, "swap": 1, "bits": 12, "masks": (1, 2)},
        {"lanes": 4, "real": True, "swap": 1},
        {"lanes": 4, "rx_mask": 3},
        {"lanes": 4, "rx_mask": 5, "padded": True},
        {"lanes": 4, "rx_mask": 1, "padded": True, "real": True},
    ],
    ids=str,
)
def test_every_layout_gives_the_samples_and_the_target(tmp_path, changes, side):
    capture = Capture(**changes)
    raw = rd.read(capture.write(tmp_path, side=side))
    assert_holds(raw, capture.scene())
    assert raw.dtype == (np.float32 if capture.real else np.complex64)
    assert raw.tx.values.tolist() == list(capture.masks)
    assert raw.rx.values.tolist() == capture.receivers
    assert step(raw.chirp) == pytest.approx(100e-6 * len(capture.masks))
    assert step(raw.frame) == pytest.approx(0.05)
    assert float(raw.start_frequency) == pytest.approx(capture.ghz * 1e9 + 0.18e9, rel=1e-5)
    power = rd.range_doppler(raw).isel(frame=0)
    peak = power[power.argmax(...)]
    assert abs(peak.range - 1.5) < step(power.range)
    assert abs(peak.velocity + 0.8) < 0.7 * step(power.velocity)
    assert power.where(abs(power.range - 1.5) > 0.5).max() < 1e-3 * peak


def test_chirps_that_fire_alike_are_not_tdm(tmp_path):
    raw = rd.read(Capture(masks=(7, 7, 7), loops=2).write(tmp_path))
    assert (raw.sizes["chirp"], raw.sizes["tx"], step(raw.chirp)) == (6, 1, pytest.approx(1e-4))


def test_one_loop_a_frame_is_continuous_at_the_frame_rate(tmp_path):
    capture = Capture(loops=1, frames=40, masks=(1, 2))
    raw = rd.read(capture.write(tmp_path, capture.words(capture.scene([(1.5, 0.01, 500)]))))
    assert raw.dims == ("time", "tx", "rx", "fast_time")
    assert float(rd.doppler_time(raw).sum("time").idxmax()) == pytest.approx(0.01, abs=1e-3)


def test_the_band_of_a_log_is_never_guessed(tmp_path):
    path = Capture(ghz=60).write(tmp_path, side="log")
    log = tmp_path / "adc_data_LogFile.txt"
    log.write_text(Capture(ghz=60).log(chip="AR1642"))
    assert float(rd.read(path).start_frequency) == pytest.approx(60.18e9, rel=1e-4)
    log.write_text(Capture(ghz=60).log().replace("select_chip", "x").replace(",829,", ",100,"))
    with pytest.raises(ValueError, match="needs slope"):
        rd.range_doppler(rd.read(path))


def test_an_iq_order_that_the_energy_contradicts_is_reported(tmp_path):
    path = Capture(swap=1).write(tmp_path, WORDS)
    with pytest.warns(UserWarning, match="contradicts.*were swapped"):
        raw = rd.read(path)
    assert "health_iq_order" in raw.attrs
    assert_holds(raw, SCENE)
    assert_holds(rd.read(path, iq_swap=True), 1j * SCENE.conj())


def test_a_lone_distant_target_is_reported_but_left_where_it_is(tmp_path):
    scene = PLAIN.scene([(6.0, 0.0, 500.0)])
    with pytest.warns(UserWarning, match="mirrored unless"):
        assert_holds(rd.read(PLAIN.write(tmp_path, PLAIN.words(scene))), scene)


@pytest.mark.parametrize("group", [2, 4])
def test_a_two_lane_chip_captured_with_four_lanes(tmp_path, group):
    words = np.frombuffer(WORDS, "<i2").reshape(-1, group)
    with pytest.raises(ValueError, match="lane mismatch"):
        rd.read(PLAIN.write(tmp_path, np.hstack([words, np.full_like(words, -1)]).tobytes()))


@pytest.mark.parametrize("capture", [PLAIN, ENDLESS])
@pytest.mark.parametrize("name", ["adc_data", "adc_data_Raw"])
@pytest.mark.parametrize("data", [WORDS, b"".join(packets(WORDS))], ids=["plain", "packets"])
def test_parts_cut_mid_chirp_are_one_stream(tmp_path, capture, name, data):
    size = len(data) // 11 + 1
    for part in range(11):
        capture.write(tmp_path, data[part * size :][:size], name=f"{name}_{part}.bin")
    for path in tmp_path, tmp_path / f"{name}_0.bin", tmp_path / f"{name}_10.bin":
        assert_holds(rd.read(path), SCENE)
    (tmp_path / f"{name}_4.bin").unlink()
    with pytest.raises(ValueError, match=rf"{name}_4\.bin .* missing"):
        rd.read(tmp_path)


@pytest.mark.parametrize("capture", [PLAIN, ENDLESS])
def test_numbered_takes_stay_apart(tmp_path, capture):
    for take in range(3):
        capture.write(tmp_path, PLAIN.words(SCENE + take), name=f"walk_{take}.bin")
    assert_holds(rd.read(tmp_path / "walk_1.bin"), SCENE + 1)
    with pytest.raises(ValueError, match="not one capture"):
        rd.read(tmp_path)
    assert rd.read(tmp_path, split=True, frames=0).sizes["frame"] == 12


def test_numbered_files_that_could_be_either_are_refused(tmp_path):
    for take in range(2):
        ENDLESS.write(tmp_path, WORDS[: -5000 - 100 * take], name=f"walk_{take}.bin")
    with pytest.raises(ValueError, match="split=True or split=False"):
        rd.read(tmp_path / "walk_0.bin")


def test_repeated_and_reordered_packets_are_placed_by_byte_count(tmp_path):
    sent = packets(WORDS)
    sent = [sent[1], sent[0], *sent[2:9], sent[3], *sent[10:], sent[9]]
    with pytest.warns(UserWarning, match="1 repeated and 2 out of order"):
        assert_holds(rd.read(PLAIN.write(tmp_path, b"".join(sent))), SCENE)


@pytest.mark.parametrize("headers", [True, False])
def test_a_lost_packet_marks_its_frame_and_stays_out_of_the_maps(tmp_path, headers):
    whole, sent = rd.range_doppler(rd.read(PLAIN.write(tmp_path))), packets(WORDS)
    data = b"".join(sent[:14] + sent[15:])
    if not headers:
        data = WORDS[: 14 * 1456] + bytes(1456) + WORDS[15 * 1456 :]
        (tmp_path / "adc_data_Raw_LogFile.csv").write_text("Number of zero filled packets - 1\n")
    with pytest.warns(UserWarning, match=r"1 packet\(s\) were lost.*frame 1\)"):
        raw = rd.read(PLAIN.write(tmp_path, data))
    assert raw.damaged.values.tolist() == [False, True, False, False]
    assert_holds(raw[[0, 2, 3]], SCENE[[0, 2, 3]])
    xr.testing.assert_equal(rd.range_doppler(raw), whole.isel(frame=[0, 2, 3]))


def test_a_frame_lost_whole_is_a_gap(tmp_path):
    sent = packets(WORDS, 1024)
    with pytest.warns(UserWarning, match="1 of 4 frames are missing"):
        raw = rd.read(PLAIN.write(tmp_path, b"".join(sent[:16] + sent[32:])))
    np.testing.assert_allclose(raw.frame, [0, 0.1, 0.15])
    assert_holds(raw, SCENE[[0, 2, 3]])


@pytest.mark.parametrize("capture", [PLAIN, ENDLESS])
@pytest.mark.parametrize("short", [1, 6, FRAME // 2])
def test_a_short_tail_warns_once_with_both_sizes(tmp_path, capture, short):
    with pytest.warns(UserWarning, match=f"{4 * FRAME - short} bytes.*{4 * FRAME}") as caught:
        raw = rd.read(capture.write(tmp_path, WORDS[:-short]))
    assert len(caught) == 1
    assert_holds(raw, SCENE[:3])


@pytest.mark.parametrize(
    "changes",
    [
        {"samples": 32},
        {"samples": 70},
        {"samples": 96},
        {"loops": 32},
        {"rx_mask": 3},
        {"frames": 9},
    ],
    ids=str,
)
def test_a_config_that_does_not_fit_gives_both_sizes(tmp_path, changes):
    other = Capture(**changes)
    expected = other.frames * other.frame_bytes
    with pytest.raises(ValueError, match=f"expected {expected} bytes.*found {len(WORDS)}"):
        rd.read(other.write(tmp_path, WORDS))


def test_an_endless_config_that_does_not_fit_shows_in_the_echoes(tmp_path):
    with pytest.raises(ValueError, match=f"multiple of 12800 bytes but found {len(WORDS)}"):
        rd.read(Capture(samples=50, frames=0).write(tmp_path, WORDS))


def test_a_capture_stopped_early_is_read_on_request(tmp_path):
    assert_holds(rd.read(Capture(frames=9).write(tmp_path, WORDS), frames=0), SCENE)


def npy():
    np.save(buffer := io.BytesIO(), np.zeros(100, np.uint16))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("start", "what"),
    [
        (b"\xdc\x0a\xdc\x0a", "LVDS"),
        (packets(b"\xdc\x0a\xdc\x0a" + WORDS)[0] + packets(WORDS)[1], "LVDS"),
        (bytes([2, 1, 4, 3, 6, 5, 8, 7]), "UART"),
        (npy(), "NumPy"),
        (b"Timestamp, MrmFullScanInfo, MessageId\r\n" * 50, "PulsON"),
        (struct.pack("<2I4f", 1, 54, 0.0514, 2.916e9, 7.29e9, 0.3), "XeThru"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named_for_what_they_are(tmp_path, start, what):
    with pytest.raises(ValueError, match=what):
        rd.read(PLAIN.write(tmp_path, start + WORDS[len(start) :]))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (" 6 60 ", " 6 30 ", "sampling window.*ramp end"),
        ("0 77 40", "0 77e9 40", "start frequency in GHz"),
        (" 64 2000", " 64 2e6", "sample rate in ksps"),
        (" 64 2000", " 4000000000 2000", "number of samples"),
        (" 4 50 1", " 4 1 1", "longer than frame_period"),
        ("0 77 40", "0 77,5 40", "line 7: profileCfg.*point"),
        ("adcbufCfg", "%", "no adcbufCfg"),
        ("adcCfg 2 1", "adcCfg 2 0", "real or complex"),
        ("adcCfg 2 1", "adcCfg 0 1", None),
        ("frameCfg 0 0", "frameCfg 0 1", "chirp 1, which is not defined"),
        ("chirpCfg 0 0 0 0", "chirpCfg 0 0 0 5", "differ"),
        ("sensorStart", "advFrameCfg 2 0 0 1 0", "subframes"),
        ("sensorStart", "lvdsStreamCfg -1 0 4 0", "other data"),
    ],
)
def test_impossible_settings_are_refused_by_name(tmp_path, old, new, cause):
    path = PLAIN.write(tmp_path, PLAIN.words(10 * SCENE))
    (tmp_path / "radar.cfg").write_text(PLAIN.cfg().replace(old, new))
    with pytest.raises(ValueError, match=cause or "12-bit samples, but the words"):
        rd.read(path)


def test_a_cfg_as_people_save_it(tmp_path):
    path = PLAIN.write(tmp_path)
    clean = rd.read(path)
    text = "Walking trial\n\n" + PLAIN.cfg().upper().replace(" ", " \t").replace("\n", " % x\r\n")
    (tmp_path / "radar.cfg").write_bytes(text.encode("utf-8-sig") + b"% 60\xb0")
    xr.testing.assert_identical(rd.read(path), clean)


def test_side_files_must_exist_and_agree(tmp_path):
    path = PLAIN.write(tmp_path)
    PLAIN.side_file(tmp_path, "json")
    assert_holds(rd.read(path), SCENE)
    Capture(swap=1).side_file(tmp_path, "json")
    with pytest.raises(ValueError, match="disagree"):
        rd.read(path)
    assert_holds(rd.read(path, config=tmp_path / "radar.cfg"), SCENE)
    PLAIN.side_file(tmp_path, "log")  # named after the capture, so it wins
    assert float(rd.read(path, slope=20e12).slope) == 20e12
    (tmp_path / "alone").mkdir()
    with pytest.raises(ValueError, match="config="):
        rd.read(path.rename(tmp_path / "alone" / path.name))


def test_a_long_capture_is_never_decoded_whole(tmp_path):
    capture = Capture(frames=0, loops=64, masks=(1, 2, 4))
    path = capture.write(
        tmp_path, replace(capture, frames=1).words(replace(capture, frames=1).scene()) * 300
    )
    rd.maps(rd.read(path)[:1])
    tracemalloc.start()
    maps = rd.maps(raw := rd.read(path))
    one_antenna = raw.isel(tx=0, rx=1).values
    peak = tracemalloc.get_traced_memory()[1] - one_antenna.nbytes
    tracemalloc.stop()
    assert peak - sum(power.nbytes for power in maps.values()) < (10 + 8 * cores()) * 2**20
    assert_holds(raw.copy()[7], raw[0].values)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ti")


def read_or_none(path):
    with warnings.catch_warnings(action="ignore"):
        try:
            return rd.read(path).load()
        except ValueError as error:
            assert re.search(r"adc_data|radar\.cfg|mmwave\.json", str(error))


def assert_undamaged_frames_are_right(raw):
    good = raw.isel(frame=~raw.damaged) if "damaged" in raw.coords else raw
    assert_holds(good, SCENE[np.rint(good.frame.values / 0.05).astype(int)])


@given(st.sampled_from([PLAIN, ENDLESS]), st.booleans(), st.floats(0, 1))
def test_a_truncated_capture_is_right_or_refused(folder, capture, headers, share):
    data = b"".join(packets(WORDS)) if headers else WORDS
    size = int(share * len(data))
    raw = read_or_none(capture.write(folder, data[:size]))
    if raw is None:
        assert size < (3.1 if capture.frames else 1.1) * FRAME
    else:
        assert_holds(raw, SCENE[: raw.sizes["frame"]])


@given(st.sampled_from([PLAIN, ENDLESS]), st.data())
def test_a_corrupt_packet_header_is_right_or_refused(folder, capture, data):
    sent = [bytearray(packet) for packet in packets(WORDS)]
    packet = data.draw(st.sampled_from(sent))
    packet[data.draw(st.integers(0, 13))] ^= data.draw(st.integers(1, 255))
    if (raw := read_or_none(capture.write(folder, b"".join(sent)))) is not None:
        assert_undamaged_frames_are_right(raw)


@given(st.lists(st.integers(0, 45), max_size=4), st.randoms(use_true_random=False))
def test_any_loss_and_order_of_packets_keeps_the_other_frames(folder, lost, random):
    sent = [packet for index, packet in enumerate(packets(WORDS)) if index not in lost]
    random.shuffle(sent)
    assert_undamaged_frames_are_right(read_or_none(PLAIN.write(folder, b"".join(sent))))


def test_a_header_that_claims_terabytes_allocates_nothing(tmp_path):
    last = (
        struct.pack("<II", 2**31, 1456) + ((2**31 - 1) * 1456).to_bytes(6, "little") + bytes(1456)
    )
    data = b"".join(packets(WORDS)[:-1]) + last
    with pytest.raises(ValueError, match="does not fit"):
        rd.read(PLAIN.write(tmp_path, data))
    assert read_or_none(ENDLESS.write(tmp_path, data)).sizes["frame"] <= 5


@pytest.mark.parametrize("side", ["cfg", "log", "json"])
@given(data=st.data())
def test_a_damaged_side_file_is_right_or_refused(tmp_path_factory, side, data):
    folder = tmp_path_factory.mktemp("side")
    path, text = PLAIN.write(folder, WORDS, side), getattr(PLAIN, side)()
    token = data.draw(st.sampled_from(list(re.finditer(r"[\w.]+", text))))
    junk = data.draw(st.sampled_from(["", "nan", "1e400", "9" * 30, "-7", "x", "[]", None]))
    text = text[: token.start()] + ("" if junk is None else junk + text[token.end() :])
    PLAIN.side_file(folder, side).write_text(text)
    if (raw := read_or_none(path)) is not None:
        assert_holds(raw, SCENE)


def test_real_two_lane_capture(real_data):
    raw = rd.read(real_data / "ti/two_lane")
    assert raw.shape == (5, 128, 1, 4, 256)
    assert float(raw.slope) == pytest.approx(29.98e12, rel=1e-3)
    power = rd.range_time(raw, clutter=None).mean("time")
    assert float(power.idxmax()) == pytest.approx(5.08, abs=0.02)
    assert power[:128].sum() > 0.98 * power.sum()


def test_real_four_lane_capture(real_data):
    raw = rd.read(real_data / "ti/four_lane/adc_data_1.bin")
    assert raw.shape == (100, 6, 1, 4, 256)
    assert step(raw.chirp) == pytest.approx(160e-6)
    power = rd.range_time(raw, clutter=None).mean("time")
    assert power[:128].sum() > 0.8 * power.sum()


@pytest.mark.parametrize(
    ("name", "masks", "loops", "top_speed"),
    [
        ("iwr1443", [1, 4, 2], 16, 1.0),
        ("xWR1843_profile_3D", [1, 4, 2], 32, 0.32),
        ("iwr6843", [1, 2, 4], 64, None),
    ],
)
def test_real_configs_give_the_limits_in_their_own_comments(
    real_data, tmp_path, name, masks, loops, top_speed
):
    np.random.default_rng(0).integers(-99, 99, loops * 12 * 128, "i2").tofile(tmp_path / "a.bin")
    raw = rd.read(tmp_path / "a.bin", config=real_data / f"ti/configs/{name}.cfg")
    assert (raw.tx.values.tolist(), raw.sizes["chirp"]) == (masks, loops)
    power = rd.range_doppler(raw)
    assert step(power.range) == pytest.approx(0.047, abs=5e-4)
    if top_speed:  # the third was edited after its comments were written
        assert -float(power.velocity[0]) == pytest.approx(top_speed, rel=0.04)


def test_a_real_export_with_no_profile_is_refused(real_data, tmp_path):
    with pytest.raises(ValueError, match="no profile"):
        rd.read(PLAIN.write(tmp_path), config=real_data / "ti/configs/no_profile.mmwave.json")
