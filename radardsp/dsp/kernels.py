"""The compiled loops: C-ordered arrays in, results written in place, one thread each.

Complex arrays are walked as interleaved float32, which vectorises where complex arithmetic does
not. Each kernel's plain numpy definition is in tests/dsp/references.py.
"""

import numpy as np
from rocket_fft import c2c, r2c

from ..runtime import kernel
from . import tiles

# Samples that one FFT call works on: with its input and output, they fit any L2 cache.
_CHUNK = 16384


def complex_beat_profiles(beat: np.ndarray, taper: np.ndarray, first: int, out: np.ndarray) -> None:
    """``out = conj(fft(beat * taper))[:, first:]``, as far as ``out`` reaches."""
    roots, order = tiles.tables(len(taper))
    weights = (taper * np.complex64(1 - 1j)).view(np.float32)  # conjugate as well
    if len(roots) and len(out) >= 16 and out.shape[1] >= 8:
        tiles.beat_profiles(beat, weights, roots, order[first : first + out.shape[1]], out)
    else:
        _any_beat_profiles(beat, weights, first, out)


@kernel
def _any_beat_profiles(beat: np.ndarray, weights: np.ndarray, first: int, out: np.ndarray) -> None:
    rows, n = beat.shape
    step = max(16, _CHUNK // (4 * n))
    work = np.empty((min(step, rows), n), np.complex64)
    source, parts = beat.view(np.float32), work.view(np.float32)
    axes = np.ones(1, np.int64)
    for start in range(0, rows, step):
        count = min(step, rows - start)
        for row in range(count):
            for k in range(2 * n):
                parts[row, k] = source[start + row, k] * weights[k]
        c2c(work[:count], work[:count], axes, False, 1.0, 1)
        _copy_columns(work[:count], first, out[start : start + count], out.shape[1])


@kernel
def real_beat_profiles(beat: np.ndarray, taper: np.ndarray, first: int, out: np.ndarray) -> None:
    """``out = conj(rfft((beat - offset) * taper))[:, first:]``, as far as ``out`` reaches."""
    rows, n = beat.shape
    step = max(16, _CHUNK // n)
    work = np.empty((min(step, rows), n), np.float32)
    spectra = np.empty((len(work), n // 2 + 1), np.complex64)
    axes = np.ones(1, np.int64)
    for start in range(0, rows, step):
        count = min(step, rows - start)
        _centre(beat[start : start + count], taper, work)
        r2c(work[:count], spectra[:count], axes, False, 1.0, 1)
        _copy_columns(spectra[:count], first, out[start : start + count], out.shape[1])


@kernel
def rf_profiles(
    rf: np.ndarray, length: int, decimation: int, mixer: np.ndarray, first: int, out: np.ndarray
) -> None:
    """``out = hilbert(rf - offset, length)[:, ::decimation][:, first:] * mixer``.

    Keeping every nth sample folds the spectrum, so the inverse FFT is only that long.
    """
    rows, n = rf.shape
    bins = length // decimation
    step = min(max(16, _CHUNK // length), rows)
    work = np.zeros((step, length), np.float32)
    spectra = np.empty((step, length // 2 + 1), np.complex64)
    folded = np.empty((step, bins), np.complex64)
    parts, sums = spectra.view(np.float32), folded.view(np.float32)
    flat = np.ones(n, np.float32)
    axes = np.ones(1, np.int64)
    for start in range(0, rows, step):
        count = min(step, rows - start)
        _centre(rf[start : start + count], flat, work)
        r2c(work, spectra, axes, True, 1.0, 1)
        sums[:] = 0
        for row in range(count):
            if length % 2 == 0:
                parts[row, length] /= 2  # the Nyquist bin is as much negative as positive
            for fold in range(0, parts.shape[1], 2 * bins):
                for k in range(min(2 * bins, parts.shape[1] - fold)):
                    sums[row, k] += parts[row, np.uint64(fold + k)]
        c2c(folded, folded, axes, False, 2 / length, 1)
        for row in range(count):
            for k in range(len(mixer)):
                out[start + row, k] = folded[row, np.uint64(first + k)] * mixer[k]


@kernel
def _centre(rows: np.ndarray, taper: np.ndarray, out: np.ndarray) -> None:
    """Take away each row's ADC offset, which is its tapered mean, and taper it."""
    total = np.float32(0)
    for k in range(len(taper)):
        total += taper[k]
    for row in range(len(rows)):
        offset = np.float32(0)
        for k in range(len(taper)):
            offset += rows[row, k] * taper[k]
        offset /= total
        for k in range(len(taper)):
            out[row, k] = (rows[row, k] - offset) * taper[k]


@kernel
def _copy_columns(source: np.ndarray, first: int, out: np.ndarray, count: int) -> None:
    # Unsigned indices spare numba the check for negative ones, which stops vectorisation.
    for row in range(len(source)):
        for k in range(count):
            out[row, k] = source[row, np.uint64(first + k)]


@kernel
def highpass(values: np.ndarray, slots: np.ndarray, reach: int) -> None:
    """Take from each row the local mean of local means, over the rows within ``reach`` slots."""
    rows, columns = values.shape
    width = min(columns, 128)
    strip = np.zeros((rows, width), np.float32)
    means = np.empty_like(strip)
    for first in range(0, columns, width):
        count = min(width, columns - first)
        _copy_columns(values, first, strip, count)
        _local_mean(strip, slots, reach, means)
        _local_mean(means, slots, reach, strip)
        for row in range(rows):
            for k in range(count):
                values[row, np.uint64(first + k)] -= strip[row, k]


@kernel
def _local_mean(values: np.ndarray, slots: np.ndarray, reach: int, out: np.ndarray) -> None:
    rows, columns = values.shape
    total = np.zeros(columns)  # float64, or a strong wall's rounding errors would pile up
    oldest = newest = 0
    for row in range(rows):
        while newest < rows and slots[newest] <= slots[row] + reach:
            for k in range(columns):
                total[k] += values[newest, k]
            newest += 1
        while slots[oldest] < slots[row] - reach:
            for k in range(columns):
                total[k] -= values[oldest, k]
            oldest += 1
        scale = 1 / (newest - oldest)
        for k in range(columns):
            out[row, k] = total[k] * scale


@kernel
def bridge(pulses: np.ndarray, present: np.ndarray, longest: int, context: int) -> None:
    """Fill gaps of up to ``longest`` rows by carrying each column's Doppler on from both sides.

    The step from one row to the next is the lag-one correlation over ``context`` rows either side.
    That is exact for one target in a range bin, and shrinks towards zero for noise.
    """
    rows, columns = pulses.shape
    before = -1
    for after in range(rows):
        if not present[after]:
            continue
        span = after - before
        if before >= 0 and 1 < span <= longest + 1:
            for k in range(columns):
                lag, energy = 0j, 1e-300
                for row in range(max(0, before - context), min(rows - 1, after + context)):
                    if present[row] and present[row + 1]:
                        old, new = np.complex128(pulses[row, k]), np.complex128(pulses[row + 1, k])
                        lag += new * np.conj(old)
                        energy += (old.real**2 + old.imag**2 + new.real**2 + new.imag**2) / 2
                turn = lag * (1 / energy)
                forward, backward = (
                    np.complex128(pulses[before, k]),
                    np.complex128(pulses[after, k]),
                )
                for step in range(1, span):
                    forward *= turn
                    backward *= np.conj(turn)
                    pulses[before + step, k] += forward * (1 - step / span)
                    pulses[after - step, k] += backward * (1 - step / span)
        before = after


@kernel
def pulse_power(profiles: np.ndarray, out: np.ndarray) -> None:
    """``out = sum(abs(profiles) ** 2, axis=1)`` for profiles of (pulse, antenna, range)."""
    pulses, antennas, bins = profiles.shape
    parts = profiles.view(np.float32)
    for pulse in range(pulses):
        for k in range(bins):
            out[pulse, k] = 0
        for antenna in range(antennas):
            for k in range(bins):
                re, im = parts[pulse, antenna, 2 * k], parts[pulse, antenna, 2 * k + 1]
                out[pulse, k] += re * re + im * im
