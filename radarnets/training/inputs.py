"""Check what the user passed, and choose the programs that train it."""

import copyreg
from dataclasses import replace
from functools import lru_cache
from numbers import Integral

import flax.linen as nn

from ..models import build
from .programs import Programs
from .recipes import RECIPES, Recipe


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
# Compiled code cannot travel, so a Dask worker makes its own.
copyreg.pickle(Programs, lambda own: (programs_for, (own.module, own.classes, own.recipe)))
