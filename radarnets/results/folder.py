"""The files that an evaluation leaves in its folder."""

import json
import re
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pandas as pd
import xarray as xr

from radardsp.files import FilePath, atomic, refuse_existing
from radardsp.storage import save
from radardsp.study.manifest import column_name

from .fusion import by_view
from .layout import column_in_result
from .metrics import scores
from .report import render

VERSION = 1
FILES = "predictions.csv", "scores.json", "report.html", "result.nc"
_ADDED = "predicted", "test_fold"


def check_free(folder: FilePath, names: Sequence[str] = FILES, *, overwrite: bool) -> None:
    """Fail now if the results could not be written later."""
    for name in names:
        refuse_existing(Path(folder, name), overwrite=overwrite)
    nearest = next(
        path for path in (Path(folder), *Path(folder).absolute().parents) if path.exists()
    )
    with TemporaryFile(dir=nearest):
        pass


def write_results(
    result: xr.Dataset,
    folder: FilePath,
    *,
    study: xr.DataArray | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write ``predictions.csv``, ``scores.json``, ``report.html`` and ``result.nc``.

    Return what is in ``scores.json``. Given the ``study``, the report shows an image of each class.
    """
    summary = {"format_version": VERSION, "protocol": _protocol(result), **scores(result)}
    with ExitStack() as together:
        predictions, summary_file, report, dataset = (
            together.enter_context(atomic(Path(folder, name), overwrite=overwrite))
            for name in FILES
        )
        write_table(_predictions(result), predictions)
        summary_file.write_text(json.dumps(summary, indent=1), encoding="utf-8")
        report.write_text(render(result, summary, study), encoding="utf-8")
        save(result, dataset)
    return summary


def _protocol(result: xr.Dataset) -> dict[str, Any]:
    known = {
        name: str(result.attrs[name])
        for name in ("model", "split", "by", "fusion")
        if name in result.attrs
    }
    return known | {
        "folds": result.sizes.get("fold"),
        "seed": int(result.attrs["seed"]) if "seed" in result.attrs else None,
        "recipe": json.loads(result.attrs.get("recipe", "{}")),
        "versions": {package: version(package) for package in ("radardsp", "jax", "flax", "numba")},
    }


def _predictions(result: xr.Dataset) -> pd.DataFrame:
    names = [
        name for name in result.coords if result[name].dims == ("sample",) and name != "sample"
    ]
    table = pd.DataFrame({name: result[name].values for name in names})
    # Columns that were renamed to keep clear of an axis get their headings back.
    for name in names:
        heading = str(name).removeprefix("manifest_")
        if (
            heading != name
            and column_in_result(column_name(heading)) == name
            and heading not in _ADDED
        ):
            table[heading] = table.pop(name)
    table = table.assign(**{name: result[name].values for name in _ADDED if name in result})
    if result.sizes["view"] > 1:
        table = table.assign(**{f"predicted_{view}": own for view, own in by_view(result).items()})
    return table


def write_table(table: pd.DataFrame, path: Path) -> None:
    table.map(_as_text).rename(columns=_as_text).to_csv(path, index=False)


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. An apostrophe keeps it text."""
    formula = isinstance(cell, str) and re.match(r"(?![+-][\d.]*$)[=+\-@\t\r]", cell)
    return f"'{cell}" if formula else cell
