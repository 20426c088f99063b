"""The worst error in a simulated target's angle: ``python -m benchmarks.angle_errors``."""

from itertools import product

import numpy as np

import radardsp as rd
from radardsp.antennas import board
from radardsp.axes import SPEED_OF_LIGHT

SLOT = 1e-4  # seconds between two transmitters' chirps
# A board, its band, and the TX masks in firing order.
BOARDS = [
    ("AWR1642BOOST", 77e9, (1, 2)),
    ("AWR1843BOOST", 77e9, (1, 4, 2)),
    ("IWR6843ISK", 60e9, (1, 2, 4)),
    ("IWR6843ODS", 60e9, (1, 2, 4)),
    ("IWR6843AOP", 60e9, (1, 2, 4)),
]


def scene(name, start, masks, targets, shape=(1, 32, 64), noise=0.3):
    """Simulate (range, velocity, angle, elevation) targets from each channel's exact path."""
    antennas, (frames, loops, samples) = board(name), shape
    radar = rd.FMCW(
        start_frequency=start,
        slope=30e12,
        sample_rate=samples / 32e-6,
        chirp_period=SLOT * len(masks),
        frame_period=0.05,
    )
    fired = [list(antennas.tx).index(mask) for mask in masks]
    # Facing the board, x is to the right, so the radar's own right is -x.
    tx, rx = (
        np.pad(antennas.spacing * antennas.positions(side), ((0, 0), (0, 1)))
        for side in ("tx", "rx")
    )
    time = SLOT * np.arange(loops * len(masks)).reshape(loops, -1, 1, 1)
    frequency = start + radar.slope * np.arange(samples) / radar.sample_rate
    rng = np.random.default_rng(0)
    beat = noise * rng.standard_normal((frames, loops, len(masks), len(rx), 2 * samples)).view(
        "c16"
    )
    for distance, velocity, *angles in targets:
        right, up = np.sin(np.radians(angles))
        place = (distance + velocity * time) * [-right, up, np.sqrt(1 - right**2 - up**2)]
        path = sum(np.linalg.norm(place - end, axis=-1) for end in (tx[fired, None], rx))
        echo = np.exp(2j * np.pi * frequency * path[..., None] / SPEED_OF_LIGHT)
        beat += echo * antennas.channel_gains()[fired, :, None]
    raw = rd.from_array(beat, radar, dims=("frame", "chirp", "tx", "rx", "fast_time"))
    return raw.assign_coords(tx=list(masks), rx=list(antennas.rx))


def top_speed(start, masks):
    return SPEED_OF_LIGHT / (4 * start * SLOT * len(masks))


def errors(name, start, masks, angles, shares):
    """Return the worst error of the FFT map, the Capon map and the points, in degrees."""
    found = []
    for angle, share in product(angles, shares):
        raw = scene(name, start, masks, [(3.0, share * top_speed(start, masks), angle, 10)])
        maps = (rd.range_angle(raw, antennas=name, method=method) for method in ("fft", "capon"))
        peaks = [power.angle.values[power.values.max(axis=(0, 2)).argmax()] for power in maps]
        found.append(np.array([*peaks, rd.detections(raw, antennas=name).angle.values[0]]) - angle)
    return abs(np.array(found)).max(axis=0)


if __name__ == "__main__":
    print("| Board | TX | FFT map | Capon map | Points |\n" + "|---" * 5 + "|")
    for name, start, masks in BOARDS:
        worst = errors(name, start, masks, np.linspace(-60, 60, 14), np.linspace(-1.8, 1.8, 19))
        print(f"| {name} | {len(masks)} |", *(f"{error:.1f} |" for error in worst))
