import json

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score

import radardsp as rd
from benchmarks import vendor_files as write
from radardsp.simulate import Sensor, point_targets
from radardsp.study.grid import draw

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SMALL = Sensor(rd.UWB(carrier_frequency=4e9, sample_rate=2e9, prf=100.0), 64)
LONG_RANGE = Sensor(
    rd.FMCW(start_frequency=5.8e9, slope=4e11, sample_rate=128e3, chirp_period=1e-3), 128
)
TOML = """
kind = "uwb"
dims = ["time", "range"]
carrier_frequency = 4e9
sample_rate = 2e9
range_start = 0.0
"""


def target(duration=2.0, distance=3.0, velocity=-0.2, radar=SMALL, seed=0):
    return point_targets(
        distance, velocities=velocity, radar=radar, duration=duration, noise=1e-4, seed=seed
    )


@pytest.fixture
def read(tmp_path):
    def read(recordings, manifest=None, **options):
        for name, raw in recordings.items():
            rd.save(raw, tmp_path / f"{name}.nc", overwrite=True)
        listing = "path,label\n" + "".join(f"{name}.nc,move\n" for name in recordings)
        (tmp_path / "manifest.csv").write_text(manifest or listing)
        return rd.read_study(tmp_path / "manifest.csv", **{"size": 40, "progress": False} | options)

    return read


def test_a_pixel_means_the_same_for_any_radar_and_length(read):
    radars = {"a": ("uwb", 2), "b": ("fmcw", 1.6), "c": (SMALL, 4), "d": (LONG_RANGE, 2)}
    study = read(
        {name: target(seconds, 2.0, 0.5, radar) for name, (radar, seconds) in radars.items()},
        grid=rd.Grid(far=8, speed=4, duration=4),
    )
    assert study.view.values.tolist() == ["range_time", "doppler_time", "range_doppler"]
    assert study.end.values == pytest.approx([2, 1.6, 4, 2])
    for range_time, doppler_time, range_doppler in study.values:
        # At 1.05 s the target is at 2.5 m: 12.6 pixels up. 0.5 m/s is 2.5 above the middle.
        assert range_time[:, 10].argmax() == pytest.approx(39 - 12, abs=1)
        assert doppler_time[:, 10].argmax() == 39 - 22
        assert range_doppler.max(axis=0).argmax() == 22
    recorded = study.values[:, :2].max(axis=2) > 0
    assert recorded[0, :, :20].all()
    assert not recorded[0, :, 21:].any()
    assert recorded[2].all()


def test_the_default_grid_is_the_size_of_a_room_and_of_a_person(read):
    study = read({"a": target(radar=LONG_RANGE), "b": target(1.0, radar=LONG_RANGE, seed=1)})
    assert rd.study_settings(study)["grid"] == rd.Grid(far=10, speed=6, duration=2)


def test_a_person_beyond_the_default_grid_is_reported_and_a_gate_finds_them(read):
    far = {"a": target(distance=15, velocity=0.5, radar=LONG_RANGE)}
    with pytest.warns(UserWarning, match=r"gate=.*a\.nc"):
        read(far)
    assert read(far, gate=(10, 20))[0, 0, :, 20].argmax("y") == pytest.approx(18, abs=1)


def test_an_image_does_not_depend_on_other_recordings_or_on_gain(read):
    alone = read({"a": target()})
    together = read({"a": target() * 1e-3, "b": 1e4 * target(distance=1.0, velocity=1.0)})
    np.testing.assert_allclose(together[0], alone[0], atol=1e-3)
    assert (alone.max(["y", "x"]) == 1).all()


@given(cells=st.tuples(*[st.integers(2, 400)] * 2), size=st.integers(4, 64), data=st.data())
def test_resampling_keeps_a_peak_of_one_cell_in_its_place(cells, size, data):
    row, column = (data.draw(st.integers(0, count - 1)) for count in cells)
    axes = {"range": np.arange(cells[0]) / cells[0], "time": np.arange(cells[1]) / cells[1]}
    power = xr.DataArray(np.full(cells, 1e-5), axes)
    power[row, column] = 1
    grid = rd.Grid(far=1, speed=1, duration=1)
    (image,) = draw({"range_time": power}, ["range_time"], grid, size, 0)
    assert image[::-1][row * size // cells[0], column * size // cells[1]] == 1


def test_an_empty_room_is_dark_and_a_weak_target_is_dim(read):
    scenes = {
        name: point_targets(3.0, velocities=0.4, amplitudes=amplitude, radar=SMALL, noise=0.1)
        for name, amplitude in {"empty": 0, "weak": 1, "strong": 100}.items()
    }
    study = read(scenes)
    assert study.median(["y", "x"]).max() < 0.15
    empty, weak, strong = study.sel(view="range_doppler").max(["y", "x"])
    assert empty < 0.3 < weak < 0.9 < strong


def test_a_single_burst_is_a_sample(read):
    image = read({"a": target(0.04, velocity=2.0, radar="fmcw")}).sel(view="range_doppler")[0]
    assert image.max("y").argmax("x") == pytest.approx(20 + 20 * 2.0 / 4.12, abs=1)


def test_dropped_frames_stay_dark_and_move_nothing(read):
    raw = target(4.0)
    whole, holed = read({"a": raw, "b": raw.drop_isel(time=range(150, 250))}).values
    assert not holed[:2, :, 15:25].any()
    np.testing.assert_array_equal(holed[0, :, 30:].argmax(axis=0), whole[0, :, 30:].argmax(axis=0))


def test_windows_inside_a_dropout_are_left_out_by_name(read):
    holed = {"a": target(4.0).drop_isel(time=range(100, 300))}
    with pytest.warns(UserWarning, match=r"left out: a.nc \(1 to 2 s\), a.nc \(2 to 3 s\)"):
        assert read(holed, window=1, hop=1).start.values.tolist() == [0, 3]


def test_a_span_is_the_same_as_a_recording_of_only_that_part(read):
    raw = target(6.0)
    manifest = "path;label;start;end\na.nc;x;2,5;4,5\nb.nc;x;;\n"
    study = read({"a": raw, "b": raw[250:450]}, manifest)
    np.testing.assert_allclose(study[0], study[1], atol=1e-5)
    assert study.start.values.tolist() == [2.5, 2.5]


def test_windows_cover_each_span_to_its_end(read):
    manifest = "path,label,start,end\na.nc,x,0,4.5\nb.nc,y,,\na.nc,z,5,6.1\n"
    recordings = {"a": target(6.0), "b": target(seed=1)}
    study = read(recordings, manifest, window=2)
    assert study.start.values.tolist() == [0, 1, 2, 2.5, 0, 5]
    assert study.end.values.tolist() == [2, 3, 4, 4.5, 2, 6]
    assert "".join(study.label.values) == "xxxxyz"
    assert study.recording.values.tolist() == ["a.nc"] * 4 + ["b.nc", "a.nc"]
    assert read(recordings, manifest, window=2, hop=2).start.values.tolist() == [0, 2, 2.5, 0, 5]
    assert len(read(recordings, manifest)) == 3


def test_stored_settings_turn_another_recording_into_the_same_input(read, tmp_path):
    options = {"window": np.float32(3), "views": ["doppler_time"], "gate": (1, 4), "size": 24}
    study = read({"a": target(3.0), "b": target(seed=1)}, chain="sercnet", **options)
    rd.save(study, tmp_path / "study.nc")
    again = read({"b": target(seed=1)}, **rd.study_settings(rd.load(tmp_path / "study.nc")))
    xr.testing.assert_identical(again[0], study[1])
    study.attrs["study_settings"] = json.dumps({"version": 2})
    with pytest.raises(ValueError, match="version 2"):
        rd.study_settings(study)


def test_clutter_and_chain_reach_the_maps(read):
    scene = {"a": point_targets([1.0, 3.0], velocities=[0, 0.4], amplitudes=[9, 1], radar=SMALL)}

    def brightest(**options):
        row = read(scene, **options)[0, 0, :, 20].values.argmax()
        return round((39.5 - row) / 40 * 4.76)

    assert brightest() == 3
    assert brightest(chain="mdscnet") == brightest(clutter=None) == 1
    assert brightest(clutter=point_targets(1.0, amplitudes=9, radar=SMALL)) == 3


@pytest.mark.parametrize("options", [{}, {"chain": "mdscnet"}])
def test_infineon_samples_as_counts_or_floats_give_the_same_input(read, options):
    radar = rd.FMCW(
        start_frequency=58e9, slope=2e13, sample_rate=1e6, chirp_period=4e-4, frame_period=0.05
    )
    beat = target(1.0, 1.5, -0.5, Sensor(radar, 64, real=True, chirps=32))
    counts = (2048 + 300 * beat).round().expand_dims(rx=3, axis=1)
    study = read({"a": counts, "b": counts / 4095, "c": 2 * counts / 4095 - 1}, **options)
    np.testing.assert_allclose(study[1:], study[[0, 0]], atol=1e-3)


@pytest.mark.parametrize("slow", ["slow", "slow/monday"])
def test_radar_toml_beside_the_manifest_yields_to_a_nearer_one(read, tmp_path, slow):
    for seed, folder in enumerate(("usual", slow)):
        (tmp_path / folder).mkdir(parents=True)
        np.save(tmp_path / folder / "a.npy", target(seed=seed).values)
    manifest = f"path,label\nusual/a.npy,x\n{slow}/a.npy,x\n"
    (tmp_path / "radar.toml").write_text(TOML)
    with pytest.raises(ValueError, match=r"usual/a\.npy.*prf"):
        read({}, manifest)
    (tmp_path / "radar.toml").write_text(TOML + "prf = 100.0")
    (tmp_path / "slow/radar.toml").write_text(TOML + "prf = 50.0")
    study = read({}, manifest)
    assert study.end.values.tolist() == [2, 4]
    assert "simulated" not in study.attrs


def test_a_copy_in_another_format_under_another_subject_is_a_leak(read, tmp_path):
    np.save(tmp_path / "b.npy", target().values)
    (tmp_path / "radar.toml").write_text(TOML + "prf = 100.0")
    with pytest.raises(ValueError, match=r"identical.*a\.nc \(1\), b\.npy \(2\)"):
        read({"a": target()}, "path,subject,label,end\na.nc,1,x,1\nb.npy,2,x,2\n")


def test_a_view_column_may_name_recordings(read):
    study = read({"a": target()}, "doppler_time,label\na.nc,x\n")
    np.testing.assert_array_equal(study[:, 0], read({"a": target()})[:, 1])


def test_a_damaged_recording_is_named(read):
    with pytest.warns(UserWarning, match="b.nc: 3 frames are missing"):
        read({"a": target(), "b": target(seed=1).assign_attrs(health_lost="3 frames are missing")})


def test_one_very_long_recording_is_pointed_out(read):
    with pytest.warns(UserWarning, match="window="):
        read({"a": target(1.0), "b": target(1.0, seed=1), "c": target(10.0)})


@pytest.mark.parametrize(
    ("manifest", "options", "message"),
    [
        ("path,label,start,end\na.nc,x,500,1500\n", {}, "line 2.*from 0 to 2 s"),
        ("path,label,start,end\na.nc,x,1.5,1\n", {}, "in order"),
        ("path,label,start,end\na.nc,x,1,1.005\n", {}, r"a\.nc .1 to 1.005 s"),
        (None, {"grid": rd.Grid(far=4, speed=1, duration=1)}, "window="),
        (None, {"hop": 1}, "hop"),
        (None, {"window": 1, "hop": 2}, "left out"),
        (None, {"window": 1, "hop": 1e-12}, "limit"),
        (None, {"window": -1}, "window"),
        (None, {"views": ["angle"]}, "range_time"),
        (None, {"gate": (30, 40)}, "gate"),
        (None, {"chain": "other"}, "chain"),
    ],
)
def test_impossible_requests_are_refused_with_their_cause(read, manifest, options, message):
    with pytest.raises(ValueError, match=message):
        read({"a": target()}, manifest, **options)


def test_the_real_uwb_exercises_can_be_told_apart(real_data):
    study = rd.read_study(real_data / "uwb_exercises/manifest.csv", size=40, progress=False)
    assert study.shape == (60, 3, 40, 40)
    x, y = study.values.reshape(60, -1), study.label.values
    scores = cross_val_score(RidgeClassifier(10), x, y, groups=study.block, cv=LeaveOneGroupOut())
    assert scores.mean() > 0.6


def test_every_vendors_real_files_make_one_study(read, tmp_path, real_data):
    patterns = "pulson/[A1]*", "xethru/xethru*", "infineon/*", "ti/*_lane", "socionext/Serial*"
    paths = [path for pattern in patterns for path in real_data.glob(pattern)]
    lacking = "carrier_frequency = 7.29e9\nrange_start = 0.2\nchirp_period = 2e-3\ndims = []"
    (tmp_path / "radar.toml").write_text(lacking)
    manifest = "path,label\n" + "".join(f"{path},x\n" for path in paths)
    with pytest.warns(UserWarning, match="ends inside a frame"):
        study = read({}, manifest, window=10, hop=10, gate=(0, 10))
    assert len(set(study.recording.values)) == 8
    assert (study.max(("y", "x")) > 0).all()


def test_real_sc1220_snapshots_make_a_study_of_range(read, real_data):
    manifest = "path,label\n" + "".join(
        f"{p},x\n" for p in sorted(real_data.glob("socionext/*cm*"))
    )
    with pytest.raises(ValueError, match=r'more than one pulse.*views=\["range_time"\]'):
        read({}, manifest)
    study = read({}, manifest, views=["range_time"], gate=(0, 0.4))
    assert 0.395 - 0.01 * study[:, 0, :, 20].argmax("y").values == pytest.approx(
        [0.056, 0.095], abs=0.024
    )


def test_a_study_of_range_needs_no_doppler_setting_and_warns_once(read, tmp_path):
    path = write.sc1220(tmp_path / "a.txt", write.counts((5, 3, 2, 4), complex_=True))
    path.write_text(path.read_text() + "IQ_DATA_START")
    with pytest.raises(ValueError, match="chirp_period"):
        read({}, "path,label\na.txt,x\n")
    with pytest.warns(UserWarning, match="a.txt: the log ends") as caught:
        assert read({}, "path,label\na.txt,x\n", views=["range_time"]).max() > 0
    assert len(caught) == 1


@pytest.mark.parametrize("pattern", ["{subject}/{label}", "./{subject}/{label}/"])
def test_a_pattern_may_name_vendors_folders(tmp_path, pattern):
    for seed in 1, 2:
        write.xethru(tmp_path / f"{seed}/sit", write.counts((40, 8), complex_=True, seed=seed))
    study = rd.read_study(tmp_path, pattern=pattern, progress=False)
    assert study.path.values.tolist() == ["1/sit", "2/sit"]
