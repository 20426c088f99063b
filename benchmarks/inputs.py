"""Simulated inputs for the signal-processing benchmarks, made on the spot."""

from pathlib import Path

import numpy as np

import radardsp as rd
from radardsp.axes import SPEED_OF_LIGHT

PULSON = rd.UWB(carrier_frequency=4.3e9, sample_rate=16.387e9, prf=240.0)


def dca1000_words(frames=64, loops=128, tx=3, rx=4, samples=256):
    """Two-lane complex words of a wall, a mover and noise, as (frame, loop, tx, rx, word)."""
    rng = np.random.default_rng(0)
    loop, sample = np.arange(loops)[:, None, None, None], np.arange(samples)
    echo = 900 * np.exp(0.5j * sample) + 200 * np.exp(1.1j * sample - 0.7j * loop)
    pairs = np.broadcast_to(echo, (loops, tx, rx, samples)).reshape(-1, 2)
    words = np.hstack([pairs.real, pairs.imag]).astype(np.int16).reshape(loops, tx, rx, -1)
    return words + rng.integers(-20, 21, (frames, *words.shape), np.int16)


def write_dca1000(folder, words, repeats=1, lanes=2):
    """Write the words, ``repeats`` times over, with their .cfg; return the capture's path."""
    frames, loops, tx, rx, count = words.shape
    chirps = "".join(f"chirpCfg {i} {i} 0 0 0 0 0 {1 << i}\n" for i in range(tx))
    Path(folder, "radar.cfg").write_text(
        f"channelCfg {2**rx - 1} {2**tx - 1} 0\nadcCfg 2 1\nadcbufCfg -1 0 0 {lanes == 2:d} 1\n"
        f"profileCfg 0 77 20 6 {10 + count / 20} 0 0 30 1 {count // 2} 10000 0 0 30\n{chirps}"
        f"frameCfg 0 {tx - 1} {loops} {frames * repeats} 100 1 0\n"
    )
    path = Path(folder, "adc_data.bin")
    with path.open("wb") as file:
        for _ in range(repeats):
            words.tofile(file)
    return path


def rf_recordings(count, pulses=1200, samples=864):
    """PulsON's 3.1 to 4.8 GHz pulse off a wall, a torso and a limb, as (sample, time, range)."""
    rng = np.random.default_rng(0)
    time = np.arange(pulses)[:, None] / PULSON.prf
    delay = np.arange(samples) / PULSON.sample_rate
    rf = 1e-5 * rng.standard_normal((count, pulses, samples), np.float32)
    for recording in rf:
        torso = rng.uniform(1, 2) + rng.uniform(0.5, 1) * time
        for track, amplitude in (7.0, 10), (torso, 1), (torso + 0.2 * np.sin(6 * time), 0.3):
            lag = (delay - 2 * track / SPEED_OF_LIGHT).astype(np.float32)
            recording += (
                amplitude * np.exp(-((lag / 4e-10) ** 2)) * np.cos(2 * np.pi * 3.95e9 * lag)
            )
    return rd.from_array(rf, PULSON, dims=("sample", "time", "range"))
