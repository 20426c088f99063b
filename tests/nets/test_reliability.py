import numpy as np
import pytest
import xarray as xr
from scipy import stats
from scipy.special import softmax

import radarnets as rn
from radarnets.results.falls import is_fall
from radarnets.results.reliability import rate
from radarnets.results.weighting import weigh_views


def views_of(labels, noises, rng):
    """Exact posteriors of views that each see the class through Gaussian noise of their own."""
    seen = [np.eye(3)[labels] + rng.normal(0, noise, (len(labels), 3)) for noise in noises]
    return np.stack([softmax(x / noise**2, 1) for x, noise in zip(seen, noises, strict=True)], 1)


def scored(probability, labels, classes=("a", "b", "c"), **columns):
    views = probability.shape[1]
    columns["label"] = np.array(classes)[labels]
    result = xr.Dataset(
        {
            "probability": (("sample", "view", "class"), probability),
            "validation_accuracy": ("view", np.ones(views)),
        },
        {"class": list(classes), "view": list("uvw"[:views])}
        | {name: ("sample", values) for name, values in columns.items()},
    )
    return rn.scores(rn.fuse(result))


def test_weights_undo_overconfidence_and_silence_a_useless_view():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=4000)
    probability = views_of(labels, [0.8, 1.0, 1.0], rng)
    probability[:, 1] = softmax(2 * np.log(probability[:, 1]), 1)
    probability[:, 2] = rng.permutation(probability[:, 2])
    accuracy, weight = weigh_views(probability, labels)
    np.testing.assert_allclose(weight, [1, 0.5, 0], atol=0.07)
    assert accuracy[0] > accuracy[1] > accuracy[2] == pytest.approx(1 / 3, abs=0.03)


def test_the_product_beats_each_view_and_vote_and_is_calibrated():
    rng = np.random.default_rng(1)
    labels = rng.integers(3, size=4000)
    probability = views_of(labels, [0.8, 1.0, 1.5], rng)
    scores = scored(probability, labels)
    others = scores["views"] | {rule: scores["rules"][rule] for rule in ("adaptive", "majority")}
    assert scores["accuracy"] > max(own["accuracy"] for own in others.values())
    assert scores["calibration"]["error"] < 0.025
    assert scored(softmax(3 * np.log(probability), -1), labels)["calibration"]["error"] > 0.1


def test_unrelated_samples_get_the_exact_binomial_interval():
    exact = stats.binomtest(17, 20).proportion_ci()
    np.testing.assert_allclose(
        rate(np.arange(20) < 17, np.arange(20))["interval"], exact, atol=0.01
    )
    assert rate(np.ones(5, bool), np.zeros(5))["interval"] is None


def test_intervals_cover_the_truth_when_subjects_differ():
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(20), 18)
    found = [
        rate(rng.random(360) < rng.beta(4, 1, 20)[subjects], subjects)["interval"]
        for _ in range(300)
    ]
    assert 0.92 < np.mean([low < 0.8 < high for low, high in found]) < 0.99


def test_one_kind_of_fall_taken_for_another_is_still_found():
    classes = "fall_back", "fall_front", "no_fall"
    labels, predicted = [0, 0, 1, 1, 2, 2, 2, 2], [1, 0, 2, 1, 2, 2, 2, 0]
    falls = scored(np.eye(3)[predicted][:, None], labels, classes)["falls"]
    assert (falls["recall"]["value"], falls["false_alarm_rate"]["value"]) == (0.75, 0.25)
    assert scored(np.eye(3)[predicted][:, None], labels)["falls"] is None


@pytest.mark.parametrize("name", ["FALL", "Falling down", "fell", "fall-from-bed", "sit_fall2"])
def test_names_of_falls(name):
    assert is_fall(name)


@pytest.mark.parametrize("name", ["Non-Fall", "near fall", "get_up_after_fall", "fall asleep", 6])
def test_names_of_other_things(name):
    assert not is_fall(name)
