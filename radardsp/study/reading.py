"""Read a study from a manifest or a folder."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ..files import FilePath
from . import checks
from .folders import list_folder
from .manifest import SPAN, column_name, one_spelling, read_manifest, with_seconds
from .pictures import read_picture
from .sources import choose_columns, file_columns, open_all


def read_study(
    source: FilePath,
    *,
    size: int = 80,
    by: str | None = "subject",
    views: Sequence[str] | None = None,
    pattern: str | None = None,
    progress: bool = True,
) -> xr.DataArray:
    """Read labelled images into one array of network input."""
    source = Path(source)
    table = list_folder(source, pattern) if pattern else read_manifest(source)
    folder = source if pattern else source.parent
    named = file_columns(table)
    for name in table.columns.difference(SPAN):
        column = table[name]
        table[name] = column.str.replace("\\", "/") if name in named else one_spelling(column)
    table = with_seconds(table)
    columns = choose_columns(named, views)
    files = table[columns]
    by = by and column_name(by)
    by = by if by in table else None
    contents, faults = open_all(files, folder, partial(read_picture, size=size), progress=progress)
    faults += checks.empty_cells(table, ["label", *columns, *([by] if by else [])])
    prints = files.map(lambda name: contents[name].fingerprint if name in contents else name)
    table["recording"] = checks.recording_names(files, prints)
    checks.report(
        source,
        faults + (checks.leaks(table, files, by) if by else []),
        checks.lone_classes(table, by) if by else [],
    )
    channels = max(picture.pixels.shape[-1] for picture in contents.values())
    images = np.empty((*files.shape, size, size, channels), np.float32)
    for index, name in np.ndenumerate(files.to_numpy()):
        images[index] = contents[name].pixels
    coords = {n: ("sample", c.to_numpy(float if n in SPAN else str)) for n, c in table.items()}
    study = xr.DataArray(
        images,
        {"view": ["image"] if columns == ["path"] else columns, **coords},
        ("sample", "view", "y", "x", "channel"),
    )
    return study if channels > 1 else study.squeeze("channel")
