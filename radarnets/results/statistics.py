"""Tables that set several results on the same folds side by side, and test their differences."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats
from sklearn.metrics import f1_score

from .fusion import by_rule, by_view
from .metrics import failed_folds, scores

_SCORES = "accuracy", "mean_class_accuracy", "precision", "recall", "f1"
_PAIR = [
    "among",
    "first",
    "second",
    "accuracy_difference",
    "low",
    "high",
    "paired_p",
    "f1_difference",
    "tukey_p",
]


def score_table(results: Mapping[str, xr.Dataset]) -> pd.DataFrame:
    """A row for each candidate's views and fusion rules, with overall and per-class scores."""
    rows = []
    for candidate, result in results.items():
        scored = scores(result)
        for decision, own in (scored["views"] | scored["rules"]).items():
            by_class = {
                f"accuracy_{name}": of_class["accuracy"]
                for name, of_class in own["per_class"].items()
            }
            rows.append(
                {
                    "candidate": candidate,
                    "decision": decision,
                    **{s: own[s] for s in _SCORES},
                    **by_class,
                }
            )
    return pd.DataFrame(rows)


def significance(results: Mapping[str, xr.Dataset]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Compare the candidates for each decision, and the decisions of each candidate.

    The first table is the SE-RCNet paper's one-way ANOVA of the folds' F1. The second has, for each
    pair, its Tukey HSD, and a paired t-test of the subjects' accuracies with a 95% interval. A test
    that has fewer than two folds or subjects, or no spread at all, is NaN.
    """
    anova, pairs = [], []
    for among, family in _families(results):
        by_fold, by_subject = zip(*family.values(), strict=True)
        spread = len(by_fold[0]) > 1 and np.var(by_fold, axis=1).any()
        f, p = stats.f_oneway(*by_fold) if spread else (np.nan, np.nan)
        anova.append((among, len(family) - 1, np.size(by_fold) - len(family), f, p))
        tukey = stats.tukey_hsd(*by_fold).pvalue if spread else np.full([len(family)] * 2, np.nan)
        for (i, first), (j, second) in combinations(enumerate(family), 2):
            paired = _paired(by_subject[i] - by_subject[j])
            pairs.append(
                (among, first, second, *paired, np.mean(by_fold[i] - by_fold[j]), tukey[i, j])
            )
    return pd.DataFrame(
        anova, columns=["among", "df_between", "df_within", "f", "p"]
    ), pd.DataFrame(pairs, columns=_PAIR)


def _paired(differences: np.ndarray) -> tuple[float, float, float, float]:
    if np.ptp(differences) < 1e-12:
        return differences.mean(), np.nan, np.nan, np.nan
    test = stats.ttest_1samp(differences, 0)
    low, high = test.confidence_interval()
    return differences.mean(), low, high, test.pvalue


def _families(results: Mapping[str, xr.Dataset]) -> Iterator[tuple[str, dict[str, Any]]]:
    first = next(iter(results.values()))
    if not all(result["test_fold"].equals(first["test_fold"]) for result in results.values()):
        raise ValueError("results can be compared only if they have the same samples and folds")
    # Pairs need the same subjects on both sides, so a fold that failed for any is left out for all.
    failed = [fold for result in results.values() for fold in failed_folds(result)]
    usable = ~np.isin(first["test_fold"].values, failed)
    if not usable.any():
        return iter(())
    results = {name: result.isel(sample=usable) for name, result in results.items()}
    grid = {
        candidate: {
            name: _by_fold_and_subject(result, own)
            for name, own in (by_view(result) | by_rule(result)).items()
        }
        for candidate, result in results.items()
    }
    by_decision = {
        name: {c: row[name] for c, row in grid.items()} for name in next(iter(grid.values()))
    }
    return (
        (among, family)
        for among, family in (*by_decision.items(), *grid.items())
        if len(family) > 1
    )


def _by_fold_and_subject(
    result: xr.Dataset, predicted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each fold's F1, and each subject's accuracy; without that column, each fold's."""
    truth, folds = result["label"].values, result["test_fold"].values
    f1 = [
        f1_score(truth[folds == n], predicted[folds == n], average="macro")
        for n in np.unique(folds)
    ]
    subjects = result["subject"].values if "subject" in result.coords else folds
    return np.array(f1), pd.Series(truth == predicted).groupby(subjects).mean().to_numpy()
