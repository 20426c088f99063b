"""A study as plain arrays and a table. Nothing here imports JAX."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from radardsp.study.reach import study_reach

_DIMS = "sample", "view", "y", "x"


@dataclass(frozen=True)
class Samples:
    images: np.ndarray  # sample, view, y, x, channel
    views: tuple[str, ...]
    table: pd.DataFrame  # the study's coordinates along sample
    ready_made: bool  # rather than drawn from recordings

    def encode_labels(self) -> tuple[tuple[Any, ...], np.ndarray]:
        """Return the sorted classes, and each sample's index among them."""
        if "label" not in self.table or self.table["label"].isna().any():
            raise ValueError("the study needs a 'label' for every sample")
        labels, classes = pd.factorize(self.table["label"], sort=True)
        if len(classes) < 2:
            raise ValueError(f"every label is {classes[0]!r}; training needs at least two classes")
        return tuple(classes.tolist()), labels.astype(np.int32)


def unpack(study: xr.DataArray) -> Samples:
    if not isinstance(study, xr.DataArray):
        raise TypeError(f"study is a {type(study).__name__}, but must come from rd.read_study")
    if "view" not in study.dims and "view" in study.coords:  # after study.sel(view="...")
        study = study.expand_dims("view")
    if set(study.dims) - {"channel"} != set(_DIMS) or not study.size:
        raise ValueError(
            f"the study has sizes {dict(study.sizes)}, but needs samples along {_DIMS}"
        )
    if "channel" not in study.dims:
        study = study.expand_dims("channel")
    images = np.asarray(study.transpose(*_DIMS, "channel").values, np.float32)
    finite = np.isfinite(images).all((1, 2, 3, 4))
    if not finite.all():
        raise ValueError(f"sample {finite.argmin()} has pixels that are not finite")
    along = {str(name): c.values for name, c in study.coords.items() if c.dims == ("sample",)}
    table = pd.DataFrame({"recording": np.arange(len(images))} | along)
    return Samples(images, tuple(map(str, study["view"].values)), table, not study_reach(study))
