"""Check what the user passed, and unpack it for the engine."""

from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Integral
from typing import Any

import flax.linen as nn
import numpy as np
import pandas as pd
import xarray as xr

from ..models import build
from .programs import Programs
from .recipes import RECIPES, Recipe

_DIMS = "sample", "view", "y", "x"


@dataclass(frozen=True)
class Samples:
    images: np.ndarray  # sample, view, y, x, channel
    views: tuple[str, ...]
    table: pd.DataFrame  # the study's coordinates along sample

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
    return Samples(images, tuple(map(str, study["view"].values)), table)


def choose_recipe(recipe: str | Recipe, epochs: int | None) -> Recipe:
    if not isinstance(recipe, Recipe) and str(recipe).lower() not in RECIPES:
        raise ValueError(f"recipe is {recipe!r}, but must be one of {', '.join(RECIPES)}")
    chosen = recipe if isinstance(recipe, Recipe) else RECIPES[recipe.lower()]
    return chosen if epochs is None else replace(chosen, epochs=epochs, min_steps=0)


def check_seed(seed: int) -> None:
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise ValueError(f"seed is {seed!r}, but must be a whole number from 0 to {2**32 - 1}")


def programs_for(model: str | nn.Module, classes: int, recipe: Recipe) -> Programs:
    """The programs of a module or a named network, kept so that a second run need not compile."""
    module = model if isinstance(model, nn.Module) else build(model, classes)
    lengthless = replace(recipe, epochs=1, min_steps=0)
    try:
        return _kept_programs(module, lengthless, classes)
    except TypeError:  # a module that holds a list cannot be a key
        return Programs(module, lengthless, classes)


_kept_programs = lru_cache(8)(Programs)
