"""Measured false-alarm rates over the one asked for, on simulated white noise.

``python -m benchmarks.false_alarms [PFA]``
"""

import sys

import numpy as np

import radardsp as rd

FMCW = rd.FMCW(
    start_frequency=60e9, slope=60e12, sample_rate=5e6, chirp_period=2e-4, frame_period=0.1
)
UWB = rd.UWB(carrier_frequency=4.3e9, sample_rate=16.387e9, prf=240.0)
BASEBAND = rd.UWB(carrier_frequency=7.29e9, sample_rate=2.916e9, prf=240.0)
BURSTS, PULSES = ("frame", "chirp", "rx", "fast_time"), ("sample", "time", "rx", "range")
DETECTORS = [
    {"method": method, "dims": dims}
    for dims in (None, "range", "velocity")
    for method in ("ca", "go", "so", "os")
]
# Radar, dims, the shape of one map's samples, whether they are complex, and the map's options.
SCENES = {
    "Bursts, 1 antenna": (FMCW, BURSTS, (64, 1, 128), True, {}),
    "Bursts, 12 antennas": (FMCW, BURSTS, (64, 12, 128), True, {}),
    "Bursts, 12 antennas, three-pulse canceller": (
        FMCW,
        BURSTS,
        (64, 12, 64),
        True,
        {"clutter": "mti"},
    ),
    "Bursts, real ADC, 3 antennas": (FMCW, BURSTS, (64, 3, 64), False, {}),
    "Continuous FMCW, 1 antenna": (
        FMCW,
        (*PULSES[:3], "fast_time"),
        (2000, 1, 32),
        True,
        {"window": 0.02},
    ),
    "UWB baseband, 1 s": (BASEBAND, PULSES, (240, 1, 64), True, {}),
    "UWB baseband, 1 s, 12 antennas": (BASEBAND, PULSES, (240, 12, 64), True, {}),
    "UWB RF, 1 s": (UWB, PULSES, (240, 1, 288), False, {}),
    'UWB baseband, `chain="sercnet"`': (BASEBAND, PULSES, (240, 1, 64), True, {"chain": "sercnet"}),
}


def noise(radar, dims, shape, is_complex=True, seed=0):
    rng = np.random.default_rng(seed)
    samples = rng.standard_normal((*shape[:-1], shape[-1] * (1 + is_complex)), np.float32)
    return rd.from_array(samples.view("c8") if is_complex else samples, radar, dims=dims)


def ratios(scene, pfa, alarms=1000):
    """Return each detector's rate over ``pfa``, from enough noise for this many alarms."""
    radar, dims, shape, is_complex, options = scene
    found, cells = np.zeros(len(DETECTORS)), 0
    while cells * pfa < alarms:
        raw = noise(radar, dims, (2**22 // np.prod(shape), *shape), is_complex, seed=cells)
        power = rd.range_doppler(raw, **options)
        found += [rd.cfar(power, pfa=pfa, **detector).values.sum() for detector in DETECTORS]
        cells += power.size
    return found / (cells * pfa)


if __name__ == "__main__":
    pfa = float(sys.argv[1]) if sys.argv[1:] else 1e-4
    print("| Noise | Both axes: CA, GO, SO, OS | Range | Velocity |\n" + "|---" * 4 + "|")
    for name, scene in SCENES.items():
        groups = ratios(scene, pfa).reshape(3, 4)
        print(
            f"| {name} |",
            *(", ".join(f"{r:.2f}" for r in group) + " |" for group in groups),
            flush=True,
        )
