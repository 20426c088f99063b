"""Detections as a table of points."""

from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import xarray as xr

from ..antennas import Antennas
from ..axes import UNITS, require, smallest_step
from ..dsp.blocks import Blocks, Series, undamaged
from ..dsp.profiles import Clutter, Profiles
from ..dsp.ranging import Gate, hann
from ..dsp.tasks import Output, run
from ..dsp.views import range_doppler
from . import covariance
from .angles import Passes
from .cfar import Method, cfar
from .detector import Counts, Detector
from .steering import Beams, VirtualArray, strongest, turned, vertex, virtual_array

_UNITS = UNITS | {"elevation": "degree", "snr": "dB"}
_SLAB_BLOCKS = 128  # cache-sized blocks whose map is held at once

Table = dict[Any, np.ndarray]


def detections(
    raw: xr.DataArray,
    *,
    antennas: Antennas | str | None = None,
    clutter: Clutter = None,
    gate: Gate = None,
    pfa: float = 1e-4,
    method: Method = "ca",
    train: Counts | None = None,
    guard: Counts = 2,
    quantile: float = 0.75,
    peaks: bool = True,
) -> xr.Dataset:
    """Return what `cfar` finds in the range-Doppler map, as a table along ``point``.

    It has ``range``, ``velocity``, ``snr`` in dB and, for bursts, each point's ``frame``. Within
    a frame the strongest comes first. ``.to_dataframe()`` gives a pandas table.

    Parameters
    ----------
    antennas
        As in `range_angle`. They add each point's ``angle``, and ``elevation`` if they stand at
        several heights. With transmitters that take turns, they also tell a speed that has aliased.
    clutter, gate
        As in `maps`, but nothing is removed unless asked.
    pfa, method, train, guard, quantile
        As in `cfar`.
    peaks
        Keep only the cells that are stronger than all their neighbours, and place each between
        the bins: one point for each target. Otherwise every detected cell is a point.

    Examples
    --------
    >>> import radardsp as rd
    >>> radar = rd.FMCW(start_frequency=60e9, slope=60e12, sample_rate=5e6, chirp_period=2e-4)
    >>> beat = np.random.default_rng(0).standard_normal((1, 32, 250)).view(complex)
    >>> beat += np.exp(2j * np.pi * 0.8e6 * np.arange(125) / 5e6)
    >>> points = rd.detections(rd.from_array(beat, radar, dims=("frame", "chirp", "fast_time")))
    >>> round(float(points.range[0]), 1)
    2.0
    """
    raw = undamaged(raw)
    blocks = Blocks(raw)
    options = {"pfa": pfa, "method": method, "train": train, "guard": guard, "quantile": quantile}
    find = partial(_points, antennas=antennas, gate=gate, peaks=peaks, options=options)
    slabs = _slabs(blocks)
    if on_workers := blocks.lazy and blocks.bursts:
        import dask

        find = dask.delayed(find)
    tables, labels = [], []
    for series in np.ndindex(blocks.kept_shape):
        where = dict(zip(blocks.kept, series, strict=True))
        own = clutter
        if isinstance(clutter, xr.DataArray):
            own = clutter.isel(where, missing_dims="ignore")
        tables += [find(raw.isel(where | slab), own) for slab in slabs]
        labels += [{dim: raw[dim].values[i] for dim, i in where.items()}] * len(slabs)
    if on_workers:
        tables = list(dask.compute(*tables))
    for table, label in zip(tables, labels, strict=True):
        table |= {dim: np.full(len(table["range"]), value) for dim, value in label.items()}
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    origins = [dim for dim in (*blocks.kept, "frame") if dim in columns]
    coords = {dim: ("point", columns.pop(dim), raw[dim].attrs) for dim in origins}
    variables = {name: ("point", data, {"units": _UNITS[name]}) for name, data in columns.items()}
    return xr.Dataset(variables, coords, {k: v for k, v in raw.attrs.items() if k != "full_scale"})


def _slabs(blocks: Blocks) -> list[dict[Any, slice]]:
    """Cut bursts into runs of frames, so that a long capture's map is never held whole."""
    if not (blocks.bursts and "frame" in blocks.sizes):
        return [{}]
    cuts = [*range(0, blocks.rows, _SLAB_BLOCKS * blocks.step), blocks.rows]
    if blocks.lazy:
        cuts = [0, *accumulate(blocks.array.chunksizes["frame"])]
    return [{"frame": slice(*span)} for span in pairwise(cuts)]


def _points(
    raw: xr.DataArray,
    clutter: Clutter,
    antennas: Antennas | str | None,
    gate: Gate,
    peaks: bool,
    options: dict[str, Any],
) -> Table:
    """Find the points of one series: first the cells, then in a second pass their channels."""
    if antennas is not None:
        profiles = Profiles(raw, clutter, gate)
        array = virtual_array(profiles.blocks, antennas, profiles.timing.step)
    labelled = range_doppler(raw, clutter=clutter, gate=gate).compute()
    detector = Detector.of(labelled, dims=None, **options)
    power, marks = (
        a.values.T.reshape(-1, *a.shape[1::-1]) for a in (labelled, cfar(labelled, **options))
    )
    cells = np.unravel_index(np.flatnonzero(marks), marks.shape)
    shifts = np.zeros((2, len(cells[0])))
    if peaks:
        cells, shifts = _peaks(power, *cells)
    with np.errstate(divide="ignore"):
        ratios = power[cells] / detector.noise_at(power, labelled.coords.variables, cells)
    order = np.lexsort((-power[cells], cells[0]))
    (frames, rows, columns), shifts = (index[order] for index in cells), shifts[:, order]
    ranges, speeds = require(labelled, "range"), require(labelled, "velocity")
    cycle = smallest_step(speeds) * speeds.size  # the speed of one cycle a pulse
    cycles = speeds[rows] / cycle + shifts[0] / speeds.size
    table = {
        "range": ranges[columns] + smallest_step(ranges) * shifts[1],
        "velocity": cycles * cycle,
    }
    if antennas is not None:
        sums = _covariances(profiles, array.x.size, frames, cycles, columns)
        whole, angles = _directions(array, sums, cycles, moving=speeds[rows] != 0)
        table |= {"velocity": (cycles + whole) * cycle, **angles}
    table["snr"] = 10 * np.log10(ratios[order])
    if "frame" in labelled.dims:
        table["frame"] = labelled["frame"].values[frames]
    return table


def _peaks(
    power: np.ndarray, frames: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """Return the cells that top their neighbours, and how many bins away their true tops lie."""
    (_, speeds, bins), steps = power.shape, np.arange(-1, 2)
    beside = bins - 1 - abs(bins - 1 - abs(columns[:, None, None] + steps))  # mirrored at the ends
    above = (rows[:, None, None] + steps[:, None]) % speeds
    around = power[frames[:, None, None], above, beside.clip(0)]
    own = around[:, 1, 1]
    first_of_a_tie = (own > around[:, 0, 1]) & ((own > around[:, 1, 0]) | (columns == 0))
    top = (own >= around.max(axis=(1, 2))) & first_of_a_tie
    levels = np.log(around[top].astype(float) + 1e-300)
    shifts = np.array([vertex(*levels[:, :, 1].T), vertex(*levels[:, 1].T)])
    return (frames[top], rows[top], columns[top]), shifts


def _covariances(
    profiles: Profiles, channels: int, frames: np.ndarray, cycles: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    passes, bursts = Passes.of(profiles), profiles.blocks.bursts
    parts = np.arange(len(passes.spans) + 1)
    firsts = [start for start, _ in passes.spans]
    cuts = frames.searchsorted([*firsts, profiles.rows]) if bursts else parts * len(columns)
    taper, columns = hann(passes.length), np.ascontiguousarray(columns)

    def work(profiles: Profiles, series: Series, i: int, out: np.ndarray) -> None:
        if not len(out):
            return
        pulses, starts = passes.read(profiles, series, i)
        own = slice(cuts[i], cuts[i + 1]) if bursts else slice(None)
        starts = starts[frames[own, None] - firsts[i]] if bursts else np.tile(starts, (len(out), 1))
        weights = taper * np.exp(2j * np.pi * cycles[own, None] * np.arange(taper.size))
        covariance.at_cells(pulses, starts, weights, columns[own], out)

    output = Output(cuts.tolist(), (channels, channels), complex)
    sums = np.asarray(run(profiles, work, passes.spans, [output])[0])
    return sums if bursts else sums.reshape(len(firsts), -1, channels, channels).sum(axis=0)


def _directions(
    array: VirtualArray, sums: np.ndarray, cycles: np.ndarray, moving: np.ndarray
) -> tuple[np.ndarray, Table]:
    """Return the whole cycles by which each Doppler has aliased, and the angles."""
    beams = Beams(array.row)
    whole = moving * array.aliases(turned(sums, array.corrections(cycles)), cycles, beams)
    sums = turned(sums, array.corrections(cycles + whole))
    angles = {"angle": strongest(beams.power(array.of_rows(sums)))}
    if np.ptp(array.y) > 1e-3:
        aimed = np.exp(2j * np.pi * np.outer(np.sin(np.radians(angles["angle"])), array.x))
        angles["elevation"] = strongest(Beams(-array.y).power(turned(sums, aimed)))
    return whole, angles
