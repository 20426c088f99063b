"""Each kind of radar's way from one pulse's samples to its range profile.

Every profile has one phase convention: a target at range R turns as exp(-4j pi R / wavelength).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral

import numpy as np
import xarray as xr
from scipy.fft import next_fast_len

from ..axes import SPEED_OF_LIGHT, require, spacing
from . import kernels
from .blocks import Blocks
from .labels import Axis, axis, even_axis, setting
from .noise import PULSE_WIDTH

Gate = tuple[float, float] | None

_MID_SCALES = 0.5, 2**11, 2**13, 2**15
_NEEDS_PHASE = "give the raw RF, beat signal or complex baseband, as Doppler is in the phase"


@dataclass(frozen=True)
class Ranging:
    """``transform(pulses, out)`` writes ``bins`` range bins for each row of ``pulses``.

    ``axis`` is a function because some steps work without the settings that it needs. ``check``
    refuses magnitudes. The noise is as in `noise`; without a width, it is a Hann window's.
    """

    transform: Callable[[np.ndarray, np.ndarray], None]
    bins: int
    axis: Callable[[], Axis]
    check: Callable[[Blocks], None]
    noise_width: float | None
    noise_level: np.ndarray | None = None


def plan_ranging(blocks: Blocks, gate: Gate, decimation: int | None = None) -> Ranging:
    is_rf = blocks.fast == "range" and blocks.dtype.kind == "f"
    if decimation is not None and not (
        is_rf and isinstance(decimation, Integral) and decimation > 0
    ):
        raise ValueError(f"decimation is {decimation!r}, but takes 1, 2, ... and only for real RF")
    if is_rf:
        ranging = _rf(blocks, gate, decimation)
    else:
        ranging = _beat(blocks, gate) if blocks.fast == "fast_time" else _baseband(blocks, gate)
    if not blocks.lazy:
        ranging.check(blocks)
    return ranging


def carrier(array: xr.DataArray) -> float:
    """Return the frequency that sets the Doppler scale: for a chirp, its value mid-sampling."""
    if "fast_time" not in array.dims:
        return setting(array, "carrier_frequency")
    times = require(array, "fast_time")
    middle = times[0] + (times[1] - times[0]) * times.size / 2
    return setting(array, "start_frequency") + setting(array, "slope") * float(middle)


def range_step(array: xr.DataArray) -> float:
    """Return the metres between the samples of a UWB frame, or between a chirp's range bins."""
    if "fast_time" not in array.dims:
        return spacing(array, "range")
    sweep = setting(array, "slope") * spacing(array, "fast_time") * array.sizes["fast_time"]
    return SPEED_OF_LIGHT / (2 * sweep)


def top_speed(array: xr.DataArray, pulse_period: float) -> float:
    """Return the fastest speed that does not alias: a quarter of a wavelength for each pulse."""
    return SPEED_OF_LIGHT / (4 * carrier(array) * pulse_period)


@lru_cache(maxsize=64)
def hann(length: int) -> np.ndarray:
    """Return scipy's periodic Hann window, summing to 1; a very short one wastes no sample."""
    window = np.sin(np.pi * (np.arange(length) + 0.5 * (length < 8)) / length) ** 2
    return (window / window.sum()).astype(np.float32)


def _beat(blocks: Blocks, gate: Gate) -> Ranging:
    array, samples = blocks.array, blocks.sizes["fast_time"]
    real = blocks.dtype.kind == "f"
    taper, bins = (2 * hann(samples), (samples + 1) // 2) if real else (hann(samples), samples)
    first, stop = (0, bins) if gate is None else _gated(range_step(array) * np.arange(bins), gate)

    def transform(pulses: np.ndarray, out: np.ndarray) -> None:
        kernel = kernels.real_beat_profiles if real else kernels.complex_beat_profiles
        kernel(pulses, taper, first, out)

    # The ADC's offset takes all of the first bin's noise with it, and some of the second's.
    level = np.r_[0, 7 / 12, np.ones(bins)].astype(np.float32)[first:stop] if real else None
    return Ranging(
        transform,
        stop - first,
        lambda: even_axis("range", range_step(array), first, stop),
        lambda blocks: _refuse_rectified(blocks.first_pulses()) if real else None,
        None,
        level,
    )


def _baseband(blocks: Blocks, gate: Gate) -> Ranging:
    """These may be profiles already, which then say how their noise is correlated."""
    array, bins = blocks.array, blocks.sizes["range"]
    first, stop = (0, bins) if gate is None else _gated(require(array, "range"), gate)
    width, level = PULSE_WIDTH, None
    if "noise_range_width" in array.coords:
        width = setting(array, "noise_range_width")
    if "noise_by_range" in array.coords:
        level = require(array, "noise_by_range")[first:stop]
    return Ranging(
        lambda pulses, out: np.copyto(out, pulses[:, first:stop]),
        stop - first,
        lambda: axis("range", require(array, "range")[first:stop]),
        lambda blocks: _refuse_unturned(blocks.first_pulses()),
        width,
        level,
    )


def _rf(blocks: Blocks, gate: Gate, decimation: int | None) -> Ranging:
    array = blocks.array
    rate, centre = SPEED_OF_LIGHT / (2 * range_step(array)), carrier(array)
    if centre >= rate / 2:
        raise ValueError(
            f"real samples at {rate:.4g} Hz cannot be RF about a carrier of {centre:.4g} Hz, so "
            f"they are magnitudes or one half of I and Q; {_NEEDS_PHASE}"
        )
    # The analytic signal fills half the spectrum, so every second bin loses nothing. Any fewer, and
    # an echo cut off by the end of the scan aliases into the sums over range.
    step = int(decimation or 2)
    ranges = require(array, "range")[::step]
    samples = blocks.sizes["range"]
    length = step * next_fast_len(ranges.size) if samples % step else samples
    first, stop = (0, ranges.size) if gate is None else _gated(ranges, gate)
    ranges = ranges[first:stop]
    mixer = np.exp(-4j * np.pi * centre / SPEED_OF_LIGHT * ranges).astype(np.complex64)
    return Ranging(
        lambda pulses, out: kernels.rf_profiles(pulses, length, step, mixer, first, out),
        stop - first,
        lambda: axis("range", ranges),
        lambda blocks: _refuse_envelope(blocks.first_pulses(), centre / rate),
        PULSE_WIDTH,
    )


def _gated(ranges: np.ndarray, gate: tuple[float, float]) -> tuple[int, int]:
    try:
        near, far = map(float, gate)
    except (TypeError, ValueError):
        raise ValueError(f"gate is {gate!r}, but must be (near, far) in metres") from None
    inside = np.flatnonzero((ranges >= near - 1e-9) & (ranges <= far + 1e-9))
    if not inside.size:
        raise ValueError(
            f"gate is {gate!r}, but holds none of the range bins, which run from "
            f"{ranges[0]:.3g} to {ranges[-1]:.3g} m"
        )
    return int(inside[0]), int(inside[-1]) + 1


def mirrored_shares(chirps: np.ndarray) -> tuple[float, float]:
    """Return the shares of the power in the far half and the far quarter of the range bins.

    Swapping I and Q moves the near echoes, which are the strong ones, to the far end.
    """
    samples = chirps.shape[-1]
    centred = (chirps - chirps.mean(axis=-1, keepdims=True)).reshape(-1, samples)
    power = (np.abs(np.fft.fft(centred * np.hanning(samples))) ** 2).sum(axis=0)
    total = power.sum() or 1.0
    return power[samples // 2 + 1 :].sum() / total, power[3 * samples // 4 :].sum() / total


def _refuse_unturned(pulses: np.ndarray) -> None:
    if not pulses.imag.any() and pulses.real.min() >= 0 and np.ptp(pulses.real, axis=0).any():
        raise ValueError(f"the samples are magnitudes stored as complex numbers; {_NEEDS_PHASE}")


def _refuse_envelope(pulses: np.ndarray, cycles_per_sample: float) -> None:
    """Unsigned ADC counts are never negative either, but their energy is about the carrier."""
    if not np.isfinite(pulses).all():
        return
    power = _spectrum(pulses)
    offset = np.fft.rfftfreq(pulses.shape[1])[1:] / cycles_per_sample - 1
    share = 0.25 if 0 <= pulses.min() < 0.2 * pulses.mean() else 0.01
    if np.ptp(pulses, axis=1).any() and power[np.abs(offset) < 0.5].sum() < share * power.sum():
        raise ValueError(
            "the real samples hold next to no energy about carrier_frequency, so they are "
            f"magnitudes, or that setting or sample_rate is wrong; {_NEEDS_PHASE}"
        )


def _refuse_rectified(pulses: np.ndarray) -> None:
    """Samples that are never negative are either magnitudes, or tones on an ADC's offset."""
    lowest, highest = float(pulses.min()), float(pulses.max())
    if not 0 <= lowest < highest < np.inf or pulses.shape[1] < 8:
        return
    mean = float(pulses.mean())
    lopsided = lowest < 0.05 * mean and not 1.8 * mean < highest < 2.2 * mean
    from_adc = (pulses == pulses.round()).all() or np.isclose(mean, _MID_SCALES, 0.03).any()
    # Several echoes make a magnitude swing widely; a lone one leaves it no tone at all.
    spectrum = _spectrum(pulses)
    toneless = highest - lowest < 1e-5 * mean or spectrum.max() < 3 * np.median(spectrum)
    if lopsided or (not from_adc and (toneless or pulses.std(axis=1).mean() > 0.3 * mean)):
        raise ValueError(
            "the samples are never negative, and look like magnitudes, not a beat signal; "
            f"{_NEEDS_PHASE}. If they only ride on an offset, pass raw - raw.mean()"
        )


def _spectrum(pulses: np.ndarray) -> np.ndarray:
    """Return the power of real pulses at each frequency above zero."""
    return (np.abs(np.fft.rfft(pulses.astype(float))[:, 1:]) ** 2).sum(axis=0)
