"""Several networks or recipes on the same folds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import flax.linen as nn
import pandas as pd
import xarray as xr

from radardsp.files import FilePath, atomic

from ..models import LINE_UPS
from ..results.folder import FILES, check_free, write_results, write_table
from ..results.statistics import score_table, significance
from .costs import costs
from .evaluation import cross_validate
from .inputs import choose_recipe, programs_for, unpack
from .recipes import Recipe

TABLES = "comparison.csv", "anova.csv", "pairs.csv"


@dataclass(frozen=True)
class Comparison:
    """Each candidate's result, a ``table`` of scores and costs, and the tests of `significance`."""

    results: dict[str, xr.Dataset]
    table: pd.DataFrame
    anova: pd.DataFrame
    pairs: pd.DataFrame


def compare(
    study: xr.DataArray,
    models: str | Sequence[str] | Mapping[str, str | nn.Module] = "mdscnet",
    recipes: str | Sequence[str] | Mapping[str, str | Recipe] = "default",
    *,
    out: FilePath | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Comparison:
    """Cross-validate every model with every recipe. ``options`` go to `cross_validate`.

    Give names, or a mapping from names of your own to modules or recipes. ``"ablation"``,
    ``"mdscnet_paper"`` and ``"sercnet_paper"`` each stand for the networks of a paper's table.
    With ``out``, each candidate's results go to a folder of its own as soon as it is finished.

    Examples
    --------
    >>> import radardsp as rd
    >>> study = rd.simulate.study(subjects=3, takes=1, size=16, progress=False).isel(view=[0])
    >>> compare(study, "mdscnet", epochs=1, progress=False).table[["candidate", "decision"]].values
    array([['mdscnet', 'range_time']], dtype=object)
    """
    models, recipes = _by_name(models, LINE_UPS), _by_name(recipes, {})
    candidates = {
        f"{model} {recipe}" if len(recipes) > 1 else model: (models[model], recipes[recipe])
        for model, recipe in product(models, recipes)
    }
    folders = {name: re.sub(r"\W+", "_", name.lower()) for name in candidates}
    if not candidates or len(set(folders.values())) < len(folders):
        raise ValueError(f"the candidates are {list(candidates)}, but must be named apart")
    if out is not None:
        files = [*TABLES, *(f"{folder}/{name}" for folder in folders.values() for name in FILES)]
        check_free(out, files, overwrite=overwrite)

    # Measured first, so that a candidate that cannot run is found before hours of training.
    samples = unpack(study)
    classes, image = len(samples.encode_labels()[0]), samples.images.shape[2:]
    measured = {
        name: costs(programs_for(model, classes, choose_recipe(recipe, None)), image)
        for name, (model, recipe) in candidates.items()
    }
    results = {}
    for name, (model, recipe) in candidates.items():
        results[name] = cross_validate(study, model, recipe=recipe, **options)
        if out is not None:
            write_results(results[name], Path(out, folders[name]), study=study, overwrite=overwrite)
    table = score_table(results).join(pd.DataFrame.from_dict(measured, "index"), on="candidate")
    tables = table, *significance(results)
    if out is not None:
        for name, content in zip(TABLES, tables, strict=True):
            with atomic(Path(out, name), overwrite=overwrite) as partial:
                write_table(content, partial)
    return Comparison(results, *tables)


def _by_name(
    given: str | Sequence[str] | Mapping[str, Any], sets: Mapping[str, list[str]]
) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return dict(given)
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise TypeError("give names, or a mapping such as {'mine': module}")
    return {member: member for name in names for member in sets.get(name, [name])}
