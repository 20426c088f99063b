"""Axes are handled here, once: any labelled array becomes plain blocks for the kernels."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from copy import copy
from itertools import product
from math import prod
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from ..lazy import decoder, is_dask
from ..runtime import parallel_map

Part = TypeVar("Part")
Result = TypeVar("Result")
Series = tuple[int, ...]

BLOCK_BYTES = 2**21
_ANTENNAS = ("tx", "rx", "antenna")
_LAYOUTS = [
    {*slow, fast}
    for slow in (["time"], ["frame", "chirp"], ["chirp"], ["frame"])
    for fast in ("range", "fast_time")
]
_CORE = {"time", "frame", "chirp", "range", "fast_time", "velocity"}
# Fewer chirps than this cannot tell approaching from receding.
_SHORTEST_BURST = 3

# glibc returns freed memory to the system until it has seen one array this large come and go. Every
# block would then be faulted in afresh, which takes three times as long as transforming it.
np.empty(30 * 2**20, np.uint8)


class Blocks:
    """An array seen as separate series, each of (row, chirp, antenna, sample).

    A row is a burst, or one pulse if slow time is continuous. Bursts too short for a Doppler
    spectrum count as continuous at the frame rate, with their chirps among the antennas.
    """

    def __init__(self, array: xr.DataArray) -> None:
        _check(array)
        self.array = array
        self.sizes = sizes = dict(zip(array.dims, array.shape, strict=True))
        self.fast = "range" if "range" in sizes else "fast_time"
        self.slow = "time" if "time" in sizes else "frame"
        self.bursts = sizes.get("chirp", 0) >= _SHORTEST_BURST
        self.pulses = "chirp" if self.bursts else self.slow  # the axis that Doppler is taken along
        self.antennas = [dim for dim in _ANTENNAS if dim in sizes]
        self.kept = [dim for dim in sizes if dim not in _CORE and dim not in _ANTENNAS]
        self.kept_shape = tuple(sizes[dim] for dim in self.kept)
        self.order: list[Hashable] = [
            dim for dim in (self.slow, "chirp", *self.antennas, self.fast) if dim in sizes
        ]
        self.rows = sizes.get(self.slow, 1)
        self.chirps = sizes["chirp"] if self.bursts else 1
        self.channels = prod(sizes[dim] for dim in self.order[:-1] if dim != self.slow)
        self.channels //= self.chirps
        self.dtype = np.dtype(np.complex64 if array.dtype.kind == "c" else np.float32)
        row_bytes = self.chirps * self.channels * sizes[self.fast] * self.dtype.itemsize
        self.step = max(1, BLOCK_BYTES // row_bytes)
        self.first_rows = min(self.step, self.rows, 8)
        self.lazy = is_dask(array.variable)
        stored = [dim for dim in sizes if dim not in self.kept]
        self._axes = [stored.index(dim) for dim in self.order]
        # Lazy indexing through xarray holds the GIL for long enough to stall the other threads.
        self._decode = (
            decoder(array.variable) if stored == [*sizes] and stored[0] == self.slow else None
        )

    def read(self, series: Series, start: int, stop: int) -> np.ndarray:
        """Return rows ``start:stop`` of one series. It may be the caller's memory: do not write."""
        if self._decode:
            block = self._decode(start, stop)
        else:
            where = dict(zip(self.kept, series, strict=True)) | {self.slow: slice(start, stop)}
            block = self.array.variable[tuple(where.get(d, slice(None)) for d in self.sizes)].values
        block = np.ascontiguousarray(block.transpose(self._axes), self.dtype)
        return block.reshape(-1, self.chirps, self.channels, block.shape[-1])

    def chunked(self) -> Any:
        """Return a Dask array's samples as (..., row, chirp, antenna, sample), in whole rows."""
        data = self.array.variable.transpose(*self.kept, *self.order)
        data = data.chunk({d: 1 if d in self.kept else -1 for d in data.dims if d != self.slow})
        return data.data.reshape(*self.kept_shape, self.rows, self.chirps, self.channels, -1)

    def holding(self, chunks: Sequence[np.ndarray], first: int) -> "Blocks":
        """Return these blocks without the array, reading only chunks that start at a given row."""
        chunks = [chunk.reshape(chunk.shape[-4:]) for chunk in chunks]
        starts = np.cumsum([first, *map(len, chunks)]).tolist()

        def decode(start: int, stop: int) -> np.ndarray:
            pairs = zip(chunks, starts, strict=False)
            parts = [c[max(start - s, 0) : stop - s] for c, s in pairs if start - len(c) < s < stop]
            return parts[0] if len(parts) == 1 else np.concatenate(parts)

        held = copy(self)
        held.array, held._axes, held._decode = xr.DataArray(), [0, 1, 2, 3], decode
        return held

    def first_pulses(self) -> np.ndarray:
        """Return a few pulses as (pulse, sample), from which to judge what the samples are."""
        block = self.read((0,) * len(self.kept), 0, self.first_rows)
        return block.reshape(-1, block.shape[-1])[:64]

    def spans(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """Cut rows ``start:stop`` into cache-sized blocks."""
        return ((row, min(row + self.step, stop)) for row in range(start, stop, self.step))

    def map(self, work: Callable[[Series, Part], Result], parts: Sequence[Part]) -> list[Result]:
        """Run ``work`` on each part of each series, on all cores, and list results by series."""
        tasks = product(product(*map(range, self.kept_shape)), parts)
        return parallel_map(lambda task: work(*task), tasks)

    def check_finite(self, result: np.ndarray, series: Series, start: int, stop: int) -> None:
        """Trace a NaN or infinity in a result back to the samples that it came from."""
        if np.isfinite(result).all():
            return
        for first, last in self.spans(start, stop):
            finite = np.isfinite(self.read(series, first, last)).all(axis=(1, 2, 3))
            if not finite.all():
                where = dict(zip(self.kept, series, strict=True))
                where[self.slow] = first + int(finite.argmin())
                raise ValueError(
                    f"samples at index {where} are not finite; if those frames were lost, "
                    f"leave them out with raw.dropna({self.slow!r})"
                )
        raise ValueError(
            "the result is not finite: the samples are too large for float32, or those that the "
            "clutter is taken from are not finite"
        )


def undamaged(array: xr.DataArray) -> xr.DataArray:
    """Drop the frames that a reader marked, whose zeros would smear over all velocities."""
    if not isinstance(array, xr.DataArray) or "damaged" not in array.coords:
        return array
    damaged = array["damaged"].astype(bool)
    damaged = damaged.any([dim for dim in damaged.dims if dim not in ("frame", "time")])
    if damaged.all():
        raise ValueError(
            "every frame is marked as damaged; to use them anyway, pass raw.drop_vars('damaged')"
        )
    return array.drop_vars("damaged").isel(dict.fromkeys(damaged.dims, ~damaged.values))


def _check(array: xr.DataArray) -> None:
    if not isinstance(array, xr.DataArray):
        raise TypeError(
            f"expected labelled frames, not {type(array).__name__}; "
            "get them from rd.read(path) or rd.from_array(array, radar, dims=...)"
        )
    if _CORE.intersection(array.dims) not in _LAYOUTS:
        raise ValueError(
            f"dims is {array.dims}, but raw frames and range profiles have 'range' or 'fast_time', "
            "with either 'time' or 'frame' and 'chirp'"
        )
    if array.dtype.kind not in "iufc":
        raise ValueError(f"samples must be numbers, not {array.dtype}")
    if not array.size:
        raise ValueError(f"the array is empty: its sizes are {dict(array.sizes)}")
