"""The Doppler kernel: taper, FFT along slow time and power, on tiles that stay in the L1 cache.

A tile is every pulse of 16 range bins. The plain definition is in tests/dsp/references.py.
"""

import numpy as np
from rocket_fft import c2c

from ..runtime import kernel
from ..simd import LANES, Pointer, address, at, load, shuffle, splat, store, zeros
from .tiles import ROW, radix4, tables

_evens, _odds = shuffle(range(0, ROW, 2)), shuffle(range(1, ROW, 2))


def doppler_power(
    profiles: np.ndarray,
    starts: np.ndarray,
    taper: np.ndarray,
    demean: bool,
    cube: np.ndarray,
    by_velocity: np.ndarray,
    by_range: np.ndarray,
) -> None:
    """Doppler power of the windows at ``starts``, summed over antennas, with zero in the middle.

    ``profiles`` is (pulse, antenna, range) and ``cube`` is (window, velocity, range); a cube with
    room for one window gets the sum of all. The last two get each window's marginal sums.
    """
    _doppler_power(
        profiles, starts, taper, demean, *tables(cube.shape[1]), cube, by_velocity, by_range
    )


@kernel
def _doppler_power(
    profiles: np.ndarray,
    starts: np.ndarray,
    taper: np.ndarray,
    demean: bool,
    roots: np.ndarray,
    order: np.ndarray,
    cube: np.ndarray,
    by_velocity: np.ndarray,
    by_range: np.ndarray,
) -> None:
    _, antennas, bins = profiles.shape
    speeds = len(order)
    order = (order + speeds // 2) % speeds
    # Calling the library has a price, which several tiles share.
    tiles = min(max(1, (256 if len(roots) else 1024) // speeds), -(-bins // LANES))
    work = np.empty((tiles, speeds, LANES), np.complex64)
    power = np.empty((tiles, speeds, LANES), np.float32)
    totals = np.empty((speeds, LANES), np.float32)
    axes = np.ones(1, np.int64)
    for window in range(len(starts)):
        totals[:] = 0
        for first in range(0, bins, tiles * LANES):
            count = min(tiles, -(-(bins - first) // LANES))
            power[:] = 0
            for antenna in range(antennas):
                start = 2 * ((starts[window] * antennas + antenna) * bins + first)
                source = at(address(profiles), start)
                _gather(source, 2 * antennas * bins, 2 * (bins - first), len(taper), work[:count])
                if not len(roots):
                    for tile in range(count):
                        _taper(address(work[tile]), speeds, taper, demean)
                    c2c(work[:count], work[:count], axes, False, 1.0, 1)
                for tile in range(count):
                    if len(roots):
                        _taper(address(work[tile]), speeds, taper, demean)
                        radix4(address(work[tile]), roots)
                    _add_power(address(work[tile]), speeds, address(power[tile]))
            spread = window >= len(cube)
            out = cube[0 if spread else window]
            _store(power[:count], order, first, spread, out, totals, by_range[window])
        for row in range(speeds):
            total = np.float32(0)
            for lane in range(LANES):
                total += totals[row, lane]
            by_velocity[window, order[row]] = total


@kernel
def _gather(source: Pointer, stride: int, floats: int, pulses: int, tiles: np.ndarray) -> None:
    """Copy rows of up to ``floats`` into tiles, with zeros beyond."""
    size = tiles.shape[1] * ROW
    for pulse in range(pulses):
        for tile in range(len(tiles)):
            row = at(source, pulse * stride + tile * ROW)
            out = at(address(tiles), tile * size + pulse * ROW)
            left = floats - tile * ROW
            if left >= ROW:
                store(out, 0, load(row, 0))
                store(out, LANES, load(row, LANES))
            else:
                store(out, 0, zeros())
                store(out, LANES, zeros())
                for k in range(left):
                    out[k] = row[k]


@kernel
def _taper(tile: Pointer, rows: int, taper: np.ndarray, demean: bool) -> None:
    """``tile = (tile - mean) * taper``, padded with zeros to ``rows``."""
    pulses = len(taper)
    low = high = zeros()
    if demean:
        for pulse in range(pulses):
            low += load(tile, pulse * ROW)
            high += load(tile, pulse * ROW + LANES)
        scale = splat(np.float32(1 / pulses))
        low, high = low * scale, high * scale
    for pulse in range(pulses):
        weight, index = splat(taper[pulse]), pulse * ROW
        store(tile, index, (load(tile, index) - low) * weight)
        store(tile, index + LANES, (load(tile, index + LANES) - high) * weight)
    for index in range(pulses * ROW, rows * ROW, LANES):
        store(tile, index, zeros())


@kernel
def _add_power(tile: Pointer, rows: int, power: Pointer) -> None:
    for row in range(rows):
        low, high = load(tile, row * ROW), load(tile, row * ROW + LANES)
        real, imag = _evens(low, high), _odds(low, high)
        store(power, row * LANES, load(power, row * LANES) + real * real + imag * imag)


@kernel
def _store(
    power: np.ndarray,
    order: np.ndarray,
    first: int,
    add: bool,
    out: np.ndarray,
    totals: np.ndarray,
    by_range: np.ndarray,
) -> None:
    """Write or add tiles of power to ``out``, from column ``first``, and keep both their sums."""
    speeds, bins = out.shape
    sums = address(totals)
    for tile in range(len(power)):
        column, source, total = first + tile * LANES, address(power[tile]), zeros()
        for row in range(speeds):
            values, target = load(source, row * LANES), at(address(out), order[row] * bins + column)
            total += values
            store(sums, row * LANES, load(sums, row * LANES) + values)
            if column + LANES <= bins:
                store(target, 0, values + load(target, 0) if add else values)
            else:
                for k in range(bins - column):
                    target[k] = source[row * LANES + k] + (target[k] if add else np.float32(0))
        store(source, 0, total)
        for k in range(min(LANES, bins - column)):
            by_range[column + k] = source[k]
