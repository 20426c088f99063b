"""Find out what a file or folder is, and hand it to its reader."""

from pathlib import Path
from typing import Any

import xarray as xr

from ..files import FilePath
from . import matrix, netcdf
from .settings import checked, read_toml


def read(path: FilePath, *, config: FilePath | None = None, **settings: Any) -> xr.DataArray:
    """Read a recording as labelled raw frames."""
    path = Path(path)
    toml = Path(config) if config else path.with_name("radar.toml")
    settings = (read_toml(toml) if config or toml.is_file() else {}) | checked(settings)
    if path.suffix.lower() == ".nc":
        return netcdf.read(path, settings)
    if path.suffix.lower() == ".npy":
        return matrix.parse(path, settings).labelled(settings)
    raise ValueError(f"{path} is in no format that rd.read knows")
