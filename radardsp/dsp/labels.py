"""Read radar parameters from an array's coordinates, and put coordinates on a result."""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import xarray as xr

from ..axes import coordinate, require


class Axis(NamedTuple):
    """A coordinate with its index, which is slow to build and safe to share."""

    variable: xr.Variable
    lookup: xr.Index | None = None


def axis(name: str, values: np.ndarray) -> Axis:
    coordinates = xr.Coordinates({name: coordinate(name, values)})
    return Axis(coordinates.variables[name], coordinates.xindexes[name])


@lru_cache(maxsize=64)
def even_axis(name: str, step: float, first: int, stop: int) -> Axis:
    """Return the axis of whole multiples of ``step``, so that a zero is exactly zero."""
    return axis(name, step * np.arange(first, stop))


def setting(array: xr.DataArray, name: str) -> float:
    """Return a radar parameter, which must be the same throughout the array."""
    values = require(array, name)
    if values.ndim and values.min() != values.max():
        raise ValueError(
            f"{name} runs from {values.min():g} to {values.max():g} within the array; "
            "process the recordings of each radar separately"
        )
    return float(values.flat[0])


def labelled(
    values: np.ndarray,
    dims: Sequence[Hashable],
    source: xr.DataArray,
    axes: Mapping[str, Axis],
    attrs: Mapping[str, object],
) -> xr.DataArray:
    """Label a result with new ``axes`` and with those coordinates of ``source`` that still apply.

    This takes xarray's fast path, as its checks take longer than a small frame's whole transform.
    """
    unchanged = set(dims).difference(axes)
    coords = {
        name: variable.copy(deep=False)
        for name, variable in source.coords.variables.items()
        if name in unchanged
        or (unchanged.issuperset(variable.dims) and name not in dims and not _is_noise(name))
    }
    indexes = {name: index for name, index in source.xindexes.items() if name in coords}
    for name, (variable, index) in axes.items():
        coords[name] = variable.copy(deep=False)
        if index is not None:
            indexes[name] = index
    variable = xr.Variable(tuple(dims), values, dict(attrs), fastpath=True)
    return xr.DataArray(variable, coords, indexes=indexes, fastpath=True)


def _is_noise(name: Hashable) -> bool:
    """Every step changes the noise, and so has to describe it afresh."""
    return isinstance(name, str) and name.startswith("noise_")
