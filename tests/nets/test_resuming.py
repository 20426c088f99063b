import errno
import json
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import radardsp as rd
import radarnets as rn
from radardsp import cache
from radarnets.cli import app
from radarnets.models import MODELS
from radarnets.training.identity import identity
from radarnets.training.inputs import programs_for
from radarnets.training.jobs import Job

QUICK = {"recipe": "paper", "epochs": 3, "progress": False}

KILLED_AFTER_TWO_FOLDS = """
import os, signal, sys, threading
from radardsp.cache import Cache
from radarnets.cli import app
from tests.nets.test_resuming import MODELS, Linear

MODELS["linear"] = Linear
put, folds, lock = Cache.put, [], threading.Lock()

def put_then_die(cache, key, arrays):
    with lock:
        put(cache, key, arrays)
        folds.extend([key] * ("loss" in arrays))
        if len(folds) == 2:
            os.kill(os.getpid(), signal.SIGKILL)

Cache.put = put_then_die
app(sys.argv[1:])
"""


class Linear(nn.Module):
    """Quicker to compile than any real network."""

    classes: int

    @nn.compact
    def __call__(self, images):
        return nn.Dense(self.classes, kernel_init=nn.initializers.uniform())(images.mean((2, 3)))


@pytest.fixture(autouse=True)
def surroundings(tmp_path_factory, monkeypatch):
    monkeypatch.setitem(MODELS, "linear", Linear)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(scope="module")
def evaluate(tmp_path_factory):
    """The arguments of a command on eight simulated recordings, but for its folder."""
    data = tmp_path_factory.mktemp("data")
    for subject in range(4):
        for action in ("sit_down", "pick_up"):
            rd.save(rd.simulate.recording(action, subject=subject), data / f"{action}-{subject}.nc")
    options = "--pattern {label}-{subject}.nc --view doppler_time --size 8 --epochs 3"
    return ["evaluate", str(data), *options.split(), "--model=linear", "--recipe=paper", "--out"]


@pytest.fixture
def trained(monkeypatch):
    """The fold of each network that is trained."""
    folds, order = [], Job.order
    monkeypatch.setattr(Job, "order", lambda job, *a: (folds.append(job.fold), order(job, *a))[1])
    return folds


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def diverge(monkeypatch, when):
    """Make the networks' input NaN wherever ``when(job, recipe)``."""
    original = Job.run

    def poisoned(job, recipe, *arguments):
        own = original(job, recipe, *arguments)
        spoilt = jax.tree.map(lambda part: np.full_like(part, np.nan), own.layout)
        return own._replace(layout=spoilt) if when(job, recipe) else own

    monkeypatch.setattr(Job, "run", poisoned)


def test_a_killed_command_resumes_to_the_same_predictions(tmp_path, evaluate, trained, monkeypatch):
    out, whole = tmp_path / "killed", tmp_path / "whole"
    command = [sys.executable, "-c", KILLED_AFTER_TWO_FOLDS, *evaluate, out]
    killed = subprocess.run(command, cwd=Path(__file__).parents[2])
    assert killed.returncode == -signal.SIGKILL and not (out / "predictions.csv").exists()
    assert run(*evaluate, whole).exit_code == 0
    trained.clear()
    monkeypatch.setattr("radardsp.study.building.draw", None)
    resumed = run(*evaluate, out)
    assert resumed.exit_code == 0, resumed.output
    assert len(trained) == 2 and "2 of 4 kept" in resumed.output
    assert rd.load(out / "result.nc").identical(rd.load(whole / "result.nc"))
    for name in ("predictions.csv", "scores.json"):
        assert (out / name).read_bytes() == (whole / name).read_bytes()
    again = run(*evaluate, out)
    assert again.exit_code == 1 and "--overwrite" in again.output


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_full_disk_or_ctrl_c_leaves_no_half_piece(tmp_path, evaluate, monkeypatch, fault):
    savez, room = np.savez, iter(range(9))  # for the maps and one fold

    def savez_until_full(path, **arrays):
        if next(room, None) is None:
            path.write_bytes(b"PK")
            raise fault
        savez(path, **arrays)

    with monkeypatch.context() as full:
        full.setattr(np, "savez", savez_until_full)
        stopped = run(*evaluate, tmp_path)
    assert stopped.exit_code and "the same command resumes" in stopped.output
    assert len(list((tmp_path / "cache" / "folds").iterdir())) == 1
    assert "1 of 4 kept" in run(*evaluate, tmp_path).output
    assert (tmp_path / "predictions.csv").exists()


def test_only_the_same_run_finds_kept_folds(tmp_path, make_study, trained, monkeypatch):
    study = make_study()

    def trains(study=study, **changes):
        trained.clear()
        result = rn.cross_validate(study, cache=tmp_path, **QUICK | {"model": "linear"} | changes)
        return len(trained), result

    first, again = trains(), trains()
    assert (first[0], again[0]) == (4, 0) and again[1].identical(first[1])
    assert first[1].identical(rn.cross_validate(study, "linear", **QUICK))
    piece = next((tmp_path / "folds").iterdir())
    piece.write_bytes(piece.read_bytes()[:-200])
    repaired = trains()
    assert repaired[0] == 1 and repaired[1].identical(first[1])

    pixel = study.copy(deep=True)
    pixel[-1, 0, 8, 8] = 0
    for name in ("label", "subject"):
        assert trains(study.assign_coords({name: ("sample", np.roll(study[name], 1))}))[0] == 4
    assert trains(pixel)[0] == trains(seed=1)[0] == trains(epochs=2)[0] == 4
    assert trains(model=Linear(3))[0] == 4 and trains(model=Linear(3))[0] == 0
    assert trains(study.assign_coords(view=["range_time"]))[0] == 4
    monkeypatch.setattr(cache, "code_version", lambda package: "the next release")
    assert trains()[0] == 4


def test_a_users_module_is_known_by_its_code_and_constants():
    def name(activation, table):
        module = nn.Sequential(
            [
                lambda x: activation(x[:, 0, :, 0] * table),
                nn.Dense(2, kernel_init=nn.initializers.zeros),
            ]
        )
        recipe = rn.RECIPES["paper"]
        return cache.digest(identity(module, programs_for(module, 2, recipe), recipe, (40, 40, 1)))

    table = np.arange(40.0)
    names = [name(nn.relu, table), name(nn.tanh, table), name(nn.relu, table.clip(0, 38))]
    assert len(set(names)) == 3 and name(nn.relu, table.copy()) == names[0]


@pytest.mark.filterwarnings("ignore:.*not scored")
def test_a_comparison_resumes_and_leaves_failed_folds_out(tmp_path, make_study, monkeypatch):
    study = make_study(signal=0.05)
    recipes = {
        name: replace(rn.RECIPES["paper"], epochs=epochs)
        for epochs, name in enumerate(["sound", "shaky", "broken"], 1)
    }

    def compare(**options):
        return rn.compare(study, {"m": "linear"}, recipes, out=tmp_path, progress=False, **options)

    with monkeypatch.context() as crash, pytest.raises(ZeroDivisionError):
        diverge(crash, lambda job, recipe: 1 / (2 - recipe.epochs) < 0)  # in the second candidate
        compare()
    written = (tmp_path / "m_sound" / "result.nc").stat().st_mtime_ns
    with pytest.raises(FileExistsError, match="other data, settings or code"):
        compare(seed=1)

    diverge(
        monkeypatch, lambda job, recipe: (recipe.epochs, job.fold) == (2, 3) or recipe.epochs == 3
    )
    comparison = compare(seed=0)
    assert (tmp_path / "m_sound" / "result.nc").stat().st_mtime_ns == written
    sound, shaky = comparison.results.values()
    assert sound.identical(
        rn.cross_validate(study, "linear", recipe=recipes["sound"], progress=False)
    )
    table = pd.read_csv(tmp_path / "comparison.csv")
    assert table["failed_folds"].tolist() == [0, 1, 4]
    assert table["accuracy"].isna().tolist() == [False, False, True]
    gains = [
        (result["predicted"] == result["label"]).groupby("subject").mean().values[:3].mean()
        for result in (sound, shaky)
    ]
    assert comparison.pairs["accuracy_difference"].item() == pytest.approx(gains[0] - gains[1])
    assert comparison.anova["df_within"].item() == 2 * 3 - 2
    with pytest.raises(FileExistsError, match=r"comparison\.csv exists"):
        compare()
    diverge(monkeypatch, lambda job, recipe: recipe.epochs == 2)
    assert compare(seed=1, overwrite=True).table["failed_folds"].tolist() == [0, 4, 4]
    assert not list((tmp_path / "m_shaky").iterdir())


def test_one_diverged_view_fails_its_fold_and_no_other(tmp_path, make_study, monkeypatch):
    study = make_study(views=("doppler_time", "photo"))
    sound = rn.cross_validate(study, "linear", **QUICK)
    diverge(monkeypatch, lambda job, recipe: (job.fold, job.view) == (1, 1))
    with pytest.warns(UserWarning, match="9 samples are not scored.*fold 1, view 'photo'"):
        result = rn.cross_validate(study, "linear", **QUICK)
    failed = study["subject"].values == "01"
    np.testing.assert_array_equal(result["fold_failed"], failed)
    assert set(rn.fuse(result, "majority")["predicted"].values[failed]) == {""}
    assert rn.scores(result) == rn.scores(sound.isel(sample=~failed)) | {"failed_folds": [1]}
    rn.write_results(result, tmp_path, study=study)
    table = pd.read_csv(tmp_path / "predictions.csv")
    for column in table.filter(like="predicted").isna().T.values:
        np.testing.assert_array_equal(column, failed)
    np.testing.assert_array_equal(table["fold_failed"], failed)


def test_the_command_names_a_failed_fold(tmp_path, evaluate, monkeypatch):
    diverge(monkeypatch, lambda job, recipe: job.fold == 2)
    done = run(*evaluate, tmp_path)
    assert "Failed folds, whose samples are not scored: 2" in done.stdout
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert (scores["failed_folds"], scores["samples"]) == ([2], 6)
