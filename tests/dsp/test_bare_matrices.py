"""Matrices without settings of their own, and the ways to give those."""

import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.io import savemat

import radardsp as rd
from benchmarks import vendor_files as write
from benchmarks.vendor_files import counts
from radardsp.readers.settings import read_toml

UWB = {"carrier_frequency": 7.29e9, "sample_rate": 2.916e9, "prf": 17.0, "range_start": 0.3}
BARE = UWB | {"dims": ("time", "range")}
TOML = 'kind = "UWB"\ndims = ["time", "range"]\n' + "".join(f"{k} = {v}\n" for k, v in UWB.items())
WRITERS = {
    "a.npy": np.save,
    "columns_first.npy": lambda path, m: np.save(path, np.asfortranarray(m)),
    "a.npz": lambda path, m: np.savez_compressed(path, scans=m, fps=17.0, axis=np.arange(9)),
    "v7.mat": lambda path, m: savemat(path, {"m": m, "t": np.arange(9), "who": "a"}),
    "struct.mat": lambda path, m: savemat(path, {"s": {"m": m, "fps": 17}}, do_compression=True),
    "v73.mat": lambda path, m: write.matlab_v73(path, {"m": m, "t": np.arange(9)}),
    "spaces.txt": np.savetxt,
    "pandas.csv": lambda path, m: pd.DataFrame(m).to_csv(path),
    "numbered.csv": lambda path, m: pd.DataFrame(m).to_csv(path, index=False),
    "named.tsv": lambda path, m: pd.DataFrame(m).add_prefix("bin ").to_csv(path, sep="\t"),
}


@pytest.mark.parametrize("complex_", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_every_container_gives_the_same_frames(tmp_path, name, complex_):
    matrix = counts((9, 6), complex_=complex_) / 4
    WRITERS[name](tmp_path / name, matrix)
    raw = rd.read(tmp_path / name, **BARE)
    expected = rd.from_array(matrix, rd.UWB(**UWB), dims=("time", "range"))
    xr.testing.assert_equal(raw, expected)
    assert raw.dtype == expected.dtype


def test_matlab_versions_agree_on_axis_order(tmp_path):
    cube = counts((2, 3, 4, 5), complex_=True)
    savemat(tmp_path / "old.mat", {"cube": cube})
    write.matlab_v73(tmp_path / "new.mat", {"cube": cube})
    for name in ("old.mat", "new.mat"):
        raw = rd.read(tmp_path / name, dims=("fast_time", "chirp", "rx", "frame"))
        np.testing.assert_array_equal(raw, cube)


def test_a_choice_of_matrices_is_not_guessed(tmp_path):
    np.savez(tmp_path / "a.npz", empty_room=np.zeros((4, 5)), scene=np.ones((6, 5)))
    with pytest.raises(ValueError, match=r"variable=.*empty_room \(4, 5\), scene \(6, 5\)"):
        rd.read(tmp_path / "a.npz", **BARE)
    assert rd.read(tmp_path / "a.npz", variable="scene", **BARE).shape == (6, 5)


def test_axis_order_is_asked_for_unless_still_echoes_show_it(tmp_path):
    room = counts((1, 64)) + counts((40, 64), top=100, seed=1)
    for name, matrix in {"room": room, "turned": room.T, "noise": counts((40, 64))}.items():
        np.save(tmp_path / name, matrix)
    assert rd.read(tmp_path / "room.npy", **UWB).sizes == {"time": 40, "range": 64}
    for name in ("turned.npy", "noise.npy"):
        with pytest.raises(ValueError, match="needs dims"):
            rd.read(tmp_path / name, **UWB)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff1.5,-2,3\r\n4,5e0,6\r\n",
        "Take 1\n\nbin1;bin2;bin3\n1,5;-2;3;\n;;;\n4;5;6;\n",
        '"1.5","-2","3"\n"4","5","6"',
        "% saved by MATLAB\n  1.5\t-2\t3\n  4\t+5\t6\n",
        "1.5+0i, -2 + 0i, 3-0i\n4+0i, 5+-0i, 6+0j\n",
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert rd.read(tmp_path / "a.csv", **BARE).values.tolist() == [[1.5, -2, 3], [4, 5, 6]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3\n\n4,5\n", "line 3 has 2 values"),
        ("1,2,3\n4,,6\n", "line 2"),
        ("1,x,3\n4,5,6\n", "line 1 mixes"),
        ("1,2,3\n4,nan,6\n", "not finite"),
        ("1,234;2\n4;5\n", "decimal mark or group thousands"),
        ("time,a,b\n0.0,2,3\n0.1,5,6\n", "first column .* is an axis"),
        ('"1,234","2,345"\n"4,567","5,678"\n', "decimal mark or group thousands"),
        ("1,2,3\n#N/A,5,6\n", "line 2"),
        ("dear diary\n", "neither a vendor's log nor rows of numbers"),
    ],
)
def test_text_that_is_ambiguous_or_damaged(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        rd.read(tmp_path / "a.csv", **BARE)


def test_keywords_override_the_toml_beside_the_file_or_named(tmp_path):
    np.save(tmp_path / "a.npy", counts((9, 6)))
    (tmp_path / "radar.toml").write_text(TOML)
    (tmp_path / "other.toml").write_text(TOML.replace("17.0", "10"))
    assert rd.read(tmp_path / "a.npy").time[1] == 1 / 17
    assert rd.read(tmp_path / "a.npy", prf=20).time[1] == 1 / 20
    assert rd.read(tmp_path / "a.npy", config=tmp_path / "other.toml").time[1] == 1 / 10
    assert rd.read(tmp_path / "a.npy", **read_toml(tmp_path / "other.toml")).time[1] == 1 / 10


def test_a_toml_for_matrices_does_not_relabel_other_files_beside_it(tmp_path):
    (tmp_path / "radar.toml").write_text(TOML)
    pulson = rd.read(write.pulson_log(tmp_path / "a.csv", counts((9, 8)), prf=10))
    assert (pulson.time[1], pulson.carrier_frequency) == (pytest.approx(0.1), 4.3e9)
    assert (
        rd.read(write.ancortek(tmp_path / "a.dat", counts((2, 8), complex_=True))).time[1] == 1e-3
    )
    rd.save(pulson, tmp_path / "a.nc")
    xr.testing.assert_identical(rd.read(tmp_path / "a.nc"), pulson)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"carrier_frequncy": 7e9}, "did you mean carrier_frequency"),
        ({"carrier_frequency": 7.29}, "carrier_frequency is 7.29, but must be a number of Hz"),
        ({"prf": "17 Hz"}, "prf is '17 Hz'"),
        ({"slope": 1e12}, "slope cannot apply to UWB"),
        ({"kind": "pulse"}, "kind is 'pulse'"),
        ({"dims": "time range"}, "must be a list"),
        ({"dims": ("time", "rx", "range")}, r"each axis of shape \(9, 6\)"),
    ],
)
def test_wrong_settings_are_refused_by_name(tmp_path, wrong, cause):
    np.save(tmp_path / "a.npy", counts((9, 6)))
    with pytest.raises(ValueError, match=cause):
        rd.read(tmp_path / "a.npy", **BARE | wrong)


def test_what_is_not_a_recording_is_named(tmp_path):
    with pytest.raises(FileNotFoundError):
        rd.read(tmp_path / "absent.npy")
    np.save(tmp_path / "objects.npy", np.array([[{}], [{}]]))
    (tmp_path / "a.cfg").write_text("sensorStop\n")
    rd.save({"range_time": xr.DataArray([[1.0]])}, tmp_path / "maps.nc")
    causes = {"objects.npy": "not a matrix", "a.cfg": "config=", "maps.nc": "rd.load", "": "folder"}
    for name, cause in causes.items():
        with pytest.raises(ValueError, match=cause):
            rd.read(tmp_path / name, **BARE)
    with pytest.raises(ValueError, match="XeThru baseband_iq file, not raw ADC"):
        folder = write.xethru(tmp_path / "r", counts((4, 4), complex_=True))
        rd.read(next(folder.glob("*iq*")), config=tmp_path / "a.cfg")


def test_a_large_npy_file_is_not_read_whole(tmp_path):
    header = io.BytesIO()
    layout = {"descr": "<i2", "fortran_order": False, "shape": (2**18, 512)}
    np.lib.format.write_array_header_1_0(header, layout)
    with (tmp_path / "a.npy").open("wb") as file:
        file.write(header.getvalue())
        file.truncate(file.tell() + 2**28)
    tracemalloc.start()
    rows = rd.read(tmp_path / "a.npy", **BARE)[-100:].values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows.shape == (100, 512)
    assert peak < 2**25
