"""The files that an evaluation leaves in its folder."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import xarray as xr

from radardsp.files import FilePath, refuse_existing, together
from radardsp.storage import save

from .metrics import scores, without_failed
from .report import render
from .tables import predictions_table, write_table

VERSION = 1
FILES = "predictions.csv", "scores.json", "report.html", "result.nc"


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
    with together(folder, FILES, overwrite=overwrite) as paths:
        predictions, summary_file, report, dataset = paths
        write_table(predictions_table(result), predictions)
        summary_file.write_text(json.dumps(summary, indent=1), encoding="utf-8")
        report.write_text(render(without_failed(result), summary, study), encoding="utf-8")
        save(result, dataset)
    return summary


def _reading(result: xr.Dataset) -> dict[str, Any]:
    """The arguments of ``read_study``, without the samples of an empty room."""
    record = json.loads(result.attrs.get("study_settings", "{}"))
    if isinstance(record.get("clutter"), dict):
        record["clutter"] = "an empty room"
    record.pop("version", None)
    # Elsewhere None is the default, but it turns the clutter filter off.
    return {name: value for name, value in record.items() if value is not None or name == "clutter"}


def _protocol(result: xr.Dataset) -> dict[str, Any]:
    known = {
        name: str(result.attrs[name])
        for name in ("model", "split", "by", "fusion")
        if name in result.attrs
    }
    return known | {
        "folds": result.sizes.get("fold"),
        "seed": int(result.attrs["seed"]) if "seed" in result.attrs else None,
        "study": _reading(result),
        "recipe": json.loads(result.attrs.get("recipe", "{}")),
        "versions": {package: version(package) for package in ("radardsp", "jax", "flax", "numba")},
    }
