"""Predictions as a CSV file that a spreadsheet opens safely."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from radardsp.files import FilePath, atomic
from radardsp.study.manifest import column_name

from .fusion import by_view
from .layout import column_in_result

_ADDED = "predicted", "test_fold", "fold_failed"


def write_predictions(result: xr.Dataset, path: FilePath, *, overwrite: bool = False) -> None:
    """Write a row for each sample: the manifest's columns, ``predicted``, and each class's share.

    Examples
    --------
    >>> result = xr.Dataset(
    ...     {"fused": (("sample", "class"), [[0.75, 0.25]]), "predicted": ("sample", ["fall"])},
    ...     {"class": ["fall", "sit"], "view": ["range_time"]},
    ... )
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     write_predictions(result, f"{folder}/predictions.csv")
    ...     Path(folder, "predictions.csv").read_text().split()
    ['predicted,probability_fall,probability_sit', 'fall,0.75,0.25']
    """
    fused = result["fused"].transpose("class", "sample").astype(float).round(6)
    shares = {f"probability_{own['class'].item()}": own.values for own in fused}
    with atomic(path, overwrite=overwrite) as partial:
        write_table(predictions_table(result).assign(**shares), partial)


def predictions_table(result: xr.Dataset) -> pd.DataFrame:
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
