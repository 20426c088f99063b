import h5netcdf
import numpy as np
import pytest
import xarray as xr

import radardsp as rd

UWB = rd.UWB(carrier_frequency=7.29e9, sample_rate=2.916e9, prf=17.0, range_start=0.3)


def frames(dtype=np.complex64):
    values = np.random.default_rng(0).normal(size=(6, 8)).astype(np.float32).view(dtype)
    return rd.from_array(values, UWB, dims=("time", "range")).assign_attrs(simulated=1)


def round_trip(data, folder):
    rd.save(data, folder / "x.nc")
    return rd.load(folder / "x.nc")


@pytest.mark.parametrize("name", [None, "echo", "range"])
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_values_dtype_and_coordinates_survive(tmp_path, dtype, name):
    original = frames(dtype).rename(name)
    loaded = round_trip(original, tmp_path)
    xr.testing.assert_identical(loaded, original)
    assert loaded.dtype == dtype
    assert loaded.time.dtype == np.float64


def test_a_dataset_keeps_text_that_looks_like_numbers_or_nothing(tmp_path):
    result = xr.Dataset(
        {
            "probability": (("sample", "class"), np.float32([[0, 1], [np.nan, 1], [1, 0]])),
            "correct": ("sample", [True, False, True]),
            "predicted": ("sample", ["fall", "sit/stand", "fall"]),
        },
        {
            "subject": ("sample", ["01", "NA", ""]),
            "room name": ("sample", np.array(["é", "b c", "nan"], object)),
            "size (m/s)": ("sample", ["1", "2", "3"]),
            "class": ["fall", "sit/stand"],
        },
        {"by": "subject", "seed": 3, "independent": True, "views": ["one"], "note": None},
    )
    loaded = round_trip(result, tmp_path)
    xr.testing.assert_identical(loaded, result)
    assert loaded.correct.dtype == bool
    assert loaded.attrs == result.attrs


def test_maps_keep_their_own_axes_and_order(tmp_path):
    maps = {"range_time": abs(frames()), "doppler_time": abs(frames())[::2]}
    loaded = round_trip(maps, tmp_path)
    assert list(loaded) == list(maps)
    for name in maps:
        xr.testing.assert_identical(loaded[name], maps[name])


def test_plain_xarray_opens_the_file(tmp_path):
    rd.save(frames(), tmp_path / "x.nc")
    xr.testing.assert_equal(xr.load_dataarray(tmp_path / "x.nc", engine="h5netcdf"), frames())


def test_nothing_is_overwritten_unasked_or_by_a_failed_save(tmp_path):
    path = tmp_path / "x.nc"
    rd.save(frames(), path)
    with pytest.raises(FileExistsError):
        rd.save(2 * frames(), path)
    with pytest.raises(ValueError, match="attr"):
        rd.save(frames().assign_attrs(bad=object()), path, overwrite=True)
    xr.testing.assert_identical(rd.load(path), frames())
    rd.save(2 * rd.load(path), path, overwrite=True)
    xr.testing.assert_equal(rd.load(path), 2 * frames())
    assert list(tmp_path.iterdir()) == [path]


def test_a_later_version_and_a_cut_file_are_refused(tmp_path):
    path = tmp_path / "x.nc"
    rd.save(frames(), path)
    with h5netcdf.File(path, "a") as file:
        file.attrs["radardsp_version"] = 99
    with pytest.raises(ValueError, match="version 99"):
        rd.load(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="damaged"):
        rd.load(path)


def test_damage_on_which_hdf5_would_hang_is_refused(tmp_path):
    path = tmp_path / "x.nc"
    rd.save(frames(), path)
    data = bytearray(path.read_bytes())
    data[data.index(b"GCOL") + 8] = 200
    path.write_bytes(data)
    with pytest.raises(ValueError, match="heap"):
        rd.load(path)


def test_a_setting_given_to_saved_frames_changes_only_its_own_coordinate(tmp_path):
    radar = rd.UWB(carrier_frequency=None, sample_rate=2e9, prf=10.0)
    raw = rd.from_array(np.full((30, 8), 1j), radar, dims=("time", "range"))[20:]
    rd.save(raw, tmp_path / "part.nc")
    again = rd.read(tmp_path / "part.nc", carrier_frequency=7e9)
    assert (again.time[0], again.carrier_frequency) == (2, 7e9)
