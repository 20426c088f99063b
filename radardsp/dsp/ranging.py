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

Gate = tuple[float, float] | None

_NEEDS_PHASE = "give the raw RF, beat signal or complex baseband, as Doppler is in the phase"


@dataclass(frozen=True)
class Ranging:
    """``transform(pulses, out)`` writes ``bins`` range bins for each row of ``pulses``.

    ``axis`` is a function because some steps work without the settings that it needs.
    """

    transform: Callable[[np.ndarray, np.ndarray], None]
    bins: int
    axis: Callable[[], Axis]


def plan_ranging(blocks: Blocks, gate: Gate, decimation: int | None = None) -> Ranging:
    is_rf = blocks.fast == "range" and blocks.dtype.kind == "f"
    if decimation is not None and not (
        is_rf and isinstance(decimation, Integral) and decimation > 0
    ):
        raise ValueError(f"decimation is {decimation!r}, but takes 1, 2, ... and only for real RF")
    if is_rf:
        return _rf(blocks, gate, decimation)
    return _beat(blocks, gate) if blocks.fast == "fast_time" else _baseband(blocks, gate)


def carrier(array: xr.DataArray) -> float:
    """Return the frequency that sets the Doppler scale: for a chirp, its value mid-sampling."""
    if "fast_time" not in array.dims:
        return setting(array, "carrier_frequency")
    times = require(array, "fast_time")
    middle = times[0] + (times[1] - times[0]) * times.size / 2
    return setting(array, "start_frequency") + setting(array, "slope") * float(middle)


@lru_cache(maxsize=64)
def hann(length: int) -> np.ndarray:
    """Return scipy's periodic Hann window, summing to 1; a very short one wastes no sample."""
    window = np.sin(np.pi * (np.arange(length) + 0.5 * (length < 8)) / length) ** 2
    return (window / window.sum()).astype(np.float32)


def _beat(blocks: Blocks, gate: Gate) -> Ranging:
    array, samples = blocks.array, blocks.sizes["fast_time"]
    taper, kernel, bins = hann(samples), kernels.complex_beat_profiles, samples
    if blocks.dtype.kind == "f":
        _refuse_rectified(_first_pulses(blocks))
        taper, kernel, bins = 2 * taper, kernels.real_beat_profiles, (samples + 1) // 2

    def step() -> float:
        sweep = setting(array, "slope") * spacing(array, "fast_time") * samples
        return SPEED_OF_LIGHT / (2 * sweep)

    first, stop = (0, bins) if gate is None else _gated(step() * np.arange(bins), gate)
    return Ranging(
        lambda pulses, out: kernel(pulses, taper, first, out),
        stop - first,
        lambda: even_axis("range", step(), first, stop),
    )


def _baseband(blocks: Blocks, gate: Gate) -> Ranging:
    array = blocks.array
    pulses = _first_pulses(blocks)
    if not pulses.imag.any() and pulses.real.min() >= 0 and np.ptp(pulses.real, axis=0).any():
        raise ValueError(f"the samples are magnitudes stored as complex numbers; {_NEEDS_PHASE}")
    first, stop = (0, pulses.shape[1]) if gate is None else _gated(require(array, "range"), gate)
    return Ranging(
        lambda pulses, out: np.copyto(out, pulses[:, first:stop]),
        stop - first,
        lambda: axis("range", require(array, "range")[first:stop]),
    )


def _rf(blocks: Blocks, gate: Gate, decimation: int | None) -> Ranging:
    array = blocks.array
    rate, centre = SPEED_OF_LIGHT / (2 * spacing(array, "range")), carrier(array)
    if centre >= rate / 2:
        raise ValueError(
            f"real samples at {rate:.4g} Hz cannot be RF about a carrier of {centre:.4g} Hz, so "
            f"they are magnitudes or one half of I and Q; {_NEEDS_PHASE}"
        )
    _refuse_envelope(_first_pulses(blocks), centre / rate)
    # Bins this far apart still resolve a pulse whose band is as wide as its carrier.
    step = int(decimation or rate / centre)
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


def _first_pulses(blocks: Blocks) -> np.ndarray:
    block = blocks.read((0,) * len(blocks.kept), 0, min(blocks.step, 8))
    return block.reshape(-1, block.shape[-1])[:64]


def _refuse_envelope(pulses: np.ndarray, cycles_per_sample: float) -> None:
    """Unsigned ADC counts are never negative either, but their energy is about the carrier."""
    if not np.isfinite(pulses).all():
        return
    power = (np.abs(np.fft.rfft(pulses.astype(float))[:, 1:]) ** 2).sum(axis=0)
    offset = np.fft.rfftfreq(pulses.shape[1])[1:] / cycles_per_sample - 1
    share = 0.25 if 0 <= pulses.min() < 0.2 * pulses.mean() else 0.01
    if np.ptp(pulses, axis=1).any() and power[np.abs(offset) < 0.5].sum() < share * power.sum():
        raise ValueError(
            "the real samples hold next to no energy about carrier_frequency, so they are "
            f"magnitudes, or that setting or sample_rate is wrong; {_NEEDS_PHASE}"
        )


def _refuse_rectified(pulses: np.ndarray) -> None:
    """Unsigned ADC counts swing evenly about their mean; magnitudes pile up against zero."""
    lowest = pulses.min()
    if lowest >= 0 and lowest < 0.05 * (mean := pulses.mean()) and pulses.max() > 2.2 * mean:
        raise ValueError(f"the samples are magnitudes, not a beat signal; {_NEEDS_PHASE}")
