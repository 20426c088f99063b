"""Compute the maps that are asked for in one pass over the profiles."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import xarray as xr

from ..axes import require, spacing
from . import kernels
from .blocks import Series
from .doppler import doppler_power
from .labels import Axis, axis, even_axis, labelled
from .profiles import Profiles
from .ranging import hann, top_speed
from .slow_time import Windows

# Pulses either side of a gap from which its Doppler is estimated.
_CONTEXT = 8
# One FFT over a whole recording needs all its profiles in memory at once.
_WHOLE_RECORDING_BYTES = 2**31


def burst_maps(profiles: Profiles, names: Collection[str]) -> dict[str, xr.DataArray]:
    """One Doppler FFT a burst gives all three maps, so nothing spans the pause between bursts."""
    blocks, chirps, bins = profiles.blocks, profiles.chirps, profiles.ranging.bins
    raw, taper = blocks.array, hann(chirps)
    axes = _axes(profiles, names, chirps, lambda: spacing(raw, "chirp"))
    if "range_time" in names or "doppler_time" in names:
        axes["time"] = axis("time", require(raw, "frame").reshape(-1))
    frames = (*blocks.kept_shape, blocks.rows)
    cube = np.empty((*frames, chirps, bins), np.float32) if "range_doppler" in names else None
    by_velocity = np.empty((*frames, chirps), np.float32)
    by_range = np.empty((*frames, bins), np.float32)
    demean = profiles.filter == "mean"  # cheaper in the kernel, where the burst is in cache
    read = profiles.unfiltered if demean else profiles.read

    def work(series: Series, span: tuple[int, int]) -> None:
        block, rows = read(series, *span), slice(*span)
        doppler_power(
            block.reshape(-1, blocks.channels, bins),
            np.arange(0, len(block) * chirps, chirps),
            taper,
            demean,
            np.empty((1, chirps, bins), np.float32) if cube is None else cube[series][rows],
            by_velocity[series][rows],
            by_range[series][rows],
        )
        profiles.check_finite(by_velocity[series][rows], series, *span)

    blocks.map(work, profiles.spans())
    found = {}
    if "range_time" in names:
        by_range /= chirps * taper @ taper  # Parseval: now the tapered mean power of the chirps
        found["range_time"] = by_range.swapaxes(-1, -2), ["range", "time"]
    if "doppler_time" in names:
        found["doppler_time"] = by_velocity.swapaxes(-1, -2), ["velocity", "time"]
    if cube is not None and "frame" in blocks.sizes:
        found["range_doppler"] = cube.swapaxes(-1, -3), ["range", "velocity", "frame"]
    elif cube is not None:
        found["range_doppler"] = cube.swapaxes(-1, -3)[..., 0], ["range", "velocity"]
    return {name: _label(profiles, name, *found[name], axes) for name in found}


def range_time_map(profiles: Profiles, power: np.ndarray | None = None) -> xr.DataArray:
    """Label each pulse's power, computing it unless the pass for the Doppler maps already has."""
    blocks = profiles.blocks
    times = profiles.of_rows(require(blocks.array, blocks.slow).reshape(-1))
    axes = {"range": profiles.ranging.axis(), "time": axis("time", times)}
    if power is None:
        out = power = _pulse_array(profiles)

        def work(series: Series, span: tuple[int, int]) -> None:
            rows = out[series][slice(*span)]
            kernels.pulse_power(profiles.read(series, *span)[:, 0], rows)
            profiles.check_finite(rows, series, *span)

        blocks.map(work, profiles.spans())
    return _label(profiles, "range_time", power.swapaxes(-1, -2), ["range", "time"], axes)


@dataclass(frozen=True)
class _Segment:
    """The pulses and windows that are one task's to compute, and the pulses it reads for them."""

    pulses: slice
    windows: slice
    read: slice


def continuous_maps(
    profiles: Profiles, names: Collection[str], windows: Windows, *, whole: bool
) -> dict[str, xr.DataArray]:
    """The STFT of every range bin, summed over range for one map and over time for another.

    With ``whole``, range-Doppler is instead one untapered FFT over the whole recording.
    """
    blocks, timing, bins = profiles.blocks, profiles.timing, profiles.ranging.bins
    slots, taper = profiles.of_rows(timing.slots), hann(windows.length)
    axes = _axes(profiles, names, windows.speeds, lambda: timing.step)
    axes["time"] = axis("time", timing.origin + timing.step * (windows.starts + windows.length / 2))
    whole = whole and "range_doppler" in names
    extent = int(slots[-1] - slots[0]) + 1
    if whole and 8 * extent * blocks.channels * bins > _WHOLE_RECORDING_BYTES:
        raise ValueError(
            f"this chain takes one FFT over all {extent} pulses, which would need over "
            f"{_WHOLE_RECORDING_BYTES >> 30} GiB; select a shorter time, or leave chain= out"
        )
    by_pulse = _pulse_array(profiles) if "range_time" in names else None
    by_velocity = np.empty((*blocks.kept_shape, windows.starts.size, windows.speeds), np.float32)

    def work(series: Series, segment: _Segment) -> np.ndarray:
        start, stop = segment.read.start, segment.read.stop
        block = profiles.read(series, start, stop)[:, 0]
        if by_pulse is not None:
            power = by_pulse[series][segment.pulses]
            kernels.pulse_power(block[segment.pulses.start - start :][: len(power)], power)
            profiles.check_finite(power, series, start, stop)
        block = _on_grid(block, slots[segment.read], windows.longest_gap)
        starts = windows.starts[segment.windows] - slots[start]
        spectra = by_velocity[series][segment.windows]
        total = _summed_spectra(block, starts, taper, spectra) / windows.starts.size
        if whole:
            flat, spectra = np.full(extent, 1 / extent, np.float32), np.empty((1, extent), "f4")
            total = _summed_spectra(block, np.zeros(1, np.int64), flat, spectra)
        profiles.check_finite(spectra, series, start, stop)
        return total if "range_doppler" in names else np.empty(0)

    length = extent if whole else profiles.segment_rows(windows.length + 2 * windows.longest_gap)
    segments = _segments(slots, windows, length)
    totals = blocks.map(work, segments)
    maps = {} if by_pulse is None else {"range_time": range_time_map(profiles, by_pulse)}
    if "doppler_time" in names:
        values = by_velocity.swapaxes(-1, -2)
        maps["doppler_time"] = _label(profiles, "doppler_time", values, ["velocity", "time"], axes)
    if "range_doppler" in names:
        each = len(segments)
        values = np.stack(
            [sum(totals[i + 1 : i + each], totals[i]) for i in range(0, len(totals), each)]
        )
        values = values.reshape(*blocks.kept_shape, -1, bins).swapaxes(-1, -2)
        if whole:
            axes = _axes(profiles, names, extent, lambda: timing.step)
        maps["range_doppler"] = _label(
            profiles, "range_doppler", values, ["range", "velocity"], axes
        )
    return maps


def _segments(slots: np.ndarray, windows: Windows, length: int) -> list[_Segment]:
    """Cut slow time into equal stretches of up to ``length`` slots, skipping empty ones."""
    extent = int(slots[-1] - slots[0]) + 1
    length = -(-extent // -(-extent // length))
    margin = 0 if extent == slots.size else windows.longest_gap + _CONTEXT + 1
    segments = []
    for first in slots[0] + length * np.unique((slots - slots[0]) // length):
        own, needed = (
            (first, first + length),
            (first - margin, first + length + windows.length + margin),
        )
        segments.append(
            _Segment(
                slice(*slots.searchsorted(own).tolist()),
                slice(*windows.starts.searchsorted(own).tolist()),
                slice(*slots.searchsorted(needed).tolist()),
            )
        )
    return segments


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


def _pulse_array(profiles: Profiles) -> np.ndarray:
    return np.empty((*profiles.blocks.kept_shape, profiles.rows, profiles.ranging.bins), np.float32)


def _axes(
    profiles: Profiles, names: Collection[str], speeds: int, pulse_period: Callable[[], float]
) -> dict[str, Axis]:
    """Make only the axes that are needed, so that no other setting is asked for."""
    axes = {}
    if "range_time" in names or "range_doppler" in names:
        axes["range"] = profiles.ranging.axis()
    if "doppler_time" in names or "range_doppler" in names:
        step = 2 * top_speed(profiles.blocks.array, pulse_period()) / speeds
        axes["velocity"] = even_axis("velocity", step, -(speeds // 2), speeds - speeds // 2)
    return axes


def _label(
    profiles: Profiles, name: str, values: np.ndarray, dims: list[str], axes: dict[str, Axis]
) -> xr.DataArray:
    blocks, own = profiles.blocks, {dim: axes[dim] for dim in dims if dim in axes}
    power = labelled(values, [*blocks.kept, *dims], blocks.array, own, profiles.attrs)
    power.name = name
    return power
