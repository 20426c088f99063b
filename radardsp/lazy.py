"""Arrays that stay on disk and decode only the records that are asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike
from xarray.backends import BackendArray
from xarray.core import indexing

Decoder = Callable[[int, int], np.ndarray]


def lazy_variable(
    dims: Sequence[str], shape: Sequence[int], dtype: DTypeLike, decode: Decoder
) -> xr.Variable:
    """Return a variable whose rows ``start:stop`` come from ``decode(start, stop)`` on demand.

    ``decode`` returns a new array each time, and may be called from several threads at once.
    """
    records = _Records(tuple(shape), np.dtype(dtype), decode)
    on_demand: Any = indexing.LazilyIndexedArray(records)
    # As in xarray's own backends: assigning to the array loads it, and leaves the file alone.
    return xr.Variable(dims, indexing.CopyOnWriteArray(on_demand))


def decoder(variable: xr.Variable) -> Decoder | None:
    """Return the ``decode`` of a lazy variable that has been neither sliced nor transposed."""
    on_demand = getattr(variable._data, "array", None)
    if type(on_demand) is not indexing.LazilyIndexedArray:
        return None
    records, key = on_demand.array, on_demand.key.tuple
    if not isinstance(records, _Records) or records.shape != variable.shape:
        return None
    forwards = all(isinstance(part, slice) and (part.step or 1) == 1 for part in key)
    return records.decode if forwards else None


def is_dask(variable: xr.Variable) -> bool:
    """Tell without loading it, and faster than ``chunks``, which takes as long as a small FFT."""
    return hasattr(variable._data, "__dask_graph__")


@dataclass(eq=False)
class _Records(BackendArray):
    shape: tuple[int, ...]
    dtype: np.dtype
    decode: Decoder

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        """Index each axis on its own, as xarray does. Pointwise keys come down to that first."""
        if isinstance(key, indexing.VectorizedIndexer):
            support = indexing.IndexingSupport.OUTER
            return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)
        return self._read(key.tuple)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        rows, *within = (
            part if isinstance(part, np.ndarray) else range(size)[part]
            for part, size in zip(key, self.shape, strict=True)
        )
        whole = all(
            isinstance(part, range) and part == range(size)
            for part, size in zip(within, self.shape[1:], strict=True)
        )
        if whole and isinstance(rows, range) and rows.step == 1 and rows:
            return self.decode(rows.start, rows.stop)
        picked = self._gather(*(np.atleast_1d(part).astype(np.intp) for part in (rows, *within)))
        return picked.reshape([len(part) for part in (rows, *within) if not isinstance(part, int)])

    def _gather(self, rows: np.ndarray, *within: np.ndarray) -> np.ndarray:
        """Pick from a few records at a time, so that one antenna never costs the memory of all."""
        picked = np.empty((rows.size, *map(len, within)), self.dtype)
        step = max(1, 2**22 // (self.dtype.itemsize * prod(self.shape[1:])))
        jumps = np.flatnonzero(np.diff(rows) != 1) + 1
        starts = np.union1d(jumps, np.arange(0, rows.size, step)).tolist()
        for start, stop in zip(starts, [*starts[1:], rows.size], strict=False):
            block = self.decode(int(rows[start]), int(rows[stop - 1]) + 1)
            for axis, part in enumerate(within, 1):
                if not np.array_equal(part, range(block.shape[axis])):
                    block = block.take(part, axis)
            picked[start:stop] = block
        return picked
