"""Scores of a result, as plain numbers, lists and dictionaries."""

from typing import Any

import numpy as np
import xarray as xr
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from .fusion import by_rule, by_view
from .layout import column_in_result
from .reliability import reliability


def scores(result: xr.Dataset) -> dict[str, Any]:
    """Score ``predicted`` against ``label``: overall, and in ``views``, ``rules`` and ``groups``.

    Each of these holds ``accuracy``; ``mean_class_accuracy``, the MDSCNet paper's "Average", which
    is taken over the classes of each fold and then over folds; ``precision``, ``recall`` and
    ``f1`` as means over the classes that occur or are predicted; the same for each class in
    ``per_class``; and ``confusion``, with a row for each true class in the order of ``classes``.
    ``subjects`` has an entry for each subject, and ``groups`` for each value of another ``by``.
    ``interval`` is the accuracy's 95% interval over subjects, ``falls`` has the ``recall`` and
    ``false_alarm_rate`` of the classes named as falls, and ``calibration`` compares confidence with
    accuracy. Samples of failed folds are left out of all these, and ``failed_folds`` lists them.

    Examples
    --------
    >>> result = xr.Dataset(
    ...     {"probability": (("sample", "view", "class"), [[[0.9, 0.1]], [[0.6, 0.4]]])},
    ...     {"class": ["fall", "sit"], "view": ["image"], "label": ("sample", ["fall", "sit"])},
    ... ).assign(predicted=("sample", ["fall", "fall"]))
    >>> scores(result)["accuracy"], scores(result)["confusion"]
    (0.5, [[1, 0], [1, 0]])
    """
    if "label" not in result.coords:
        raise ValueError("the result has no 'label' to score against")
    failed, result = failed_folds(result), without_failed(result)
    truth, predicted = result["label"].values, result["predicted"].values
    classes = np.union1d(result["class"].values, truth)
    folds = result["test_fold"].values if "test_fold" in result else np.zeros(len(truth))

    def score(decisions: np.ndarray, rows: Any = slice(None)) -> dict[str, Any]:
        indices = (np.searchsorted(classes, names[rows]) for names in (truth, decisions))
        return _score(*indices, folds=folds[rows], classes=list(map(str, classes)))

    def per_value(column: str) -> dict[str, Any]:
        values = result[column].values if column in result.coords else np.array([])
        return {str(value): score(predicted, values == value) for value in np.unique(values)}

    by = result.attrs.get("by", "subject")
    return {
        **score(predicted),
        "classes": list(map(str, classes)),
        "simulated": bool(result.attrs.get("simulated")),
        "subject_independent": bool(result.attrs.get("subject_independent")),
        "failed_folds": failed,
        **reliability(result),
        "views": {view: score(decisions) for view, decisions in by_view(result).items()},
        "rules": {rule: score(decisions) for rule, decisions in by_rule(result).items()},
        "subjects": per_value("subject"),
        "groups": per_value(column_in_result(by)) if by not in ("subject", "recording") else {},
    }


def without_failed(result: xr.Dataset) -> xr.Dataset:
    if not failed_folds(result):
        return result
    if result["fold_failed"].all():
        raise ValueError("every sample is from a failed fold, so there is nothing to score")
    return result.isel(sample=~result["fold_failed"].values)


def failed_folds(result: xr.Dataset) -> list[int]:
    if "fold_failed" not in result:
        return []
    return np.unique(result["test_fold"].values[result["fold_failed"].values]).tolist()


def _score(
    truth: np.ndarray, predicted: np.ndarray, *, folds: np.ndarray, classes: list[str]
) -> dict[str, Any]:
    every = np.arange(len(classes))
    precision, recall, f1, support = precision_recall_fscore_support(
        truth, predicted, labels=every, average=None, zero_division=0
    )
    cells = np.unique(folds, return_inverse=True)[1], truth
    counts, hits = np.zeros((2, cells[0].max() + 1, len(classes)))
    np.add.at(counts, cells, 1)
    np.add.at(hits, cells, truth == predicted)
    fold_accuracy = np.ma.divide(hits, counts)  # masked where a fold lacks a class
    seen = np.union1d(truth, predicted)
    return {
        "samples": len(truth),
        "accuracy": float(np.mean(truth == predicted)),
        "mean_class_accuracy": float(fold_accuracy.mean(1).mean()),
        "precision": float(precision[seen].mean()),
        "recall": float(recall[seen].mean()),
        "f1": float(f1[seen].mean()),
        "per_class": {
            classes[index]: {
                "samples": int(support[index]),
                "accuracy": float(fold_accuracy[:, index].mean()) if support[index] else None,
                "precision": float(precision[index]),
                "recall": float(recall[index]),
                "f1": float(f1[index]),
            }
            for index in seen
        },
        "confusion": confusion_matrix(truth, predicted, labels=every).tolist(),
    }
