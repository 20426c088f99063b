import numpy as np
import pytest
import xarray as xr

import radardsp as rd
from benchmarks.angle_errors import BOARDS, errors, scene, top_speed
from radardsp.antennas import board
from tests.dsp.captures import Capture
from tests.dsp.scenes import uwb

pytestmark = pytest.mark.filterwarnings("error")
ISK = "IWR6843ISK", 60e9, (1, 4, 2)
ROW = rd.Antennas(rx=[0, 1, 2, 3])


def peak_angle(power):
    return float(power.max(set(power.dims) - {"angle"}).idxmax())


@pytest.mark.parametrize(("name", "start", "masks"), BOARDS)
def test_the_angle_does_not_shift_with_speed_under_tdm(name, start, masks):
    shares = 0, 0.3, -0.7, 0.99, -1.4  # of the speed that aliases
    assert errors(name, start, masks, (-48.3, 0, 21.6), shares).max() < 2


def test_without_the_delays_it_would():
    raw = scene(*ISK, [(3.0, 3.5, 20, 0)])
    unaware = raw.drop_vars("tx_delay")
    assert peak_angle(rd.range_angle(raw, antennas=ISK[0])) == 20
    assert abs(peak_angle(rd.range_angle(unaware, antennas=ISK[0])) - 20) > 2


def test_a_capture_fired_in_the_order_1_4_2_has_the_textbook_angle(tmp_path):
    capture = Capture(masks=(1, 4, 2), frames=2)
    places = np.tile([0, 4, 2], capture.loops)[:, None] + np.arange(4)
    across = np.exp(1j * np.pi * places * np.sin(np.radians(30)) - 1j * np.arange(4))
    echoes = np.round(capture.scene([(1.5, -2.0, 500.0)]) * across[..., None])
    raw = rd.read(capture.write(tmp_path, capture.words(echoes)))
    point = rd.detections(raw, antennas="awr1843boost").isel(point=0)
    assert [point.angle, point.elevation] == pytest.approx([30, 0], abs=1.2)
    assert point.velocity == pytest.approx(-2.0, abs=0.05)
    assert peak_angle(rd.range_angle(raw.sel(tx=[4, 1]), antennas="AWR1843BOOST")) == pytest.approx(
        30, abs=1
    )


@pytest.mark.parametrize(
    ("name", "across", "up", "signs"),
    [  # antGeometry0, antGeometry1 and antPhaseRot of TI's people-counting configurations
        (
            "IWR6843ISK",
            "0 -1 -2 -3 -2 -3 -4 -5 -4 -5 -6 -7",
            "-1 -1 -1 -1 0 0 0 0 -1 -1 -1 -1",
            "1 1 1 1",
        ),
        (
            "IWR6843ODS",
            "0 0 -1 -1 -2 -2 -3 -3 -2 -2 -3 -3",
            "0 -1 -1 0 0 -1 -1 0 -2 -3 -3 -2",
            "1 -1 -1 1",
        ),
        (
            "IWR6843AOP",
            "-1 -1 0 0 -3 -3 -2 -2 -1 -1 0 0",
            "-1 0 -1 0 -3 -2 -3 -2 -3 -2 -3 -2",
            "1 -1 1 -1",
        ),
    ],
)
def test_presets_are_the_vendors(name, across, up, signs):
    antennas = board(name)
    x, y = (antennas.positions("tx")[:, None] + antennas.positions("rx")).reshape(-1, 2).T
    for ours, theirs in (-x, across), (y - y.max(), up), (antennas.channel_gains()[0], signs):
        np.testing.assert_array_equal(ours, np.array(theirs.split(), float))


def test_fft_is_the_transform_across_the_antennas_and_capon_its_definition():
    raw = scene(*ISK, [(3.0, 1.0, 20, 0), (3.0, -2.0, -15, 0)]).isel(tx=0, frame=0)
    profiles = rd.range_profiles(raw).values * np.hanning(33)[:-1, None, None] / np.sqrt(12)
    degrees = np.degrees(np.arcsin(np.fft.fftfreq(16, 0.5)))
    expected = (abs(np.fft.ifft(profiles, 16, axis=1) * 4) ** 2).sum(axis=0).T
    np.testing.assert_allclose(rd.range_angle(raw, antennas=ROW, angles=degrees), expected, 1e-3)
    sums = np.einsum("cir,cjr->rij", profiles, profiles.conj())
    sums = (sums + sums[:, ::-1, ::-1].conj()) / 2
    sums += 0.01 * np.einsum("rii->r", sums)[:, None, None] / 4 * np.eye(4)
    steering = np.exp(-1j * np.pi * np.outer(np.sin(np.radians(degrees)), range(4)))
    expected = 1 / np.einsum("ai,rij,aj->ra", steering.conj(), np.linalg.inv(sums), steering).real
    capon = rd.range_angle(raw, antennas=ROW, angles=degrees, method="capon")
    np.testing.assert_allclose(capon, expected, 1e-3)


def test_capon_parts_two_targets_within_one_beam():
    raw = scene(*ISK, [(3.0, 1.0, -4, 0), (3.0, -0.5, 4, 0)])
    for method, parted in ("fft", False), ("capon", True):
        power = rd.range_angle(raw, antennas=ISK[0], method=method).max(["range", "frame"])
        assert (power.sel(angle=0) < power.sel(angle=[-4, 4]).min() / 2) == parted


def test_points_give_each_target_once(tmp_path):
    fast = 1.3 * top_speed(*ISK[1:])
    targets = [(2.0, 0.0, -30, 5), (4.1, -1.23, 12.4, -20), (7.3, fast, 40, 0)]
    raw = scene(*ISK, targets, (3, 64, 64), noise=2)
    points = rd.detections(raw, antennas=ISK[0], pfa=1e-7)
    table = points.to_dataframe().sort_values(["frame", "range"])
    assert table.frame.tolist() == raw.frame.values.repeat(3).tolist()
    wrong = abs(table[["range", "velocity", "angle", "elevation"]] - np.tile(targets, (3, 1)))
    assert (wrong.max() < [0.08, 0.03, 1, 4]).all()
    # Noise of power 8 gains 64 / 1.5 from each FFT.
    np.testing.assert_allclose(points.snr, 10 * np.log10((64 / 1.5) ** 2 / 8), atol=2.5)
    every = rd.detections(raw, pfa=1e-7, peaks=False)
    assert every.sizes["point"] == rd.cfar(rd.range_doppler(raw, clutter=None), pfa=1e-7).sum()
    rd.save(points, tmp_path / "points.nc")
    xr.testing.assert_identical(rd.load(tmp_path / "points.nc"), points)


def test_nothing_there_is_an_empty_table():
    for noise in 0, 1:
        raw = scene(*ISK, [], noise=noise)
        points = rd.detections(raw, antennas=ISK[0], pfa=1e-9)
        assert points.sizes == {"point": 0} and "angle" in points
        assert np.isfinite(rd.range_angle(raw, antennas=ISK[0], method="capon")).all()


def test_continuous_recordings_side_by_side():
    echo = uwb([(1.0, 0.1, 1.0)], rf=False, prf=50.0, pulses=200, samples=40)
    sines = xr.DataArray(np.sin(np.radians([-25, 40])), {"sample": ["left", "right"]})
    raw = echo * np.exp(-1j * np.pi * xr.DataArray(range(4), dims="rx") * sines)
    raw = raw + 0.05 * np.random.default_rng(0).standard_normal((*raw.shape, 2)).view("c16")[..., 0]
    power = rd.range_angle(raw.drop_isel(time=[50]), antennas=ROW, method="capon")
    assert power.dims == ("sample", "range", "angle")
    assert [peak_angle(one) for one in power] == [-25, 40]
    first = rd.detections(raw, antennas=ROW).to_dataframe().groupby("sample").first()
    np.testing.assert_allclose(first[["angle", "velocity"]], [[-25, 0.1], [40, 0.1]], rtol=0.05)


def test_a_reflector_straight_ahead_calibrates():
    flaws = xr.DataArray(
        np.exp(1j * np.random.default_rng(1).normal(size=(3, 4))), dims=("tx", "rx")
    )
    plain = "IWR6843ISK", 60e9, (1, 2, 4)
    ahead = rd.range_profiles(scene(*plain, [(3.0, 0, 0, 0)]) * flaws).mean(["frame", "chirp"])
    isk = board(plain[0])
    gains = ahead.sel(range=3.0, method="nearest")
    antennas = rd.Antennas(tx=isk.tx, rx=isk.rx, spacing=isk.spacing, gains=gains)
    raw = scene(*plain, [(2.0, 1.0, 33, 0)]) * flaws
    assert peak_angle(rd.range_angle(raw, antennas=antennas)) == 33


def test_the_plot_has_degrees():
    figure = rd.plot(rd.range_angle(scene(*ISK, [(3.0, 0, 20, 0)]), antennas=ISK[0]))
    assert figure.axes[0].get_xlim() == (-90.5, 90.5)
    assert figure.axes[0].get_title() == "Range-angle"


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda raw: raw, {"antennas": "IWR9999"}, "one of xWR1443BOOST"),
        (lambda raw: raw, {"antennas": "AWR1642BOOST"}, r"tx is labelled \[1, 4, 2\]"),
        (lambda raw: raw, {"antennas": ROW}, "3 along tx, but these antennas have 1"),
        (lambda raw: raw.isel(tx=[0, 1]).drop_vars("tx"), {}, "assign_coords"),
        (lambda raw: raw.isel(tx=0, rx=0), {}, "two channels side by side"),
        (lambda raw: raw.where(raw.rx > 0), {"method": "capon"}, "not finite"),
        (lambda raw: raw, {"angles": [0, 120]}, "angles is"),
        (lambda raw: raw, {"method": "music"}, "method is 'music'"),
    ],
)
def test_bad_input_is_refused_by_name(change, options, message):
    with pytest.raises(ValueError, match=message):
        rd.range_angle(change(scene(*ISK, [])), **{"antennas": ISK[0], **options})


@pytest.mark.parametrize(
    "options", [{"rx": "0123"}, {"rx": []}, {"spacing": 2.5}, {"gains": [1, 1]}]
)
def test_bad_antennas_are_refused_by_name(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        rd.Antennas(**{"rx": [0, 1, 2], **options})


def test_real_reflectors_are_found(real_data):
    raw = rd.read(next((real_data / "infineon").iterdir()))
    table = rd.detections(raw, antennas="BGT60TR13C", method="os").to_dataframe()
    for distance in 0.30, 0.46:
        near = table[(abs(table.range - distance) < 0.03) & (abs(table.velocity) < 0.02)]
        assert near.frame.nunique() == raw.sizes["frame"]
        assert near.angle.std() < 1
    table = rd.detections(
        rd.read(real_data / "ti/two_lane"), antennas="AWR1642BOOST"
    ).to_dataframe()
    np.testing.assert_allclose(table.groupby("frame").first().range, 5.08, atol=0.1)
