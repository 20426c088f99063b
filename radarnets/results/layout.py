"""The Dataset that holds predictions, beside the columns of the study that they are about."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

_OWN_NAMES = {
    "class",
    "epoch",
    "fold",
    "fold_failed",
    "fused",
    "loss",
    "predicted",
    "probability",
    "test_fold",
    "validation_accuracy",
    "weight",
}


def column_in_result(name: str) -> str:
    return f"manifest_{name}" if name in _OWN_NAMES else name


def labelled_result(
    study: xr.DataArray,
    views: Sequence[str],
    classes: Sequence[Any],
    probability: np.ndarray,
    validation_accuracy: np.ndarray,
    weight: np.ndarray,
) -> xr.Dataset:
    """The ``sample`` coordinate is the study's own, or else each sample's position in it."""
    columns = {
        column_in_result(str(name)): column.variable
        for name, column in study.coords.items()
        if column.dims == ("sample",)
    }
    attrs = {"simulated": int(study.attrs.get("simulated", 0))}
    if "study_settings" in study.attrs:
        attrs["study_settings"] = study.attrs["study_settings"]
    return xr.Dataset(
        {
            "probability": (("sample", "view", "class"), probability),
            "validation_accuracy": (("sample", "view"), validation_accuracy),
            "weight": (("sample", "view"), weight),
        },
        {"sample": study["sample"].values, "view": list(views), "class": list(classes)} | columns,
        attrs,
    )
