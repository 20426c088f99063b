"""From files to predictions, through either kind of model file."""

import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import flax.linen as nn
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image
from typer.testing import CliRunner

import radardsp as rd
import radarnets as rn
from radarnets.cli import app

ROOT = Path(__file__).parents[2]
RADAR = rd.UWB(carrier_frequency=7.5e9, sample_rate=1.5e9, prf=100.0, range_start=0.5)
SPEEDS = {"come": -0.5, "go": 0.5}
HEAVY = "jax flax optax onnx safetensors sklearn matplotlib jinja2 filelock platformdirs psutil"


class Linear(nn.Module):
    @nn.compact
    def __call__(self, images):
        return nn.Dense(2)(images.reshape(len(images), -1))


def walk(speed, radar=RADAR, bins=40, seconds=2.0, start=2.5):
    """A point that moves in front of a wall."""
    time = np.arange(round(seconds * radar.prf))[:, None] / radar.prf
    ranges = radar.range_start + 1.5e8 / radar.sample_rate * np.arange(bins)
    track = start + speed * time
    phase = 4 * np.pi * track * radar.carrier_frequency / 3e8
    echo = np.exp(-(((ranges - track) / 0.2) ** 2) - 1j * phase) * bool(speed)
    wall = 30 * np.exp(-(((ranges - 4) / 0.2) ** 2))
    return rd.from_array(echo + wall, radar, dims=("time", "range"))


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def fit(study):
    recipe = rn.Recipe(batch_size=4, learning_rate=0.01, augment=False)
    return rn.fit(study, Linear(), recipe=recipe, epochs=15, progress=False)


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Recordings, their manifest, and a model of them as ``model.onnx``."""
    folder, rows = tmp_path_factory.mktemp("walks"), ["path,subject,label"]
    for subject in range(3):
        for label, speed in SPEEDS.items():
            rd.save(walk(speed, start=2.4 + subject / 10), folder / f"{label}{subject}.nc")
            rows.append(f"{label}{subject}.nc,{subject},{label}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    study = rd.read_study(folder / "manifest.csv", size=16, clutter=walk(0), progress=False)
    rn.export(fit(study), folder / "model.onnx")
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return rn.load_model(folder / "model.onnx")


def predicted(model, raw, folder):
    rd.save(raw, folder / "new.nc", overwrite=True)
    return rn.predict(model, folder / "new.nc", progress=False)


def test_the_file_carries_the_empty_room(folder, model):
    study = rd.read_study(folder / "manifest.csv", size=16, clutter=walk(0), progress=False)
    result = rn.predict(model, folder / "manifest.csv", progress=False)
    np.testing.assert_array_equal(result["predicted"], study["label"])
    np.testing.assert_allclose(result["fused"], model.probabilities(study.values), atol=1e-3)


@pytest.mark.parametrize("radar", ["uwb", "fmcw", "bedside"])
def test_a_stored_empty_room_gives_the_same_maps(radar):
    raw, empty = (
        rd.simulate.recording("sit_down", radar=radar, take=t, duration=0.4) for t in (0, 1)
    )
    options = {"subjects": 1, "takes": 1, "actions": ["sit_down"], "size": 4, "progress": False}
    stored = rd.study_settings(rd.simulate.study(radar=radar, clutter=empty, **options))["clutter"]
    ours, expected = (rd.range_time(raw, clutter=room) for room in (stored, empty))
    np.testing.assert_allclose(ours, expected, atol=1e-4 * float(expected.max()))


def test_a_long_recording_is_cut_into_windows(model, tmp_path):
    raw = xr.concat([walk(-0.5), walk(0.5).assign_coords(time=lambda a: a.time + 2)], "time")
    result = predicted(model, raw, tmp_path)
    assert result["start"].values.tolist() == [0, 1, 2]
    assert result["predicted"].values[[0, 2]].tolist() == ["come", "go"]


@pytest.mark.parametrize("text", ["path\ngo0.nc\n", "\ufeffRoom;Path;Label\r\n=1+1;go0.nc;\r\n"])
def test_a_manifest_needs_no_label_or_subject(folder, text, tmp_path):
    (folder / "new.csv").write_text(text, encoding="utf-8")
    done = run("predict", folder / "model.onnx", folder / "new.csv", "--out", tmp_path / "p.csv")
    assert done.exit_code == 0, done.output
    (row,) = pd.read_csv(tmp_path / "p.csv").to_dict("records")
    assert row["predicted"] == "go" and row["probability_go"] > 0.5
    assert row.get("room", "'=1+1") == "'=1+1"


def test_a_recording_finds_the_settings_that_its_manifest_would(model, tmp_path):
    (tmp_path / "takes").mkdir()
    np.save(tmp_path / "takes" / "go.npy", walk(0.5).values)
    settings = {"kind": "uwb", "dims": ["time", "range"], **vars(RADAR)}
    (tmp_path / "radar.toml").write_text("\n".join(f"{k} = {v!r}" for k, v in settings.items()))
    assert rn.predict(model, tmp_path / "takes" / "go.npy", progress=False)["predicted"] == "go"


def test_another_radar_works_where_it_fills_the_grid_and_is_otherwise_refused(folder, tmp_path):
    model = fit(rd.read_study(folder / "manifest.csv", size=16, progress=False))
    finer = replace(RADAR, prf=160.0, sample_rate=3e9, range_start=0.0, carrier_frequency=6e9)
    for label, speed in SPEEDS.items():
        assert predicted(model, walk(speed, finer, bins=110), tmp_path)["predicted"] == label
    for raw, message in [
        (walk(0.5, replace(RADAR, prf=60.0)), "needs speed=0.999 m/s .set by prf"),
        (walk(0.5, replace(RADAR, range_start=1.5)), "needs near=0.5 m .set by range_start"),
        (walk(0.5, bins=30), "needs far=4.4"),
    ]:
        with pytest.raises(ValueError, match=f"new.nc cannot fill .*{message}"):
            predicted(model, raw, tmp_path)
        with pytest.raises(ValueError, match=message):
            model.check(raw)
    with pytest.raises(ValueError, match=r"duration is 0\.5 s"):
        predicted(model, walk(0.5, seconds=0.5), tmp_path)


def test_the_radars_trained_on_are_accepted_though_none_fills_the_grid(tmp_path):
    rd.save(walk(0.5, replace(RADAR, prf=60.0)), tmp_path / "go.nc")
    rd.save(walk(-0.5, bins=30), tmp_path / "come.nc")
    study = rd.read_study(tmp_path, pattern="{label}.nc", size=16, progress=False)
    model = fit(study.isel(view=[2]))
    for pattern in "{label}.nc", "*.nc":
        assert rn.predict(model, tmp_path, pattern=pattern, progress=False).sizes["sample"] == 2
    with pytest.raises(ValueError, match="cannot fill"):
        model.check(walk(0.5, replace(RADAR, prf=60.0), bins=30))


def test_an_exported_model_needs_only_the_light_install(folder, tmp_path):
    # None in sys.modules makes an import fail.
    program = f"import sys; sys.modules.update(dict.fromkeys({HEAVY.split()}))\n"
    program += "from radarnets.cli import app; app()"
    arguments = ["predict", folder / "model.onnx", folder / "manifest.csv", "--out", tmp_path / "p"]
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )
    assert "Accuracy: 100.0% of 6" in done.stdout, done.stderr
    light = (ROOT / "requirements-light.txt").read_text().splitlines()[1:]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(light) <= set(project["dependencies"])


def test_train_export_and_predict_colour_images(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(0), ["path,label"]
    for index in range(12):
        pixels = rng.integers(60, size=(8, 8, 3), dtype=np.uint8)
        pixels[..., index % 2] += 180
        Image.fromarray(pixels).save(f"{index}.png")
        rows.append(f"{index}.png,{('red', 'green')[index % 2]}")
    Path("manifest.csv").write_text("\n".join(rows))
    Image.new("L", (8, 8), 100).save("grey.png")
    commands = [
        "train manifest.csv --out m.safetensors --size 8 --epochs 30 --model sercnet:widths=[8]",
        "export m.safetensors --out m.onnx",
        "export m.safetensors --out int8.onnx --int8 manifest.csv",
        *(f"predict {m} manifest.csv --out {m}.csv" for m in ("m.safetensors", "m.onnx")),
        "predict int8.onnx grey.png --out grey.csv",
    ]
    outputs = [run(*command.split()) for command in commands]
    assert [done.output for done in outputs if done.exit_code] == []
    assert "float 100.0%, int8 100.0% (+0.0 points)" in outputs[2].output
    flax, exported = (pd.read_csv(f"m.{kind}.csv") for kind in ("safetensors", "onnx"))
    assert flax["predicted"].tolist() == ["red", "green"] * 6
    pd.testing.assert_frame_equal(flax, exported, atol=1e-4)

    for command, message in [
        (commands[0], "--overwrite"),
        (commands[1], "--overwrite"),
        (commands[3], "--overwrite"),
        ("export m.onnx --out again.onnx", "exported already"),
        ("predict manifest.csv m.onnx --out p.csv", "not a model file"),
        (f"predict m.onnx {folder / 'go0.nc'} --out p.csv", "trained on ready-made images"),
        (f"predict {folder / 'model.onnx'} 0.png --out p.csv", "trained on recordings"),
    ]:
        done = run(*command.split())
        assert done.exit_code == 1 and message in done.output, done.output
