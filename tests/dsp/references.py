"""Each kernel beside its plain numpy definition.

A case takes a random generator and two sizes, and returns the kernel and the reference as
functions of no arguments.
"""

import numpy as np
from scipy.signal import hilbert

from radardsp.dsp import doppler, kernels


def noise(rng, *shape, real=False):
    values = rng.standard_normal((*shape, 2), np.float32)
    return values[..., 0].copy() if real else values.view(np.complex64)[..., 0]


def into(shape, dtype, kernel, *arguments):
    def run():
        kernel(*arguments, out := np.empty(shape, dtype))
        return out

    return run


def complex_beat_profiles(rng, rows, n):
    beat, taper, first = noise(rng, rows, n), noise(rng, n, real=True), n % 3
    ours = into((rows, n - first), "c8", kernels.complex_beat_profiles, beat, taper, first)
    return ours, lambda: np.fft.fft(beat * taper).conj()[:, first:]


def real_beat_profiles(rng, rows, n):
    beat, taper = noise(rng, rows, n, real=True) + 9, rng.random(n, np.float32) + 1
    ours = into((rows, n // 2 - 1), "c8", kernels.real_beat_profiles, beat, taper, 1)
    offset = np.average(beat, 1, taper, keepdims=True)
    return ours, lambda: np.fft.rfft((beat - offset) * taper).conj()[:, 1 : n // 2]


def rf_profiles(rng, rows, n):
    rf, bins = noise(rng, rows, n, real=True), -(-n // 4)
    mixer = noise(rng, bins - 1)

    def reference():
        return hilbert(rf - rf.mean(1, keepdims=True), 4 * bins)[:, ::4][:, 1:] * mixer

    arguments = rf, 4 * bins, 4, mixer, 1
    return into((rows, bins - 1), "c8", kernels.rf_profiles, *arguments), reference


def highpass(rng, rows, n):
    values, slots = noise(rng, rows, n, real=True), rng.integers(1, 3, rows).cumsum()
    near = abs(slots[:, None] - slots) <= 9
    mean = near / near.sum(1, keepdims=True)

    def ours():
        kernels.highpass(out := values.copy(), slots, 9)
        return out

    return ours, lambda: values - mean @ (mean @ values)


def bridge(rng, rows, n):
    tones = noise(rng, n) * np.exp(1j * np.arange(rows)[:, None] * rng.uniform(-3, 3, n))
    present = (np.arange(rows) % 9 < 6) | (np.arange(rows) == rows - 1)
    holed = (tones * present[:, None]).astype(np.complex64)

    def ours():
        kernels.bridge(out := holed.copy(), present, 3, 8)
        return out

    return ours, lambda: tones


def pulse_power(rng, rows, n):
    profiles = noise(rng, rows, 3, n)
    return into((rows, n), "f4", kernels.pulse_power, profiles), lambda: (abs(profiles) ** 2).sum(1)


def doppler_power(rng, rows, n):
    profiles, starts = noise(rng, rows + 5, 2, n), np.array([0, 2, 5])
    speeds = 1 << (rows - 1).bit_length() if n % 3 else rows
    taper, demean, summed = noise(rng, rows, real=True), rows % 2 == 0, n % 2

    def ours():
        cube = np.empty((1 if summed else 3, speeds, n), "f4")
        by_velocity, by_range = np.empty((3, speeds), "f4"), np.empty((3, n), "f4")
        doppler.doppler_power(profiles, starts, taper, demean, cube, by_velocity, by_range)
        return cube, by_velocity, by_range

    def reference():
        windows = np.stack([profiles[start : start + rows] for start in starts])
        windows = (windows - demean * windows.mean(1, keepdims=True)) * taper[:, None, None]
        spectra = np.fft.fftshift(np.fft.fft(windows.conj(), speeds, 1), 1)
        power = (abs(spectra) ** 2).sum(2)
        return power.sum(0, keepdims=True) if summed else power, power.sum(2), power.sum(1)

    return ours, reference


CASES = {
    case.__name__: case
    for case in (
        complex_beat_profiles,
        real_beat_profiles,
        rf_profiles,
        highpass,
        bridge,
        pulse_power,
        doppler_power,
    )
}
