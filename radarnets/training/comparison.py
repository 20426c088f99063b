"""Several networks or recipes on the same folds."""

import inspect
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import flax.linen as nn
import pandas as pd
import xarray as xr

from radardsp.cache import code_version, digest
from radardsp.files import FilePath, exclusive, together
from radardsp.storage import load

from ..models import LINE_UPS
from ..results.folder import FILES, check_free, write_results
from ..results.metrics import failed_folds
from ..results.statistics import score_table, significance
from ..results.tables import write_table
from ..samples import unpack
from .costs import costs
from .engine import DivergedError
from .evaluation import cross_validate
from .identity import identity
from .inputs import choose_recipe, programs_for
from .recipes import Recipe

TABLES = "comparison.csv", "anova.csv", "pairs.csv"
_STAMP = "comparison_stamp"
_WITHOUT_EFFECT = {"folds_at_once", "cache", "scheduler", "progress"}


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
    With ``out``, each candidate's results go to a folder of its own as soon as it is finished,
    and the same call resumes after an interruption. A candidate whose folds all fail has no result,
    and no scores in the table.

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
    if not candidates or len(set(folders.values()) - {"cache"}) < len(folders):
        raise ValueError(
            f"the candidates are {list(candidates)}, but must be named apart, and not 'cache'"
        )
    if out is not None:
        options = {"cache": Path(out, "cache"), **options}
        check_free(out, TABLES, overwrite=overwrite)

    # Measured first, so that a candidate that cannot run is found before hours of training.
    samples = unpack(study)
    classes, image = len(samples.encode_labels()[0]), samples.images.shape[2:]
    chosen = {name: choose_recipe(recipe, None) for name, (_, recipe) in candidates.items()}
    programs = {name: programs_for(candidates[name][0], classes, chosen[name]) for name in chosen}
    measured = pd.DataFrame.from_dict(
        {name: costs(programs[name], image) for name in chosen}, "index"
    )

    def evaluate(name: str) -> xr.Dataset | None:
        try:
            return cross_validate(study, candidates[name][0], recipe=chosen[name], **options)
        except DivergedError as error:
            warnings.warn(f"{name} is not scored: {error}", stacklevel=2)
            return None

    if out is None:
        return _conclude({name: evaluate(name) for name in candidates}, measured)
    with exclusive(out):
        shared = digest(code_version("radarnets"), study, _deciding(options))
        stamps = {
            name: digest(shared, identity(model, programs[name], chosen[name], image))
            for name, (model, _) in candidates.items()
        }
        results = {
            name: None if overwrite else _finished(Path(out, folders[name]), stamps[name])
            for name in candidates
        }
        for name in [name for name, result in results.items() if result is None]:
            results[name] = result = evaluate(name)
            folder = Path(out, folders[name])
            if result:
                stamped = result.assign_attrs({_STAMP: stamps[name]})
                write_results(stamped, folder, study=study, overwrite=overwrite)
            if overwrite:  # nothing old may stand beside the new results
                stale = [] if result else [folder / file for file in FILES]
                for old in (*stale, *(Path(out, table) for table in TABLES)):
                    old.unlink(missing_ok=True)
        comparison = _conclude(results, measured)
        with together(out, TABLES, overwrite=overwrite) as paths:
            tables = comparison.table, comparison.anova, comparison.pairs
            for table, path in zip(tables, paths, strict=True):
                write_table(table, path)
    return comparison


def _conclude(outcomes: Mapping[str, xr.Dataset | None], measured: pd.DataFrame) -> Comparison:
    results = {name: result for name, result in outcomes.items() if result}
    if not results:
        raise DivergedError("every fold of every candidate failed; try a lower learning_rate")
    every = next(iter(results.values())).sizes["fold"]
    failed = [len(failed_folds(result)) if result else every for result in outcomes.values()]
    listed = pd.DataFrame({"candidate": list(outcomes), "failed_folds": failed})
    table = listed[["candidate"]].merge(score_table(results), "left").merge(listed)
    return Comparison(results, table.join(measured, on="candidate"), *significance(results))


def _deciding(options: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `cross_validate` that change a result, defaults included."""
    arguments = inspect.signature(cross_validate).bind_partial(**options)
    arguments.apply_defaults()
    return {
        name: value for name, value in arguments.arguments.items() if name not in _WITHOUT_EFFECT
    }


def _finished(folder: Path, stamp: str) -> xr.Dataset | None:
    """Return what an interrupted run of this comparison wrote, and refuse any other result."""
    with exclusive(folder):
        if not (folder / "result.nc").exists():
            check_free(folder, overwrite=False)
            return None
        result = load(folder / "result.nc")
    if result.attrs.pop(_STAMP, None) != stamp:
        raise FileExistsError(
            f"{folder} holds results of other data, settings or code; "
            "choose another folder, or pass overwrite=True (--overwrite)"
        )
    return result


def _by_name(
    given: str | Sequence[str] | Mapping[str, Any], sets: Mapping[str, list[str]]
) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return dict(given)
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise TypeError("give names, or a mapping such as {'mine': module}")
    return {member: member for name in names for member in sets.get(name, [name])}
