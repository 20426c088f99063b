import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import radarnets as rn
from radarnets.training.costs import costs
from radarnets.training.inputs import programs_for


def result_with(correct):
    """Each subject is a fold of ten samples of each of two classes; so many of each are right."""
    subjects = np.repeat(np.arange(len(correct)), 20)
    truth = np.tile([0, 1], len(subjects) // 2)
    right = np.tile(np.arange(20) // 2, len(correct)) < np.array(correct)[subjects]
    probability = np.eye(2)[np.where(right, truth, 1 - truth)][:, None]
    return xr.Dataset(
        {
            "probability": (("sample", "view", "class"), probability),
            "test_fold": ("sample", subjects),
        },
        {
            "view": ["image"],
            "class": [0, 1],
            "label": ("sample", truth),
            "subject": ("sample", subjects),
        },
    )


def test_pairing_finds_a_steady_gain_that_the_anova_cannot():
    first, second = np.array([3, 5, 7, 9, 6]), np.array([2, 4, 5, 8, 5])
    anova, pairs = rn.significance({"a": result_with(first), "b": result_with(second)})
    (anova,), (pair,) = anova.itertuples(), pairs.itertuples()
    # With two groups, ANOVA and Tukey's test are both the unpaired t-test.
    unpaired = stats.ttest_ind(first, second)
    assert (anova.df_between, anova.df_within) == (1, 8)
    np.testing.assert_allclose(
        [anova.f, anova.p, pair.tukey_p], [unpaired.statistic**2, *[unpaired.pvalue] * 2], 1e-6
    )
    half_width = stats.t.ppf(0.975, 4) * 0.02
    np.testing.assert_allclose([pair.low, pair.high], [0.12 - half_width, 0.12 + half_width])
    assert pair.paired_p < 0.01 < 0.3 < pair.tukey_p


def test_nothing_is_claimed_without_spread_or_across_other_folds():
    anova, pairs = rn.significance({"a": result_with([10, 10]), "b": result_with([10, 10])})
    assert anova["p"].isna().all() and pairs[["paired_p", "tukey_p", "low"]].isna().all(axis=None)
    with pytest.raises(ValueError, match="same samples and folds"):
        rn.significance({"a": result_with([1, 2]), "b": result_with([1, 2, 3])})


def test_mdscnet_costs_what_its_paper_says():
    measured = costs(programs_for("mdscnet", 5, rn.RECIPES["paper"]), (224, 224, 3))
    assert measured["parameters"] == 59_557
    assert 0.396 < measured["gflops"] < 0.44  # the convolutions alone are 0.396
    assert measured["size_mib"] < 0.29


def test_compare_writes_each_candidate_and_the_tables(tmp_path, make_study, small):
    study = make_study(views=("doppler_time", "photo"), signal=0.05)
    recipes = {
        "short": rn.Recipe(batch_size=8, epochs=1, min_steps=0),
        "long": rn.Recipe(batch_size=8, epochs=6, min_steps=0),
    }
    comparison = rn.compare(study, {"small": small}, recipes, out=tmp_path, progress=False)
    alone = rn.cross_validate(study, small, recipe=recipes["long"], progress=False)
    assert comparison.results["small long"].identical(alone)
    table = pd.read_csv(tmp_path / "comparison.csv").set_index(["candidate", "decision"])
    assert table.shape[0] == 2 * 5
    assert table.loc[("small long", "product"), "accuracy"] == pytest.approx(
        rn.scores(alone)["accuracy"]
    )
    assert len(pd.read_csv(tmp_path / "pairs.csv")) == 5 * 1 + 2 * 10
    assert (tmp_path / "small_short" / "report.html").exists()
    with pytest.raises(FileExistsError):
        rn.compare(study, {"small": small}, recipes, out=tmp_path)


def test_a_bad_candidate_stops_everything_before_training(tmp_path, make_study, small):
    with pytest.raises(ValueError, match="blocks is 9"):
        rn.compare(make_study(), {"good": small, "bad": "mdscnet:blocks=9"}, out=tmp_path)
    assert not list(tmp_path.iterdir())
