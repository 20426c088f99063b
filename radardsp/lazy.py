"""Arrays that stay on disk and decode only the records that are asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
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


@dataclass(eq=False)
class _Records(BackendArray):
    shape: tuple[int, ...]
    dtype: np.dtype
    decode: Decoder

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER_1VECTOR
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        first, within = key[0], key[1:]
        rows = first if isinstance(first, np.ndarray) else range(self.shape[0])[first]
        if isinstance(rows, int):
            return np.asarray(self.decode(rows, rows + 1)[0][within])
        whole = all(
            isinstance(part, slice) and part.indices(size) == (0, size, 1)
            for part, size in zip(within, self.shape[1:], strict=True)
        )
        if whole and isinstance(rows, range) and rows.step == 1 and rows:
            return self.decode(rows.start, rows.stop)
        return self._gather(np.asarray(rows), within)

    def _gather(self, rows: np.ndarray, within: tuple[Any, ...]) -> np.ndarray:
        """Pick from a few records at a time, so that one antenna never costs the memory of all."""
        record = np.broadcast_to(np.zeros((), self.dtype), self.shape[1:])
        picked = np.empty((rows.size, *record[within].shape), self.dtype)
        step = max(1, 2**22 // record.nbytes)
        jumps = np.flatnonzero(np.diff(rows) != 1) + 1
        starts = np.union1d(jumps, np.arange(0, rows.size, step)).tolist()
        for start, stop in zip(starts, [*starts[1:], rows.size], strict=False):
            # With the records last, numpy orders the axes as it does for one record.
            block = np.moveaxis(self.decode(int(rows[start]), int(rows[stop - 1]) + 1), 0, -1)
            picked[start:stop] = np.moveaxis(block[within], -1, 0)
        return picked
