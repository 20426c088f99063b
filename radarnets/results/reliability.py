"""How far a result can be trusted: intervals over subjects, falls, and calibration."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import betaincinv, stdtrit

from .falls import is_fall
from .fusion import LEAST_PROBABILITY

_BINS = 10


def reliability(result: xr.Dataset) -> dict[str, Any]:
    """The ``interval``, ``falls`` and ``calibration`` entries of `scores`."""
    truth, predicted = result["label"].values, result["predicted"].values
    subjects = subjects_of(result)
    classes = [name for name in np.union1d(result["class"], truth) if is_fall(name)]
    fell, alarmed = np.isin(truth, classes), np.isin(predicted, classes)
    falls = {
        "classes": list(map(str, classes)),
        "recall": rate(alarmed[fell], subjects[fell]),
        "false_alarm_rate": rate(alarmed[~fell], subjects[~fell]),
    }
    return {
        "interval": rate(truth == predicted, subjects)["interval"],
        "falls": falls if classes else None,
        "calibration": _calibration(result) if "fused" in result else None,
    }


def subjects_of(result: xr.Dataset) -> np.ndarray:
    """The unit of statistics: each sample's subject, or else its fold, or else itself."""
    return next(
        (result[name].values for name in ("subject", "test_fold") if name in result),
        np.arange(result.sizes["sample"]),
    )


def rate(hits: np.ndarray, subjects: np.ndarray) -> dict[str, Any]:
    """The share of hits, with a 95% interval for new subjects; None where there are too few.

    One person's samples are alike, so they count as fewer. This is Korn and Graubard's (1998)
    Clopper-Pearson interval, on the sample size that the spread between subjects implies.

    Examples
    --------
    >>> rate(np.array([True, True, False, True]), np.array(["a", "a", "b", "b"]))["value"]
    0.75
    """
    count, total = int(hits.sum()), len(hits)
    found = {"count": count, "of": total, "value": count / total if total else None}
    share = count / max(total, 1)
    surplus = pd.Series(hits - share).groupby(subjects).sum().to_numpy()
    if (people := len(surplus)) < 2:
        return found | {"interval": None}
    variance = people / (people - 1) * np.sum(surplus**2) / total**2
    effective = min(total, share * (1 - share) / variance) if variance else total
    effective *= (stdtrit(total - 1, 0.975) / stdtrit(people - 1, 0.975)) ** 2
    right, wrong = effective * share, effective * (1 - share)
    low = betaincinv(right, wrong + 1, 0.025) if count else 0
    high = betaincinv(right + 1, wrong, 0.975) if count < total else 1
    return found | {"interval": [float(low), float(high)]}


def _calibration(result: xr.Dataset) -> dict[str, Any]:
    fused = result["fused"].transpose("sample", "class").values.astype(float)
    true = result["label"].values[:, None] == result["class"].values
    table = pd.DataFrame(
        {"confidence": fused.max(1), "accuracy": true[np.arange(len(fused)), fused.argmax(1)]}
    )
    groups = table.groupby(np.minimum(table["confidence"] * _BINS // 1, _BINS - 1).to_numpy())
    bins = groups.mean().assign(samples=groups.size())
    gaps = abs(bins["confidence"] - bins["accuracy"])
    return {
        "error": float(np.average(gaps, weights=bins["samples"])),
        "log_loss": float(-np.log(np.maximum((fused * true).sum(1), LEAST_PROBABILITY)).mean()),
        "bins": bins.to_dict("records"),
    }
