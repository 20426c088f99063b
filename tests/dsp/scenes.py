"""Closed-form echoes of point targets, independent of the simulator and of the code under test."""

import numpy as np

import radardsp as rd

C = 299_792_458.0


def uwb(targets, *, rf, prf, pulses, samples=None, carrier=None):
    """Targets are (range at t = 0, velocity, amplitude)."""
    rate, carrier = (16.387e9, carrier or 4.3e9) if rf else (2.916e9, carrier or 7.29e9)
    radar = rd.UWB(carrier_frequency=carrier, sample_rate=rate, prf=prf, range_start=0.5)
    ranges = 0.5 + C / (2 * rate) * np.arange(samples or (432 if rf else 77))
    time = np.arange(pulses)[:, None] / prf
    echo = 0
    for start, velocity, amplitude in targets:
        track = start + velocity * time
        envelope = amplitude * np.exp(-(((ranges - track) / 0.09) ** 2))
        echo = echo + envelope * np.exp(4j * np.pi * carrier / C * (rf * ranges - track))
    return rd.from_array(echo.real if rf else echo, radar, dims=("time", "range"))


def beat(targets, time, *, start=60e9, slope=30e12, rate=2e6, samples=64):
    frequency = start + slope * np.arange(samples) / rate
    return sum(
        amplitude * np.exp(4j * np.pi / C * frequency * (first + velocity * time[..., None]))
        for first, velocity, amplitude in targets
    )


def fmcw(
    targets, *, real=False, chirps=32, frames=None, period=4e-4, frame_period=0.05, samples=64
):
    radar = rd.FMCW(
        start_frequency=60e9,
        slope=30e12,
        sample_rate=2e6,
        chirp_period=period,
        frame_period=frame_period if frames else None,
    )
    time, dims = period * np.arange(chirps), ("time", "fast_time")
    if frames:
        time = time + frame_period * np.arange(frames)[:, None]
        dims = "frame", "chirp", "fast_time"
    signal = beat(targets, time, samples=samples)
    return rd.from_array(signal.real + 2048 if real else signal, radar, dims=dims)


# Each kind of radar, and a speed that it measures without ambiguity.
RADARS = {
    "rf 240 Hz": (lambda t: uwb(t, rf=True, prf=240.0, pulses=300), 0.9),
    "rf odd length": (lambda t: uwb(t, rf=True, prf=240.0, pulses=301, samples=421), 0.9),
    "baseband 17 Hz": (lambda t: uwb(t, rf=False, prf=17.0, pulses=170), 0.08),
    "baseband 500 Hz": (lambda t: uwb(t, rf=False, prf=500.0, pulses=500), 1.1),
    "continuous complex": (lambda t: fmcw(t, chirps=2500), 1.1),
    "continuous real": (lambda t: fmcw(t, chirps=2500, real=True), 1.1),
    "bursts complex": (lambda t: fmcw(t, frames=20), 1.1),
    "bursts real": (lambda t: fmcw(t, frames=20, real=True), 1.1),
    "bursts odd": (lambda t: fmcw(t, frames=20, chirps=33, samples=63), 1.1),
    "bursts of one": (lambda t: fmcw(t, frames=800, chirps=1, frame_period=2e-3), 0.4),
    "bursts of two": (lambda t: fmcw(t, frames=800, chirps=2, frame_period=2e-3), 0.4),
}


def step(axis):
    return float(axis[1] - axis[0])


def decibels(ratio):
    return 10 * np.log10(float(ratio) + 1e-30)
