"""Finished pieces of work on disk, each named after everything that decided it.

A changed input gives a new name, so old and new pieces cannot be mixed. Runs that share a folder
can only write the same content under a name.
"""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import xarray as xr

from .files import FilePath, atomic

VERSION = 1
_LIBRARIES = {
    "radardsp": ("numba", "numpy", "scipy"),
    "radarnets": ("flax", "jax", "jaxlib", "optax"),
}
_BLOCK_BYTES = 2**24


class Cache:
    """Pieces of one ``kind`` that share a ``context``. Without a folder, nothing is kept."""

    def __init__(self, folder: FilePath | None, kind: str, package: str, *context: Any) -> None:
        self._folder = None if folder is None else Path(folder, kind)
        self._context = self._folder and digest(VERSION, code_version(package), *context)

    def get(self, key: Any) -> dict[str, np.ndarray] | None:
        """Return the arrays, or ``None`` if they are missing or fail their checksums."""
        if self._folder is None:
            return None
        try:
            with self._path(key).open("rb") as file, np.lib.npyio.NpzFile(file) as piece:
                arrays = dict(piece)
        except (OSError, ValueError, EOFError, RuntimeError, BadZipFile):
            return None
        return arrays if arrays.pop("format_version", None) == VERSION else None

    def put(self, key: Any, arrays: Mapping[str, Any]) -> None:
        if self._folder is not None:
            with atomic(self._path(key), overwrite=True) as partial:
                np.savez(partial, **arrays, format_version=VERSION)

    def _path(self, key: Any) -> Path:
        return Path(self._folder or "", f"{digest(self._context, key)}.npz")


@cache
def code_version(package: str) -> str:
    """Digest the source, which changes between releases too, and the libraries' versions."""
    spec: Any = find_spec(package)
    sources = [path.read_bytes() for path in sorted(Path(spec.origin).parent.rglob("[!.]*.py"))]
    below = None if package == "radardsp" else code_version("radardsp")
    return digest(sources, below, [version(name) for name in _LIBRARIES[package]])


def digest(*values: Any) -> str:
    """Name arrays, dataclasses, containers and plain values by content, alike in any process.

    Examples
    --------
    >>> digest({"a": np.arange(3), "b": 1}) == digest({"b": 1, "a": np.arange(3)}) != digest(1)
    True
    """
    total = hashlib.sha256()
    for part in _parts(values):
        total.update(repr(part).encode() if isinstance(part, tuple) else part)
    return total.hexdigest()[:32]


def _parts(value: Any) -> Iterator[Any]:
    """Yield buffers, each after a tuple that says what it is."""
    if isinstance(value, np.generic):
        yield "value", value.item()
    elif isinstance(value, str | int | float):  # first, because they are most
        yield "value", value
    elif isinstance(value, xr.DataArray):
        coords = {name: coord.variable for name, coord in value.coords.items()}
        yield from _parts((value.variable, coords))
    elif isinstance(value, xr.Variable) and not value.ndim:
        yield from _parts((value.values, value.attrs))
    elif isinstance(value, xr.Variable):
        yield from _parts((value.dims, value.attrs))
        yield from _blocks(value)
    elif isinstance(value, np.ndarray):
        yield from _blocks(np.atleast_1d(value))
    elif isinstance(value, bytes):
        yield from (("bytes", len(value)), value)
    elif is_dataclass(value):
        yield from _parts({field.name: getattr(value, field.name) for field in fields(value)})
    elif isinstance(value, Mapping):
        yield from _parts(sorted(value.items(), key=lambda item: str(item[0])))
    elif isinstance(value, tuple | list):
        yield "items", len(value)
        for item in value:
            yield from _parts(item)
    else:
        yield "value", value


def _blocks(array: np.ndarray | xr.Variable) -> Iterator[Any]:
    """An array may be strided or on disk, and is never copied whole."""
    yield "array", array.shape
    step = max(1, _BLOCK_BYTES * len(array) // max(array.nbytes, 1))
    for first in range(0, len(array), step):
        block = np.ascontiguousarray(array[first : first + step])
        yield "block", block.dtype.str
        yield tuple(block.tolist()) if block.dtype.hasobject else block.ravel().view(np.uint8)
