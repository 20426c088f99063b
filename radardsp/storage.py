"""Save labelled arrays as netCDF, and load them back unchanged."""

import json
import mmap
import struct
from collections.abc import Callable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, BinaryIO, Literal
from urllib.parse import quote, unquote

import h5py
import numpy as np
import xarray as xr

from .files import FilePath, atomic

VERSION = 1
_UNNAMED = "__xarray_dataarray_variable__"  # xarray's own name, so that open_dataarray works too

Saved = xr.DataArray | xr.Dataset | Mapping[str, xr.DataArray]


def save(data: Saved, path: FilePath, *, overwrite: bool = False) -> None:
    """Write frames, a map, a study, a Dataset or the dict from ``rd.maps`` to a netCDF file.

    The file appears whole or not at all, and an existing one is kept unless ``overwrite`` is set.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> echo = xr.DataArray([1 + 2j, 3j], {"range": [0.5, 1.0]}, dims="range")
    >>> with TemporaryDirectory() as folder:
    ...     save(echo, Path(folder, "echo.nc"))
    ...     load(Path(folder, "echo.nc")).identical(echo)
    True
    """
    if isinstance(data, xr.DataArray | xr.Dataset):
        groups = {"/": _stamped(data)}
    elif isinstance(data, Mapping) and all(isinstance(a, xr.DataArray) for a in data.values()):
        # Each array is a group of its own, because maps give one name to different axes.
        groups = {"/": _stamped(xr.Dataset(), "dict")}
        for name, array in data.items():
            groups[quote(str(name), safe="")] = _stamped(array)
    else:
        raise TypeError(
            f"data is a {type(data).__name__}, but must be a DataArray, a Dataset "
            "or a dict of DataArrays; the path comes second"
        )
    with atomic(path, overwrite=overwrite) as partial:
        for name, group in groups.items():
            checksums = {
                key: {"fletcher32": True}
                for key, variable in group.variables.items()
                if variable.ndim and variable.size and variable.dtype.kind in "iufc"
            }
            mode: Literal["w", "a"] = "w" if name == "/" else "a"
            group.to_netcdf(partial, mode, group=name, engine="h5netcdf", encoding=checksums)


def load(path: FilePath) -> Any:
    """Return what ``rd.save`` wrote, in memory, with its values, dtype, coordinates and attrs.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     save({"range_time": xr.DataArray([[1.0]])}, Path(folder, "maps.nc"))
    ...     list(load(Path(folder, "maps.nc")))
    ['range_time']
    """
    with Path(path).open("rb") as file:
        try:
            _check_heaps(file)
            # h5netcdf prints a stray traceback if it is the first to find the root damaged.
            with h5py.File(file) as hdf5:
                list(hdf5.attrs)
            opened = xr.open_groups(file, engine="h5netcdf", decode_timedelta=False)
            groups = {name: group.load().drop_encoding() for name, group in opened.items()}
            for group in opened.values():
                group.close()
        except Exception as error:  # HDF5 reports damage in many kinds of exception
            raise ValueError(f"{path} is not a netCDF-4 file, or is damaged: {error}") from error
    root = groups.pop("/")
    version = root.attrs.get("radardsp_version")
    if version is not None and version != VERSION:
        raise ValueError(
            f"{path} has format version {version}, but this radardsp reads version {VERSION}; "
            "upgrade radardsp"
        )
    if root.attrs.get("radardsp_object") == "dict":
        return {unquote(name[1:]): _unstamped(group) for name, group in groups.items()}
    return _unstamped(root)


def _check_heaps(file: BinaryIO) -> None:
    """Text lies in heaps that have no checksum, and HDF5 loops for ever on a damaged one."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = -1
        while (start := data.find(b"GCOL\1", start + 1)) >= 0:
            reserved, size = struct.unpack_from("<3sQ", data, start + 5)
            if any(reserved) and not 4096 <= size <= len(data) - start:
                continue  # samples that happen to spell the signature
            at, end = start + 16, start + size
            while at + 16 <= end:
                index, length = struct.unpack_from("<H6xQ", data, at)
                step = 16 + length + -length % 8 if index else length
                if not 16 <= step <= end - at:
                    raise ValueError(f"the heap at byte {start} does not add up")
                at += step


def _stamped(data: xr.DataArray | xr.Dataset, kind: str = "Dataset") -> xr.Dataset:
    # netCDF has no attribute for True, None, a dict or a list of one, so those go as JSON.
    native = {key: value for key, value in data.attrs.items() if _is_native(value)}
    others = {key: value for key, value in data.attrs.items() if key not in native}
    try:
        stamp = {"radardsp_attrs": json.dumps(others, default=np.generic.item)}
    except TypeError as error:
        raise ValueError(f"the attrs {list(others)} must be text, numbers or lists") from error
    # An encoding left by another file could pack or round the values.
    data = data.drop_encoding()
    data.attrs = native
    if isinstance(data, xr.DataArray):
        stamp |= {} if data.name is None else {"radardsp_name": str(data.name)}
        usable = isinstance(data.name, str) and data.name not in {*data.coords, *data.dims}
        data, kind = data.to_dataset(name=data.name if usable else _UNNAMED), "DataArray"
    # A manifest's column may have a space or a slash in its name; a netCDF coordinate may not.
    data = _renamed(data, lambda name: quote(name, safe=""))
    return data.assign_attrs(stamp, radardsp_version=VERSION, radardsp_object=kind)


def _unstamped(group: xr.Dataset) -> xr.DataArray | xr.Dataset:
    if group.attrs.pop("radardsp_version", None) is None:
        return group
    others = json.loads(group.attrs.pop("radardsp_attrs"))
    group = _renamed(group, unquote)
    if group.attrs.pop("radardsp_object") != "DataArray":
        return group.assign_attrs(others)
    (array,) = group.data_vars.values()
    array.name = group.attrs.get("radardsp_name")
    return array.assign_attrs(others)


def _is_native(value: object) -> bool:
    return isinstance(value, str | Real | np.ndarray) and not isinstance(value, bool)


def _renamed(data: xr.Dataset, rename: Callable[[str], str]) -> xr.Dataset:
    names = {name: rename(str(name)) for name in {*data.variables, *data.dims}}
    return data.rename({old: new for old, new in names.items() if old != new})
