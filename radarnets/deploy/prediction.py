"""Classify a study, or the files that a model can make into one. No JAX is imported."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from radardsp.files import FilePath, absolute
from radardsp.readers.settings import nearest_toml
from radardsp.study.folders import list_folder
from radardsp.study.manifest import column_name, folded, read_manifest
from radardsp.study.pictures import is_picture
from radardsp.study.reach import study_reach
from radardsp.study.reading import from_table, tidied
from radardsp.study.settings import study_settings

from ..results.fusion import fuse
from ..results.layout import labelled_result
from ..samples import unpack
from .loading import load_model
from .model import Model

_TEXT, _SPREADSHEETS = (".csv", ".tsv", ".txt"), (".xlsx", ".xls", ".ods")


def predict(
    model: Model | FilePath,
    data: xr.DataArray | FilePath,
    *,
    pattern: str | None = None,
    progress: bool = True,
) -> xr.Dataset:
    """Classify a study, a manifest, a recording, an image, or a folder with its ``pattern``.

    A manifest needs no ``label`` or ``subject``. A recording longer than the model's grid is cut
    into windows, each with its ``start`` and ``end``. The result has ``probability``, ``fused`` and
    ``predicted``, like that of `cross_validate`. See `fit` for an example.
    """
    model = model if isinstance(model, Model) else load_model(model)
    study = study_for(model, data, pattern, progress=progress)
    probability = model.by_view(images_of(model, study))
    accuracy, weight = np.repeat(model.trust[:, None], len(probability), 1)
    result = labelled_result(study, model.views, model.classes, probability, accuracy, weight)
    return fuse(result, rule=model.fusion)


def study_for(
    model: Model, data: xr.DataArray | FilePath, pattern: str | None, *, progress: bool
) -> xr.DataArray:
    """Read files as the model's own were read. A study passes through."""
    if not isinstance(data, str | PathLike):
        return data
    path, settings, keys = Path(data), model.reading, ["path", *model.views]
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    if pattern:
        table, folder = list_folder(path, pattern, labelled=False), path
    elif _is_manifest(path, keys):
        table, folder = read_manifest(path, keys), path.parent
    else:
        if is_picture(path.name) and not settings.grid and len(model.views) > 1:
            raise ValueError(f"the model needs a manifest with an image for each of {model.views}")
        path = absolute(path)
        folder = (nearest_toml(path.parent) or path).parent
        table = pd.DataFrame({"path": [path.relative_to(folder).as_posix()]}, [1])
    _check_kind(table.filter(keys), of_images=not settings.grid)
    return from_table(tidied(table), folder, settings, source=data, progress=progress)


def images_of(model: Model, study: xr.DataArray) -> np.ndarray:
    """The model's views of a study, once it is sure that their pixels mean the same to both."""
    samples = unpack(study)
    if missing := [view for view in model.views if view not in samples.views]:
        raise ValueError(
            f"the classifier needs the view {missing[0]!r}; the study has {samples.views}"
        )
    if model.settings and "study_settings" in study.attrs:  # a bare array states no axes
        _check_settings(model.study_settings, study_settings(study))
        for name, reach in study_reach(study).items():
            model.check_reach(name, reach)
        _check_lengths(model, samples.table)
    order = [samples.views.index(view) for view in model.views]
    return samples.images if samples.views == model.views else samples.images[:, order]


def accuracy(result: xr.Dataset) -> tuple[float, int]:
    """The share right among the samples labelled with one of the classes, and their number."""
    if "label" not in result.coords:
        return np.nan, 0
    labels, predicted, classes = (
        np.array([folded(str(name)) for name in result[column].values])
        for column in ("label", "predicted", "class")
    )
    known = int(np.isin(labels, classes).sum())
    return float((labels == predicted).sum() / known) if known else np.nan, known


def _is_manifest(path: Path, keys: list[str]) -> bool:
    """Some radars write CSV too, but theirs have no heading that names files or labels."""
    if path.suffix.lower() not in _TEXT or not path.is_file():
        return path.suffix.lower() in _SPREADSHEETS  # to be told how to save it
    with path.open("rb") as file:
        head = file.read(2**14).replace(b"\0", b"").decode("utf-8-sig", errors="ignore")
    return not {*keys, "label"}.isdisjoint(map(column_name, re.split(r"""[,;\t|\r\n"']""", head)))


def _check_kind(files: pd.DataFrame, *, of_images: bool) -> None:
    named = [name for name in files.to_numpy().ravel() if name]
    if wrong := [name for name in named if is_picture(name) != of_images]:
        raise ValueError(
            f"the model was trained on ready-made images, but {wrong[0]} is not an image"
            if of_images
            else f"the model was trained on recordings, but {wrong[0]} is an image"
        )


def _check_settings(trained: dict[str, Any], given: dict[str, Any]) -> None:
    for name in sorted({*trained, *given} - {"views", "window", "hop"}):
        # Each room may have its own empty recording.
        ours, theirs = (
            "an empty room" if isinstance(value, xr.DataArray) else value
            for value in (trained.get(name), given.get(name))
        )
        if ours != theirs:
            raise ValueError(
                f"the study's {name} is {theirs}, but the classifier was trained with {ours}; "
                "give rn.predict the files, or use rd.read_study(..., **model.study_settings)"
            )


def _check_lengths(model: Model, table: pd.DataFrame) -> None:
    """An image that is mostly dark for want of frames would still be given some class."""
    if model.shortest and {"start", "end"} <= set(table):
        lengths = table["end"] - table["start"]
        if lengths.min() < model.shortest / 2:
            raise ValueError(
                f"a sample of {table['recording'][lengths.idxmin()]} cannot fill the model's grid: "
                f"its duration is {lengths.min():.3g} s, under half the {model.shortest:.3g} s of "
                "the shortest sample trained on"
            )
