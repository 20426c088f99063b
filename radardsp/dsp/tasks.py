"""Run one piece of work on every part of some profiles: now on all cores, or later under Dask."""

from collections.abc import Callable, Sequence
from itertools import groupby
from operator import getitem
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

from .blocks import Blocks, Series

if TYPE_CHECKING:
    from .profiles import Profiles

Work = Callable[..., None]


class Output(NamedTuple):
    """An array of which part ``i`` writes the rows ``edges[i]:edges[i + 1]``, each of ``shape``."""

    edges: Sequence[int]
    shape: tuple[int, ...]
    dtype: DTypeLike = np.float32


def edges(spans: Sequence[tuple[int, int]]) -> list[int]:
    return [spans[0][0], *(stop for _, stop in spans)]


def run(
    profiles: "Profiles", work: Work, spans: Sequence[tuple[int, int]], outputs: Sequence[Output]
) -> list[Any]:
    """Call ``work(profiles, series, i, *rows)`` to fill part ``i``'s rows of each output.

    It may read rows ``spans[i]`` of the profiles that it is handed. It may be sent to another
    process, so it must not hold the array. The results have the kept dimensions first.
    """
    if profiles.blocks.lazy:
        return _deferred(profiles, work, spans, outputs)
    kept = profiles.blocks.kept_shape
    results = [np.empty((*kept, out.edges[-1], *out.shape), out.dtype) for out in outputs]

    def fill(series: Series, i: int) -> None:
        pairs = zip(results, outputs, strict=True)
        work(profiles, series, i, *(a[series][o.edges[i] : o.edges[i + 1]] for a, o in pairs))

    profiles.blocks.map(fill, range(len(spans)))
    return results


def each_series(
    blocks: Blocks,
    function: Callable[[xr.DataArray], Any],
    shape: tuple[int, ...],
    dtype: DTypeLike,
) -> Any:
    """Return a Dask array of ``function(series)``, for steps that cannot be cut along slow time."""
    import dask.array as da
    from dask import delayed

    def result(series: Series) -> Any:
        one = blocks.array.isel(dict(zip(blocks.kept, series, strict=True)))
        return da.from_delayed(delayed(np.asarray)(delayed(function)(one), dtype), shape, dtype)

    results = [result(series) for series in np.ndindex(blocks.kept_shape)]
    return da.stack(results).reshape((*blocks.kept_shape, *shape))


def _deferred(
    profiles: "Profiles", work: Work, spans: Sequence[tuple[int, int]], outputs: Sequence[Output]
) -> list[Any]:
    """Make a task of the parts that start in one chunk. They are the same parts as without Dask."""
    import dask.array as da
    from dask import delayed

    blocks = profiles.blocks
    kept = blocks.kept_shape
    data = blocks.chunked()
    chunks, bounds = data.to_delayed(), np.cumsum([0, *data.chunks[len(kept)]])
    head = data[(0,) * len(kept)][: blocks.first_rows]
    # One node holds what all tasks share, so that it is sent to each worker once.
    job = delayed(_Job(profiles.detached(), work, outputs), traverse=False)
    job = delayed(_Job.prepared)(job, head, profiles.background)
    needs = [profiles.inputs(*span) for span in spans]
    groups = groupby(range(len(spans)), lambda i: bounds.searchsorted(spans[i][0], "right"))
    pieces: list[list[list[Any]]] = [[[] for _ in np.ndindex(kept)] for _ in outputs]
    for _, group in groups:
        first, last = (parts := list(group))[0], parts[-1]
        start, stop = needs[first][0], needs[last][1]
        low, high = bounds.searchsorted(start, "right") - 1, bounds.searchsorted(stop)
        for index, series in enumerate(np.ndindex(kept)):
            held = list(chunks[series][low:high].flat)
            task = delayed(_Job.do)(job, series, first, last + 1, int(bounds[low]), *held)
            for number, out in enumerate(outputs):
                shape = int(out.edges[last + 1] - out.edges[first]), *out.shape
                piece = da.from_delayed(delayed(getitem)(task, number), shape, out.dtype)
                pieces[number][index].append(piece)
    stacks = (da.stack([da.concatenate(series) for series in output]) for output in pieces)
    return [stack.reshape(*kept, *stack.shape[1:]) for stack in stacks]


class _Job:
    def __init__(self, profiles: "Profiles", work: Work, outputs: Sequence[Output]) -> None:
        self.profiles, self.work, self.outputs = profiles, work, outputs

    def prepared(self, head: np.ndarray, background: np.ndarray | None) -> "_Job":
        """Add what had to wait for samples."""
        profiles = self.profiles.holding([head], 0)
        profiles.ranging.check(profiles.blocks)
        profiles = self.profiles.detached()
        profiles.background = background
        return _Job(profiles, self.work, self.outputs)

    def do(
        self, series: Series, first: int, stop: int, start_row: int, *chunks: np.ndarray
    ) -> list[np.ndarray]:
        profiles = self.profiles.holding(chunks, start_row)
        results, rows = [], []
        for out in self.outputs:
            cuts = np.subtract(out.edges[first : stop + 1], out.edges[first])
            results.append(np.empty((cuts[-1], *out.shape), out.dtype))
            rows.append(np.split(results[-1], cuts[1:-1]))
        for i, own in enumerate(zip(*rows, strict=True), first):
            self.work(profiles, series, i, *own)
        return results
