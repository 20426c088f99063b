"""Range profiles with their clutter removed, a block at a time."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np
import xarray as xr

from ..axes import coordinate, require, smallest_step
from . import kernels, noise
from .blocks import BLOCK_BYTES, Blocks, Series, undamaged
from .labels import Axis, axis, labelled
from .ranging import Gate, carrier, hann, plan_ranging
from .slow_time import Timing, timing
from .tasks import Output, edges, run

Clutter = Literal["auto", "mti", "mean", "highpass"] | xr.DataArray | None

# The high-pass averages over this long, within these many pulses: its corner is 0.58 / that time.
_HIGHPASS_SECONDS = 1.0
_HIGHPASS_PULSES = 48, 1024
_SEGMENT_BYTES = 2**25


def range_profiles(
    raw: xr.DataArray, *, clutter: Clutter = None, gate: Gate = None, decimation: int | None = None
) -> xr.DataArray:
    """Return each pulse's complex echo against range, for every antenna.

    An FMCW beat signal gets a Hann window and an FFT. Real RF gets a Hilbert transform and is mixed
    down to baseband. On every radar, a target of amplitude ``a`` at range ``R`` then appears as
    ``a * exp(-4j * pi * R / wavelength)``.

    Parameters
    ----------
    clutter, gate
        As in `maps`, but nothing is removed unless asked.
    decimation
        For real RF, keep every nth range bin. The default, 2, is the most that loses nothing.
        The bins kept have their full-rate values.

    Examples
    --------
    >>> import radardsp as rd
    >>> radar = rd.FMCW(start_frequency=60e9, slope=60e12, sample_rate=5e6, chirp_period=2e-4)
    >>> beat = np.exp(2j * np.pi * 0.8e6 * np.arange(250) / 5e6) * np.ones((8, 1))
    >>> profiles = rd.range_profiles(rd.from_array(beat, radar, dims=("time", "fast_time")))
    >>> round(float(abs(profiles[0]).idxmax()), 2)
    2.0
    """
    raw = undamaged(raw)
    profiles = Profiles(raw, clutter, gate, decimation)
    blocks, bins = profiles.blocks, profiles.ranging.bins
    axes = (
        {"range": profiles.ranging.axis()}
        if blocks.fast == "fast_time" or "range" in raw.coords
        else {}
    )
    if axes and profiles.ranging.noise_width != noise.PULSE_WIDTH:
        axes |= profiles.range_noise(axes["range"], profiles.ranging.noise_level)
    spans = profiles.spans()

    def work(profiles: Profiles, series: Series, i: int, out: np.ndarray) -> None:
        out[:] = profiles.read(series, *spans[i])
        profiles.check_finite(out.view(np.float32), series, *spans[i])

    shape = profiles.chirps, blocks.channels, bins
    (out,) = run(profiles, work, spans, [Output(edges(spans), shape, np.complex64)])
    sizes = blocks.sizes | {blocks.slow: profiles.rows, blocks.fast: bins}
    if profiles.filter == "mti":
        name = blocks.pulses
        if name in raw.coords:
            axes[name] = axis(name, require(raw, name)[profiles.centres])
        sizes[name] = profiles.centres.size
    if blocks.fast == "fast_time" and "start_frequency" in raw.coords:
        axes["carrier_frequency"] = Axis(coordinate("carrier_frequency", carrier(raw)))
    order = [*blocks.kept, *blocks.order]
    out = out.reshape([sizes[dim] for dim in order]).transpose([order.index(d) for d in raw.dims])
    dims = ["range" if dim == blocks.fast else dim for dim in raw.dims]
    return labelled(out, dims, raw, axes, profiles.attrs)


class Profiles:
    """The filtered profiles of an array, as blocks of (row, chirp, antenna, range).

    The three-pulse canceller has no output for a pulse that lacks a neighbour, so there may be
    fewer ``rows`` or ``chirps`` than in the array.
    """

    def __init__(
        self, raw: xr.DataArray, clutter: Clutter, gate: Gate, decimation: int | None = None
    ) -> None:
        self.blocks = blocks = Blocks(raw)
        self.ranging = plan_ranging(blocks, gate, decimation)
        self.attrs = {name: value for name, value in raw.attrs.items() if name != "full_scale"}
        self.rows, self.chirps = blocks.rows, blocks.chirps
        self.filter = _filter_name(clutter, blocks)
        self.background: Any = None
        self._mean_share = 0.0
        self.reach = 0
        if isinstance(clutter, xr.DataArray):
            empty = Profiles(undamaged(clutter), None, gate, decimation)
            self.background = self._empty_room(empty)
            self._mean_share = 1 / (empty.rows * empty.chirps)
        elif self.filter == "mean":
            self.background = None if blocks.bursts else self._mean()
            self._mean_share = -1 / blocks.sizes[blocks.pulses]
        elif self.filter == "highpass":
            pulses = np.clip(_HIGHPASS_SECONDS / self.timing.step, *_HIGHPASS_PULSES)
            self.reach = round(pulses / 2)
            if 2 * self.reach >= blocks.sizes[blocks.pulses]:  # then it is all but the mean
                self._mean_share = -1 / blocks.sizes[blocks.pulses]
        elif self.filter == "mti":
            slots = self.timing.slots
            self.centres = np.flatnonzero(slots[2:] - slots[:-2] == 2) + 1
            if not self.centres.size:
                raise ValueError("clutter='mti' needs three pulses in a row, but there are none")
            if blocks.bursts:
                self.chirps = self.centres.size
            else:
                self.rows = self.centres.size

    @cached_property
    def timing(self) -> Timing:
        """Slow time: within a burst, or throughout a continuous recording."""
        return timing(self.blocks.array, self.blocks.pulses)

    def detached(self) -> "Profiles":
        """Return a copy that holds no samples, and so can be sent to another process."""
        light = self.holding([], 0)
        light.ranging, light.background = replace(self.ranging, axis=NotImplemented), None
        return light

    def holding(self, chunks: Sequence[np.ndarray], first: int) -> "Profiles":
        held = copy(self)
        held.blocks = self.blocks.holding(chunks, first)
        return held

    def range_noise(self, ranges: Axis, level: np.ndarray | None) -> dict[str, Axis]:
        width = self.ranging.noise_width
        if width is None:
            width = noise.HANN_WIDTH * smallest_step(ranges.variable.values)
        return noise.along("range", width, level)

    def doppler_noise(self, length: int, speeds: int, *, tapered: bool = True) -> np.ndarray:
        """Return what the clutter filter leaves of the noise in each Doppler bin."""
        name = None if self._mean_share else self.filter
        return _doppler_noise(name, self.reach, self._mean_share, length, speeds, tapered)

    def of_rows(self, values: np.ndarray) -> np.ndarray:
        """Narrow one value for each row of the array to one for each row of the profiles."""
        return values if self.rows == self.blocks.rows else values[self.centres]

    def segment_rows(self, overlap: int = 0) -> int:
        """Return how many rows to take at once, if ``overlap`` more have to be read with them."""
        if self.blocks.bursts:
            return self.blocks.step
        overlap += 4 * self.reach
        row_bytes = 8 * self.blocks.channels * self.ranging.bins
        worthwhile = max(overlap, min(4 * overlap, _SEGMENT_BYTES // row_bytes))
        return max(1, BLOCK_BYTES // row_bytes, worthwhile)

    def spans(self) -> list[tuple[int, int]]:
        step = self.segment_rows()
        return [(row, min(row + step, self.rows)) for row in range(0, self.rows, step)]

    def read(self, series: Series, start: int, stop: int) -> np.ndarray:
        """Return rows ``start:stop`` of one series, the same however the series is cut up."""
        first, last = self.inputs(start, stop)
        block = self.unfiltered(series, first, last)
        bursts = self.blocks.bursts
        if self.background is not None:
            block -= self.background[series]
        elif self.filter == "mean":
            block -= block.mean(axis=1, keepdims=True)
        elif self.filter == "highpass":
            slots = self.timing.slots if bursts else self.timing.slots[first:last]
            for pulses in block if bursts else [block]:
                kernels.highpass(pulses.reshape(slots.size, -1).view(np.float32), slots, self.reach)
            return block[start - first : stop - first]
        elif self.filter == "mti":
            block = np.diff(block, 2, axis=int(bursts))
            centres = self.centres if bursts else self.centres[start:stop] - first
            if centres.size < block.shape[bursts]:
                block = block.take(centres - 1, axis=int(bursts))
        return block

    def unfiltered(self, series: Series, start: int, stop: int) -> np.ndarray:
        blocks, bins = self.blocks, self.ranging.bins
        out = np.empty((stop - start, blocks.chirps, blocks.channels, bins), np.complex64)
        for first, last in blocks.spans(start, stop):
            pulses = blocks.read(series, first, last)
            part = out[first - start : last - start]
            self.ranging.transform(pulses.reshape(-1, pulses.shape[-1]), part.reshape(-1, bins))
        return out

    def check_finite(self, result: np.ndarray, series: Series, start: int, stop: int) -> None:
        self.blocks.check_finite(result, series, *self.inputs(start, stop))

    def inputs(self, start: int, stop: int) -> tuple[int, int]:
        """Return the rows of the array that rows ``start:stop`` of the profiles depend on."""
        if self.blocks.bursts:
            return start, stop
        if self.filter == "mti":
            return int(self.centres[start]) - 1, int(self.centres[stop - 1]) + 2
        return max(0, start - 2 * self.reach), min(self.rows, stop + 2 * self.reach)

    def _mean(self) -> Any:
        """Return each series' mean profile. Ranging is linear, so only the mean goes through it."""
        blocks, bins, transform = self.blocks, self.ranging.bins, self.ranging.transform
        wide, step = np.promote_types(blocks.dtype, np.float64), 16 * blocks.step
        spans = [(row, min(row + step, blocks.rows)) for row in range(0, blocks.rows, step)]

        def work(profiles: Profiles, series: Series, i: int, sums: np.ndarray) -> None:
            sums[:] = 0
            for first, last in profiles.blocks.spans(*spans[i]):
                sums += profiles.blocks.read(series, first, last).sum(axis=(0, 1), dtype=wide)
            profiles.blocks.check_finite(sums, series, *spans[i])

        def ranged(mean: np.ndarray) -> np.ndarray:
            out = np.empty((*mean.shape[:-1], bins), np.complex64)
            transform(mean.reshape(-1, mean.shape[-1]), out.reshape(-1, bins))
            return out

        shape = blocks.channels, blocks.sizes[blocks.fast]
        (sums,) = run(self, work, spans, [Output(range(len(spans) + 1), shape, wide)])
        mean = (sums.sum(axis=-3) / (blocks.rows * blocks.chirps)).astype(blocks.dtype)
        if not blocks.lazy:
            return ranged(mean)
        chunks = (*mean.chunks[:-1], (bins,))
        return mean.map_blocks(ranged, chunks=chunks, meta=np.empty(0, np.complex64))

    def _empty_room(self, empty: "Profiles") -> Any:
        ours, theirs = self._signature(), empty._signature()
        for name, value in ours.items():
            other = theirs[name]
            if value.shape != other.shape or not np.allclose(value, other, rtol=1e-6, atol=1e-6):
                raise ValueError(
                    f"the empty-room recording differs in its {name}: it must come from the same "
                    "radar with the same settings"
                )
        blocks = self.blocks
        if empty.blocks.kept and (empty.blocks.kept, empty.blocks.kept_shape) != (
            blocks.kept,
            blocks.kept_shape,
        ):
            raise ValueError(
                f"the empty-room recording has sizes {empty.blocks.sizes}: give one recording, "
                f"or one for each of those in {blocks.sizes}"
            )
        mean = empty._mean() if blocks.lazy else np.asarray(empty._mean())
        return np.broadcast_to(mean, (*blocks.kept_shape, *mean.shape[-2:]))

    def _signature(self) -> dict[str, np.ndarray]:
        """Return what two recordings must share for one to be subtracted from the other."""
        array = self.blocks.array
        antennas = [array[dim].values for dim in self.blocks.antennas if array.sizes[dim] > 1]
        known = {"carrier_frequency", "start_frequency"}.intersection(array.coords)
        return {
            "range axis": self.ranging.axis().variable.values,
            "antennas": np.concatenate([[self.blocks.channels], *map(np.argsort, antennas)]),
            "carrier frequency": np.array(carrier(array) if known else 0.0),
        }


@lru_cache(maxsize=64)
def _doppler_noise(
    name: str | None, reach: int, mean_share: float, length: int, speeds: int, tapered: bool
) -> np.ndarray:
    taps = np.array([1.0, -2.0, 1.0] if name == "mti" else [1.0])
    if name == "highpass":
        taps = -np.bartlett(4 * reach + 3) / (2 * reach + 1)
        taps[2 * reach + 1] += 1
    taper = hann(length) if tapered else np.ones(length)
    return noise.filtered_noise(taper, speeds, taps, mean_share)


def _filter_name(clutter: Clutter, blocks: Blocks) -> str | None:
    if clutter is None or isinstance(clutter, xr.DataArray):
        return None
    if not isinstance(clutter, str) or clutter not in ("auto", "mti", "mean", "highpass"):
        given = repr(clutter) if np.ndim(clutter) == 0 else f"a bare {type(clutter).__name__}"
        raise ValueError(
            f"clutter is {given}, but must be 'auto', 'mti', 'mean', 'highpass', None, "
            "or a labelled recording of the empty room"
        )
    if not blocks.bursts and blocks.rows < 2:
        if clutter == "auto":
            return None  # one pulse cannot show what is still
        raise ValueError(f"clutter={clutter!r} needs more than one pulse; give clutter=None")
    if clutter == "auto":
        return "mean" if blocks.bursts else "highpass"
    return clutter
