import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from PIL import Image
from typer.testing import CliRunner

import radardsp as rd
from benchmarks import vendor_files as write
from benchmarks.vendor_files import counts
from radardsp.cli import app


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def info(*arguments):
    result = run("info", *arguments)
    assert result.exit_code == 0, result.output
    lines = (line.split(":", 1) for line in result.stdout.splitlines())
    return {name: fact.strip() for name, fact in lines}


def decibels_at(ax, x, y):
    (image,) = ax.images
    left, right, bottom, top = image.get_extent()
    pixels = image.get_array()
    row, column = np.multiply(
        [(y - bottom) / (top - bottom), (x - left) / (right - left)], pixels.shape
    )
    return pixels[int(row), int(column)]


@pytest.mark.parametrize("length", [50, 9000])
def test_a_map_lies_on_its_physical_axes_with_gaps_left_open(length):
    time = np.delete(np.arange(length), slice(length // 5, length // 2)) * 10 / length
    power = xr.DataArray(np.ones((len(time), 4)), {"time": time, "range": [1, 1.5, 2, 2.5]})
    power.loc[{"range": 2, "time": slice(7, 9)}] = 100
    ax = rd.plot(power).axes[0]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Time (s)", "Range (m)")
    assert decibels_at(ax, 8, 2) == pytest.approx(0)
    assert decibels_at(ax, 6, 2) == decibels_at(ax, 8, 1.5) == pytest.approx(-20)
    assert decibels_at(ax, 3, 2) is np.ma.masked


def test_bursts_are_averaged_into_a_given_axes_and_simulation_is_stated():
    axes = {"velocity": [-1.0, 0, 1], "range": [1.0, 2], "frame": [0, 0.1]}
    power = xr.DataArray(np.ones((3, 2, 2)), axes, attrs={"simulated": 1})
    power[0, 1] = [19, 1]
    ax = Figure().subplots()
    assert rd.plot(power, ax=ax) is ax.figure
    assert ax.get_title() == "Range-Doppler (simulated)"
    assert decibels_at(ax, 1, 2) == pytest.approx(-10)
    with pytest.raises(ValueError, match=r"rd\.maps"):
        rd.plot(power - 2)


def test_info_gives_closed_form_figures_and_health(tmp_path):
    adc = np.full((6, 2, 10, 64), 2048, "u2")
    adc[4, 0, 0, :3] = [0, 4095, 4000]
    facts = info(write.infineon(tmp_path, adc, times=0.05 * np.array([0, 1, 2, 5, 6, 7])))
    assert facts["format"] == "Infineon BGT60"
    assert facts["shape"] == "frame 6, rx 2, chirp 10, fast_time 64; float32"
    assert facts["duration"] == "0.4 s at 20 Hz"
    assert facts["range resolution"] == "0.0749 m"  # c / (2 x 2 GHz)
    assert facts["range limits"] == "0 to 2.4 m"
    assert facts["velocity limits"] == "+-2.5 m/s"  # 5 mm / (4 x 0.5 ms)
    assert facts["velocity resolution"].startswith("0.5 m/s")
    assert facts["lost frames"].startswith("2 of 8")
    assert facts["clipping"].startswith("2 samples")


def test_info_suspects_a_mirrored_beat_and_reports_a_short_tail(tmp_path):
    sweeps = np.tile(1000 * np.exp(1j * np.arange(16)), (4, 1))
    assert info(write.ancortek(tmp_path / "a.dat", sweeps))["IQ order"] == "plausible"
    path = write.ancortek(tmp_path / "a.dat", sweeps.conj())
    path.write_bytes(path.read_bytes()[:-5])
    assert info(path)["IQ order"].startswith("suspect")
    assert "15 samples" in info(path)["short tail"]


def test_info_names_unknown_settings_and_takes_them(tmp_path):
    np.save(path := tmp_path / "a.npy", counts((50, 8), complex_=True))
    assert info(path)["shape"] == "(50, 8), complex128"
    assert "dims" in info(path)["unknown settings"]
    facts = info(path, "--set", "dims=time,range", "--set", "prf=25")
    assert facts["duration"] == "2 s at 25 Hz"
    assert facts["velocity limits"] == "unknown: needs carrier_frequency"
    assert facts["unknown settings"].startswith("carrier_frequency, sample_rate, range_start")


def test_plot_writes_a_picture_once(tmp_path):
    folder, out = write.xethru(tmp_path / "r", counts((40, 8), complex_=True)), tmp_path / "a.png"
    assert run("plot", folder, "--out", out, "--clutter", folder, "--gate", 0, 0.5).exit_code == 0
    with Image.open(out) as picture:
        assert picture.size == (1500, 400)
    before = out.read_bytes()
    again = run("plot", folder, "--out", out)
    assert (again.exit_code, out.read_bytes()) == (1, before)
    assert "--overwrite" in again.output


def test_plot_draws_what_it_can_without_a_setting(tmp_path):
    log = write.sc1220(tmp_path / "a.txt", counts((3, 4, 1, 8), complex_=True))
    result = run("plot", log, "--out", tmp_path / "a.png")
    assert result.exit_code == 0
    assert "only range-time is drawn" in result.output
    assert "chirp_period" in result.output


@pytest.mark.parametrize("wrong", [["absent.dat"], [".", "--set", "prf"], [".", "--set", "pfr=1"]])
def test_bad_input_is_one_line(wrong):
    result = run("info", *wrong)
    assert result.exit_code == 1
    assert result.output.startswith("error: ")
    assert result.output.count("\n") == 1


def test_info_gives_the_velocities_of_the_maps_for_bursts_of_two_chirps(tmp_path):
    facts = info(write.infineon(tmp_path, np.full((20, 2, 2, 64), 2048, "u2")))
    assert facts["velocity limits"] == "+-0.025 m/s"  # 5 mm / (4 x 50 ms)


def test_a_map_of_recordings_joined_in_time_is_not_drawn():
    power = xr.DataArray(np.ones((2, 4)), {"range": [1, 2], "time": [0, 1, 0, 1]})
    with pytest.raises(ValueError, match="one value twice"):
        rd.plot(power)
