import json
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import radarnets as rn
from radarnets.cli import app


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_demo_learns_and_says_that_it_is_simulated(tmp_path):
    done = run(
        "demo", "--out", tmp_path, "--subjects", 3, "--takes", 2, "--size", 24, "--epochs", 40
    )
    assert done.exit_code == 0, done.output
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert (len(scores["classes"]), len(scores["views"]), len(scores["subjects"])) == (10, 3, 3)
    assert scores["accuracy"] > 0.3  # chance is 0.1
    assert scores["simulated"]
    assert "simulated" in done.output and "are simulated" in (tmp_path / "report.html").read_text()
    again = run("demo", "--out", tmp_path)
    assert again.exit_code == 1 and "--overwrite" in again.output


def test_the_protocol_tells_that_the_clutter_was_left_in(tmp_path, make_study, small):
    settings = {"size": 9, "window": None, "clutter": None, "version": 1}
    study = make_study().assign_attrs(study_settings=json.dumps(settings))
    result = rn.cross_validate(study, small, epochs=1, progress=False)
    assert rn.write_results(result, tmp_path)["protocol"]["study"] == {"size": 9, "clutter": None}


def test_version():
    done = run("--version")
    assert (done.exit_code, done.output.strip()) == (0, version("radardsp"))


@pytest.mark.parametrize(
    ("command", "option"),
    [("evaluate", "split"), ("evaluate", "fusion"), ("compare", "recipe"), ("train", "model")],
)
def test_a_misspelt_name_is_found_before_any_file_is_read(tmp_path, command, option):
    done = run(command, tmp_path / "absent.csv", "--out", tmp_path / "out", f"--{option}", "oops")
    assert done.exit_code == 1 and "'oops', but must be one of" in done.output


def test_evaluate_raw_uwb(tmp_path, real_data):
    manifest = real_data / "uwb_exercises" / "manifest.csv"
    options = (
        "--by",
        "Block",
        "--model",
        "sercnet",
        "--recipe",
        "paper",
        "--size",
        16,
        "--epochs",
        2,
    )
    done = run("evaluate", manifest, "--out", tmp_path, "--gate", 0.5, 3, *options)
    assert done.exit_code == 0, done.output
    protocol = json.loads((tmp_path / "scores.json").read_text())["protocol"]
    assert protocol["study"]["gate"] == [0.5, 3]
    assert "Not subject-independent" in done.output
    given, written = pd.read_csv(manifest), pd.read_csv(tmp_path / "predictions.csv")
    pd.testing.assert_frame_equal(written[given.columns], given)
    assert set(written["predicted"]) <= set(given["label"])


def test_compare_from_a_folder_of_images(tmp_path, make_study):
    for number, image in enumerate(make_study(takes=(2, 2))):
        name = f"{image['subject'].item()}-{image['label'].item()}-{number}.png"
        Image.fromarray(np.uint8(255 * image.values[0])).save(tmp_path / name)
    options = "--pattern", "{subject}-{label}-*.png", "--model", "CNN4", "--size", 8, "--epochs", 1
    done = run("compare", tmp_path, "--out", tmp_path / "out", *options)
    assert done.exit_code == 0, done.output
    (row,) = pd.read_csv(tmp_path / "out" / "comparison.csv").itertuples()
    scores = json.loads((tmp_path / "out" / "cnn4" / "scores.json").read_text())
    assert (row.candidate, row.accuracy) == ("CNN4", pytest.approx(scores["accuracy"]))
    assert f"{row.accuracy:.3f}" in done.output


def test_an_error_is_one_line(tmp_path):
    done = run("evaluate", tmp_path / "absent.csv", "--out", tmp_path / "out")
    assert (done.exit_code, done.output.count("\n")) == (1, 1)
    assert not (tmp_path / "out").exists()


def test_radardsp_loads_no_jax():
    program = (
        "import sys, pkgutil, importlib, radardsp\n"
        "for module in pkgutil.walk_packages(radardsp.__path__, 'radardsp.'):\n"
        "    importlib.import_module(module.name)\n"
        "print(sorted({'jax', 'flax', 'radarnets', 'radardsp.cli'} & set(sys.modules)))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program], text=True) == "['radardsp.cli']\n"
    )
