"""Compute the maps that are asked for in one pass over the profiles."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from ..axes import require, smallest_step, spacing
from . import kernels, noise
from .blocks import Series
from .doppler import doppler_power
from .labels import Axis, axis, even_axis, labelled
from .noise import HANN_WIDTH, Looks, window_looks
from .profiles import Profiles
from .ranging import hann, top_speed
from .slow_time import Windows
from .tasks import Output, edges, run

# Pulses either side of a gap from which its Doppler is estimated.
_CONTEXT = 8
# One FFT over a whole recording needs all its profiles in memory at once.
_WHOLE_RECORDING_BYTES = 2**31
# In a mean over many overlapping Hann windows, noise is correlated this much further along Doppler.
_OVERLAP_WIDENING = 0.065


def burst_maps(profiles: Profiles, names: Collection[str]) -> dict[str, xr.DataArray]:
    """One Doppler FFT a burst gives all three maps, so nothing spans the pause between bursts."""
    blocks, chirps, bins = profiles.blocks, profiles.chirps, profiles.ranging.bins
    raw, taper, spans = blocks.array, hann(chirps), profiles.spans()
    axes = _axes(
        profiles, names, chirps, chirps, lambda: spacing(raw, "chirp"), HANN_WIDTH / chirps
    )
    if "range_time" in names or "doppler_time" in names:
        axes["time"] = {"time": axis("time", require(raw, "frame").reshape(-1))}

    def work(
        profiles: Profiles,
        series: Series,
        i: int,
        by_velocity: Any,
        by_range: Any,
        cube: Any = None,
    ) -> None:
        demean = profiles.filter == "mean"  # cheaper in the kernel, where the burst is in cache
        block = (profiles.unfiltered if demean else profiles.read)(series, *spans[i])
        doppler_power(
            block.reshape(-1, *block.shape[2:]),
            np.arange(0, len(block) * chirps, chirps),
            taper,
            demean,
            np.empty((1, chirps, bins), np.float32) if cube is None else cube,
            by_velocity,
            by_range,
        )
        by_range /= chirps * taper @ taper  # Parseval: now the tapered mean power of the chirps
        profiles.check_finite(by_velocity, series, *spans[i])

    shapes = [(chirps,), (bins,), (chirps, bins)][: 2 + ("range_doppler" in names)]
    by_velocity, by_range, *cube = run(
        profiles, work, spans, [Output(edges(spans), shape) for shape in shapes]
    )
    found: dict[str, tuple[Any, list[str], Looks | None]] = {}
    if "range_time" in names:
        found["range_time"] = by_range.swapaxes(-1, -2), ["range", "time"], None
    if "doppler_time" in names:
        found["doppler_time"] = by_velocity.swapaxes(-1, -2), ["velocity", "time"], None
    if cube and "frame" in blocks.sizes:
        found["range_doppler"] = cube[0].swapaxes(-1, -3), ["range", "velocity", "frame"], Looks(1)
    elif cube:
        found["range_doppler"] = cube[0].swapaxes(-1, -3)[..., 0], ["range", "velocity"], Looks(1)
    return {name: _label(profiles, name, *found[name], axes) for name in found}


def range_time_map(profiles: Profiles, power: Any = None) -> xr.DataArray:
    """Label each pulse's power, computing it unless the pass for the Doppler maps already has."""
    blocks, spans = profiles.blocks, profiles.spans()
    times = profiles.of_rows(require(blocks.array, blocks.slow).reshape(-1))
    axes = {"range": range_axes(profiles), "time": {"time": axis("time", times)}}

    def work(profiles: Profiles, series: Series, i: int, rows: np.ndarray) -> None:
        kernels.pulse_power(profiles.read(series, *spans[i])[:, 0], rows)
        profiles.check_finite(rows, series, *spans[i])

    if power is None:
        (power,) = run(profiles, work, spans, [Output(edges(spans), (profiles.ranging.bins,))])
    values = power.swapaxes(-1, -2)
    return _label(profiles, "range_time", values, ["range", "time"], Looks(1), axes)


@dataclass(frozen=True)
class Segment:
    """The pulses and windows that are one task's to compute, and the pulses it reads for them."""

    pulses: tuple[int, int]
    windows: tuple[int, int]
    read: tuple[int, int]

    def on_grid(
        self, pulses: np.ndarray, slots: np.ndarray, windows: Windows
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the pulses read with their gaps bridged, and where in them each window starts."""
        starts = windows.starts[slice(*self.windows)] - slots[self.read[0]]
        pulses = _on_grid(pulses, slots[slice(*self.read)], windows.longest_gap)
        return pulses, starts


def continuous_maps(
    profiles: Profiles, names: Collection[str], windows: Windows, *, whole: bool
) -> dict[str, xr.DataArray]:
    """The STFT of every range bin, summed over range for one map and over time for another.

    With ``whole``, range-Doppler is instead one untapered FFT over the whole recording.
    """
    blocks, timing, bins = profiles.blocks, profiles.timing, profiles.ranging.bins
    slots, taper = profiles.of_rows(timing.slots), hann(windows.length)
    looks = window_looks(windows.starts.size, smallest_step(windows.starts) / windows.length)
    width = HANN_WIDTH * (1 + _OVERLAP_WIDENING * (1 - 1 / looks.number)) / windows.length
    axes = _axes(profiles, names, windows.length, windows.speeds, lambda: timing.step, width)
    centres = timing.origin + timing.step * (windows.starts + windows.length / 2)
    axes["time"] = {"time": axis("time", centres)}
    whole = whole and "range_doppler" in names
    extent = int(slots[-1] - slots[0]) + 1
    if whole and 8 * extent * blocks.channels * bins > _WHOLE_RECORDING_BYTES:
        raise ValueError(
            f"this chain takes one FFT over all {extent} pulses, which would need over "
            f"{_WHOLE_RECORDING_BYTES >> 30} GiB; select a shorter time, or leave chain= out"
        )
    parts = segments(profiles, windows, extent if whole else None)

    def work(
        profiles: Profiles, series: Series, i: int, spectra: Any, share: Any, power: Any
    ) -> None:
        segment = parts[i]
        block = profiles.read(series, *segment.read)[:, 0]
        if "range_time" in names:
            kernels.pulse_power(block[segment.pulses[0] - segment.read[0] :][: len(power)], power)
            profiles.check_finite(power, series, *segment.read)
        block, starts = segment.on_grid(block, slots, windows)
        total = _summed_spectra(block, starts, taper, spectra) / windows.starts.size
        if whole:
            flat, spectra = np.full(extent, 1 / extent, np.float32), np.empty((1, extent), "f4")
            total = _summed_spectra(block, np.zeros(1, np.int64), flat, spectra)
        profiles.check_finite(spectra, series, *segment.read)
        if "range_doppler" in names:
            share[0] = total

    speeds = extent if whole else windows.speeds
    outputs = [
        Output(edges([part.windows for part in parts]), (windows.speeds,)),
        Output(range(len(parts) + 1), (speeds, bins) if "range_doppler" in names else ()),
        Output(edges([part.pulses for part in parts]), (bins,) if "range_time" in names else ()),
    ]
    by_velocity, shares, by_pulse = run(profiles, work, [part.read for part in parts], outputs)
    maps = {"range_time": range_time_map(profiles, by_pulse)} if "range_time" in names else {}
    if "doppler_time" in names:
        values, dims = by_velocity.swapaxes(-1, -2), ["velocity", "time"]
        maps["doppler_time"] = _label(profiles, "doppler_time", values, dims, None, axes)
    if "range_doppler" in names:
        values, dims = shares.sum(axis=-3).swapaxes(-1, -2), ["range", "velocity"]
        if whole:
            # Where the canceller leaves less noise than the recording's ends leak, all bins agree.
            looks, width = Looks(1), (profiles.filter == "mti") * (30 / extent) ** 0.25 / np.pi
            axes = _axes(profiles, names, extent, extent, lambda: timing.step, width, tapered=False)
        maps["range_doppler"] = _label(profiles, "range_doppler", values, dims, looks, axes)
    return maps


def segments(profiles: Profiles, windows: Windows, length: int | None = None) -> list[Segment]:
    """Cut slow time into equal stretches of up to ``length`` slots, skipping empty ones."""
    slots = profiles.of_rows(profiles.timing.slots)
    length = length or profiles.segment_rows(windows.length + 2 * windows.longest_gap)
    extent = int(slots[-1] - slots[0]) + 1
    length = -(-extent // -(-extent // length))
    margin = 0 if extent == slots.size else windows.longest_gap + _CONTEXT + 1
    firsts = slots[0] + length * np.unique((slots - slots[0]) // length)
    own = np.column_stack([firsts, firsts + length])
    needed = own + np.array([-margin, windows.length + margin])
    spans = slots.searchsorted(own), windows.starts.searchsorted(own), slots.searchsorted(needed)
    return [Segment(*map(tuple, part)) for part in np.stack(spans, axis=1).tolist()]


def _on_grid(pulses: np.ndarray, slots: np.ndarray, longest_gap: int) -> np.ndarray:
    """Give dropped pulses their places back, so that those after them keep their phase."""
    slots = slots - slots[0]
    if slots[-1] < slots.size:
        return pulses
    filled = np.zeros((slots[-1] + 1, *pulses.shape[1:]), np.complex64)
    present = np.zeros(len(filled), bool)
    filled[slots], present[slots] = pulses, True
    kernels.bridge(filled.reshape(len(filled), -1), present, longest_gap, _CONTEXT)
    return filled


def _summed_spectra(
    pulses: np.ndarray, starts: np.ndarray, taper: np.ndarray, by_velocity: np.ndarray
) -> np.ndarray:
    assert ((starts >= 0) & (starts + len(taper) <= len(pulses))).all()  # the kernel does not check
    total = np.zeros((1, by_velocity.shape[1], pulses.shape[2]), np.float32)
    by_range = np.empty((starts.size, pulses.shape[2]), np.float32)
    doppler_power(pulses, starts, taper, False, total, by_velocity, by_range)
    return total[0]


def range_axes(profiles: Profiles) -> dict[str, Axis]:
    """Return a map's range axis, and the noise along it."""
    ranges, level = profiles.ranging.axis(), profiles.ranging.noise_level
    level = np.ones(profiles.ranging.bins, np.float32) if level is None else level
    return {"range": ranges, **profiles.range_noise(ranges, level)}


def _axes(
    profiles: Profiles,
    names: Collection[str],
    length: int,
    speeds: int,
    pulse_period: Callable[[], float],
    width: float,
    *,
    tapered: bool = True,
) -> dict[str, dict[str, Axis]]:
    """Make the coordinates of only the axes that are needed, so no other setting is asked for.

    ``width`` is that of the noise, as a share of the velocity axis.
    """
    axes = {}
    if "range_time" in names or "range_doppler" in names:
        axes["range"] = range_axes(profiles)
    if "doppler_time" in names or "range_doppler" in names:
        step = 2 * top_speed(profiles.blocks.array, pulse_period()) / speeds
        level = profiles.doppler_noise(length, speeds, tapered=tapered)
        velocity = even_axis("velocity", step, -(speeds // 2), speeds - speeds // 2)
        axes["velocity"] = {
            "velocity": velocity,
            **noise.along("velocity", width * step * speeds, level),
        }
    return axes


def _label(
    profiles: Profiles,
    name: str,
    values: Any,
    own_dims: list[str],
    looks: Looks | None,
    axes: dict[str, dict[str, Axis]],
) -> xr.DataArray:
    """``looks`` are those of one antenna."""
    blocks = profiles.blocks
    dims = [*blocks.kept, *own_dims]
    coords = {name: value for dim in own_dims for name, value in axes.get(dim, {}).items()}
    if looks:
        sizes = zip(dims, values.shape, strict=True)
        others = {dim: size for dim, size in sizes if dim not in ("range", "velocity")}
        coords |= noise.spread(Looks(looks.number * blocks.channels, looks.skew), others)
    power = labelled(values, dims, blocks.array, coords, profiles.attrs)
    power.name = name
    return power
