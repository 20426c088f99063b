from dataclasses import replace

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest
import xarray as xr
from scipy.special import softmax

import radardsp as rd
import radarnets as rn
from radarnets.samples import unpack
from radarnets.training import augmentation, devices, engine
from radarnets.training.framing import axes_of, framing
from radarnets.training.jobs import jobs_of

QUICK = {"recipe": rn.Recipe(batch_size=8), "epochs": 12, "progress": False}
TWO_VIEWS = "doppler_time", "photo"


def test_it_learns_and_tests_each_subject_once(make_study, small):
    study = make_study()
    result = rn.cross_validate(study, small, **QUICK)
    assert rn.scores(result)["accuracy"] > 0.9
    assert result.attrs["subject_independent"]
    np.testing.assert_array_equal(result["test_fold"], study["subject"].astype(int))
    np.testing.assert_allclose(result["probability"].sum("class"), 1, atol=1e-5)
    assert (result["loss"].sel(epoch=6) < result["loss"].sel(epoch=1)).all()


def test_vmapped_folds_match_folds_run_one_by_one(make_study, small):
    study = make_study(
        views=TWO_VIEWS, signal=0.05
    )  # folds of unequal size, and a ragged last group
    alone, together = (rn.cross_validate(study, small, folds_at_once=n, **QUICK) for n in (1, 3))
    np.testing.assert_allclose(together["probability"], alone["probability"], atol=1e-4)
    np.testing.assert_allclose(together["loss"], alone["loss"], atol=1e-4)


def test_an_accelerator_takes_all_the_folds_that_fit(make_study, small, monkeypatch):
    study, widths, compile_ = make_study(signal=0.05), [], engine.compile_for
    expected = rn.cross_validate(study, small, **QUICK)

    def spy(*arguments):
        compiled = compile_(*arguments)
        widths.append((compiled.width, compiled.threads))
        return compiled

    jax.clear_caches()
    monkeypatch.setattr(engine, "compile_for", spy)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    result = rn.cross_validate(study, small, **QUICK)
    monkeypatch.setattr(devices, "_MEMORY_SHARE", 1e-9)
    rn.cross_validate(study, small, **QUICK)
    jax.clear_caches()
    assert widths == [(4, 1), (1, 1)]
    np.testing.assert_allclose(result["probability"], expected["probability"], atol=1e-3)


def test_nothing_about_a_test_subject_reaches_its_fold(make_study, small):
    study = make_study(views=TWO_VIEWS, signal=0.05)
    tested = study["subject"].values == "02"
    changed = study.copy(deep=True)
    changed["label"].values[tested] = np.roll(study["label"].values[tested], 5)
    changed[np.flatnonzero(tested)[0]] = 9.0
    before, after = (rn.cross_validate(s, small, **QUICK) for s in (study, changed))
    untouched = np.flatnonzero(tested)[1:]
    for name in ("probability", "validation_accuracy", "predicted"):
        np.testing.assert_array_equal(after[name][untouched], before[name][untouched])
    assert not np.array_equal(after["probability"][~tested], before["probability"][~tested])


def test_labels_that_depend_only_on_the_subject_score_no_better_than_chance(make_study, small):
    study = make_study(takes=(3,) * 6, signal=0)
    subjects = study["subject"].values.astype(int)
    study += np.random.default_rng(1).random((6, 1, 9, 9), np.float32)[subjects]
    study["label"] = "sample", subjects % 3
    by_subject = rn.scores(rn.cross_validate(study, small, **QUICK))
    at_random = rn.scores(rn.cross_validate(study, small, split="random_kfold", **QUICK))
    assert by_subject["accuracy"] <= 0.4 < 0.9 < at_random["accuracy"]
    assert not at_random["subject_independent"]


def test_the_seed_decides_the_result(make_study, small):
    first, again, other = (
        rn.cross_validate(make_study(), small, seed=s, **QUICK) for s in (1, 1, 2)
    )
    assert first.identical(again)
    assert not np.array_equal(first["probability"], other["probability"])


def test_a_stock_module_without_a_train_flag_on_colour_images(make_study):
    module = nn.Sequential(
        [nn.Conv(4, (3, 3)), nn.relu, lambda x: x.reshape(len(x), -1), nn.Dense(3)]
    )
    study = make_study().sel(view="doppler_time").expand_dims(channel=3)
    result = rn.cross_validate(study, module, split="random", **QUICK)
    assert result.sizes["sample"] == 11
    assert rn.scores(result)["accuracy"] > 0.9


def test_fit_then_predict(make_study, small):
    study = make_study(views=TWO_VIEWS)
    classifier = rn.fit(study, small, **QUICK)
    result = rn.predict(classifier, study.isel(view=[1, 0]).drop_vars("label"))
    assert np.mean(result["predicted"] == study["label"]) > 0.9
    with pytest.raises(ValueError, match="needs the view 'photo'"):
        rn.predict(classifier, study.isel(view=[0]))
    with pytest.raises(ValueError, match="trained on"):
        rn.predict(classifier, study.isel(x=slice(5)))


def test_predict_refuses_pixels_that_mean_something_else(small):
    options = {"subjects": 1, "takes": 1, "size": 9, "progress": False}
    options["actions"] = ["sit_down", "pick_up", "stand_up"]
    classifier = rn.fit(rd.simulate.study(**options).isel(view=[0]), small, **QUICK)
    with pytest.raises(ValueError, match=r"gate is .* but the classifier was trained with None"):
        rn.predict(classifier, rd.simulate.study(gate=(1.0, 4.0), **options))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "resnet"}, "mdscnet, sercnet"),
        ({"model": rn.MDSCNet(5, blocks=2)}, "3 classes"),
        ({"recipe": "best"}, "default, paper"),
        ({"by": "site"}, "columns are .*subject"),
        ({"epochs": 0}, "epochs is 0"),
        ({"seed": -1}, "seed is -1"),
        ({"fusion": "vote"}, "product, adaptive, majority"),
        ({"split": "loo"}, "leave_one_out"),
        ({"split": "group_kfold"}, "from 2 to the 4 values"),
    ],
)
def test_bad_options_are_named(make_study, options, message):
    with pytest.raises(ValueError, match=message):
        rn.cross_validate(make_study(), progress=False, **options)


def test_bad_pixels_and_a_diverged_loss_are_errors(make_study, small):
    study = make_study()
    with pytest.raises(ValueError, match="is not finite in epoch 1"):
        rn.cross_validate(study * np.float32(3e38), small, **QUICK)
    study[7, 0, 0, 0] = np.nan
    with pytest.raises(ValueError, match="sample 7"):
        rn.cross_validate(study, small, **QUICK)


def test_a_step_that_cannot_fit_is_refused(make_study, small, monkeypatch):
    monkeypatch.setattr(devices, "_free_memory", lambda device: 1)
    with pytest.raises(ValueError, match="smaller size"):
        rn.cross_validate(make_study(), small, **QUICK)


def test_the_papers_schedule_counts_each_folds_own_epochs():
    paper = rn.RECIPES["paper"]
    assert (paper.epochs_for(342), paper.steps_per_epoch(342)) == (100, 11)
    np.testing.assert_allclose(
        paper.rate(np.array([0, 109, 110, 330]), 11, 1100), [1e-3, 1e-3, 1e-4, 1e-6], 1e-5
    )
    np.testing.assert_allclose(paper.rate(110, 12, 1200), 1e-3, 1e-5)


@pytest.mark.parametrize(
    ("view", "rows_move", "columns_move"),
    [("doppler_time", True, True), ("range_time", False, True), ("photo", False, False)],
)
def test_augmentation_moves_only_known_axes_and_mirrors_nothing(view, rows_move, columns_move):
    images = np.zeros((64, 31, 31, 1), np.float32)
    images[:, 8, 6] = 1
    moved = np.asarray(
        augmentation.augment(
            jax.random.key(0),
            images,
            augmentation.layout(rn.Recipe(), axes_of(view), images.shape[1:]),
        )
    )
    in_view = moved[moved.any((1, 2, 3))].reshape(-1, 31 * 31)
    rows, columns = np.unravel_index(in_view.argmax(1), (31, 31))
    assert (np.ptp(rows) > 0, np.ptp(columns) > 0) == (rows_move, columns_move)
    assert max(rows.max(), columns.max()) < 15


def test_framing_keeps_zero_velocity_in_the_middle_and_loses_no_row():
    rows, columns = framing(rn.Recipe(), axes_of("doppler_time"), (80, 80))
    np.testing.assert_allclose(columns, np.kron(np.eye(40), [0.5, 0.5]), atol=1e-6)
    np.testing.assert_allclose(rows, rows[::-1, ::-1], atol=1e-5)
    np.testing.assert_allclose(rows.sum(1), 1, atol=1e-5)
    assert rows.any(0).all()
    assert np.sum(abs(rows @ np.linspace(-1, 1, 80)) < 0.21) == 20
    for matrix in framing(rn.RECIPES["paper"], axes_of("doppler_time"), (45, 45)):
        np.testing.assert_array_equal(matrix, np.eye(45))


@pytest.mark.parametrize("floor", [0, 1])
def test_ready_made_range_doppler_pictures_may_lie_either_way_round(floor):
    rng, pixels = np.random.default_rng(0), np.full((40, 1, 32, 32), floor, np.float32)
    pixels[np.arange(40), 0, rng.integers(32, size=40), rng.integers(13, 19, size=40)] = 1 - floor
    across = xr.DataArray(pixels, {"view": ["range_doppler"]}, ("sample", "view", "y", "x"))
    upwards = across.rename(y="x", x="y")

    def axes(study):
        return jobs_of(unpack(study), 0, np.arange(20))[0].axes

    assert axes(across) == ("range", "velocity")
    assert axes(upwards) == ("velocity", "range")
    assert axes(xr.concat([across[:20], upwards, upwards], "sample")) == ("range", "velocity")
    drawn_by_us = upwards.assign_attrs(reach='{"a": [0, 5, 3]}')
    assert axes(drawn_by_us) == ("range", "velocity")


@pytest.mark.parametrize("momentum", [0.9, 0.999])
def test_running_statistics_forget_their_starting_values(make_study, momentum):
    class Normalised(nn.Module):
        @nn.compact
        def __call__(self, images, train=False):
            return nn.Dense(3)(nn.BatchNorm(not train, momentum=momentum)(images).mean((1, 2)))

    study = make_study().isel(view=[0])
    whole = replace(rn.RECIPES["paper"], batch_size=len(study), epochs=3)
    (network,) = rn.fit(study, Normalised(), recipe=whole, progress=False).networks.values()
    found = network.variables["batch_stats"]["BatchNorm_0"]
    np.testing.assert_allclose(found["mean"], study.mean(), rtol=1e-3)
    np.testing.assert_allclose(found["var"], study.var(), atol=2e-4)


def test_a_sharpness_aware_step_descends_the_gradient_of_the_worst_neighbour():
    module, optimizer, key = nn.Dense(2, use_bias=False), optax.sgd(1.0), jax.random.key(0)
    inputs, labels = np.eye(2, dtype=np.float32), np.arange(2)
    state = rn.init_state(module, optimizer, key, inputs)
    weights = np.asarray(state.variables["params"]["kernel"])

    def gradient(at):
        return (softmax(at, 1) - np.eye(2)) / 2

    scaled = (abs(weights) + 0.01) * gradient(weights)
    worst = weights + 0.5 * (abs(weights) + 0.01) * scaled / np.linalg.norm(scaled)
    stepped, loss = rn.train_step(module, optimizer, state, inputs, labels, key, 0.0, 0.5)
    np.testing.assert_allclose(
        stepped.variables["params"]["kernel"], weights - gradient(worst), atol=1e-6
    )
    assert loss == pytest.approx(-np.log(np.diag(softmax(weights, 1))).mean())
