"""How often rd.breathing is right on simulated scenes: python -m benchmarks.breathing_trials [N]

The scenes are built here, apart from the simulator's own breathing, on small radars of each kind.
"""

import sys

import numpy as np
from scipy.ndimage import gaussian_filter1d

import radardsp as rd
from radardsp.simulate import Sensor

SENSORS = {
    "UWB RF, 4.3 GHz": Sensor(
        rd.UWB(carrier_frequency=4.3e9, sample_rate=12e9, prf=8.0, range_start=0.4), 256, real=True
    ),
    "UWB baseband, 7.3 GHz": Sensor(
        rd.UWB(carrier_frequency=7.29e9, sample_rate=2.9e9, prf=17.0), 72
    ),
    "FMCW continuous, 24 GHz": Sensor(
        rd.FMCW(start_frequency=24e9, slope=1e12, sample_rate=32e3, chirp_period=0.01), 32
    ),
    "FMCW bursts, 60 GHz": Sensor(
        rd.FMCW(
            start_frequency=60e9, slope=2e13, sample_rate=1e6, chirp_period=2e-3, frame_period=0.05
        ),
        64,
        real=True,
        chirps=4,
    ),
}
PEOPLE = ["calm", "weak", "restless", "lost frames", "drift", "fan", "passer-by"]
EMPTY = ["noise", "lost frames", "drift", "ripple", "fan", "curtain", "passer-by"]


def scene(sensor, trouble, person, seed, duration=60.0):
    """Return raw frames, and the rate and range of the person who may be in them."""
    rng = np.random.default_rng([seed, person, len(trouble)])
    t = sensor.times(duration)

    def smooth(seconds):
        coarse = np.arange(-5 * seconds, duration + 5 * seconds, seconds / 8)
        values = gaussian_filter1d(rng.standard_normal(coarse.size), 8)
        return np.interp(t, coarse, values) * np.sqrt(16 * np.sqrt(np.pi))

    def during(start, seconds):
        return np.clip((t - start) / seconds, 0, 1)

    rate, distance = rng.uniform(6, 40) / 60, rng.uniform(0.8, 1.8)
    walls = np.r_[0.45, distance + rng.uniform(-0.1, 0.1), rng.uniform(0.6, 3.4, 4)]
    tracks = [wall + 0 * t for wall in walls]
    amplitudes = [30.0, *rng.uniform(1, 10, 5)]
    if person:
        phase = 2 * np.pi * rate * np.cumsum((1 + 0.04 * smooth(4)) * np.diff(t, prepend=0))
        rate = phase[-1] / (2 * np.pi * t[-1])
        chest = np.sin(phase) + rng.uniform(0, 0.4) * np.sin(2 * phase + rng.uniform(0, 7))
        chest = rng.uniform(0.5e-3, 5e-3) * (1 + 0.1 * smooth(4)) * chest + 3e-4 * smooth(5)
        chest += 1e-4 * np.sin(2 * np.pi * rng.uniform(0.9, 1.6) * t)  # the heart
        body = 0 * t
        for start in rng.uniform(0, duration - 5, 2 * (trouble == "restless")):
            moved = during(start, rng.uniform(2, 6))
            body += 0.03 * (moved * rng.normal() + np.sin(np.pi * moved) * smooth(0.2))
        for offset, share, size in (0, 1, 1), (0.07, 0.6, 0.5), (-0.05, 0.2, 0.4), (0.9, 1, 0.15):
            tracks.append(distance + offset + rng.uniform(-0.01, 0.01) + share * chest + body)
            amplitudes.append(size * (0.03 if trouble == "weak" else 1))
    if trouble == "fan":
        turn, place = 2 * np.pi * rng.uniform(5, 25) * t, rng.uniform(2.6, 3.3)
        tracks += [place + 0.02 * np.sin(turn + blade * 2 * np.pi / 3) for blade in range(3)]
        tracks.append(place + 2e-4 * np.sin(turn))
        amplitudes += [1.0, 0.9, 1.1, 3.0]
    if trouble == "curtain":
        tracks.append(rng.uniform(1, 3) + rng.uniform(1e-3, 0.02) * smooth(rng.uniform(0.3, 2)))
        amplitudes.append(1.0)
    if trouble == "passer-by":
        tracks.append(2.4 + 9 * abs(2 * during(rng.uniform(0, duration - 15), 15) - 1))
        amplitudes.append(3.0 * (tracks[-1] < 3.6))
    amplitudes = np.stack([a + 0 * t for a in amplitudes], 1)
    echoes = sensor.echoes(np.stack(tracks, 1), amplitudes)
    if trouble == "drift":
        walk = rng.standard_normal((t.size, 2)).cumsum(0) @ [0.03, 0.1j] / np.sqrt(t.size)
        echoes *= np.exp(walk + 0.2j * smooth(20))[:, None]
    if trouble == "ripple":  # a regulator or a heater that cycles at a breathing rate
        echoes *= np.exp(0.01 * np.exp(1j * rng.uniform(0, 7)) * np.sin(2 * np.pi * rate * t))[
            :, None
        ]
    raw = sensor.frames(echoes, 0.02, rng)
    if trouble == "lost frames":
        times, gap = raw[raw.dims[0]].values, rng.uniform(5, duration - 10)
        raw = raw[(rng.uniform(size=len(raw)) > 0.2) & ((times < gap) | (times > gap + 4))]
    return raw, rate, distance


def verdict(sensor, trouble, person, seed, duration=60.0):
    """Right is within 0.15 m, and within one breath a minute or 5%."""
    raw, rate, distance = scene(sensor, trouble, person, seed, duration)
    found = rd.breathing(raw)
    if not found.present:
        return "missed" if person else "right"
    close = abs(found.rate - rate) < max(1 / 60, 0.05 * rate) and abs(found.range - distance) < 0.15
    return "right" if person and close else "wrong"


def main(trials=40, first_seed=2000):
    print("| Scene |", " | ".join(SENSORS), "|\n" + "|---" * (1 + len(SENSORS)) + "|")
    for person, troubles in (True, PEOPLE), (False, EMPTY):
        for trouble in troubles:
            cells = []
            for sensor in SENSORS.values():
                seeds = range(first_seed, first_seed + trials)
                found = [verdict(sensor, trouble, person, seed) for seed in seeds]
                counts = [found.count(kind) for kind in ("right", "missed", "wrong")]
                cells.append(" / ".join(map(str, counts if person else counts[2:])))
            print(
                f"| {'Person' if person else 'Nobody'}, {trouble} |",
                " | ".join(cells),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
