"""FFTs of 2**n points on tiles: 16 complex signals side by side, in the lanes of two vectors.

A library has to copy its columns in and out and put them in order. A tile stays in the L1 cache
from the taper to the power, and its FFT takes a third as long. Other lengths go to the library.
"""

from functools import lru_cache
from typing import Any

import numba
import numpy as np

from ..runtime import kernel
from ..simd import LANES, Pointer, Vector, address, at, load, shuffle, splat, store

ROW = 2 * LANES  # floats in one row of a tile
_SQUARE = LANES // 2  # complex values in one vector
_LONGEST = 1024  # beyond this a tile leaves the cache, and the library is faster

_swap_pairs = shuffle(lane ^ 1 for lane in range(LANES))
_alternate = shuffle(lane + lane % 2 * LANES for lane in range(LANES))


@lru_cache(maxsize=16)
def tables(length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the roots of unity for `radix4`, or none if it cannot apply, and the output's order.

    The order is its own inverse: it gives each row's frequency, and each frequency's row.
    """
    order, roots = np.arange(length), np.empty(0)
    if length.bit_count() == 1 and length <= _LONGEST:
        roots = np.exp(2j * np.pi * order / length)
        order = order.reshape([2] * (length.bit_length() - 1)).T.flatten()
    return roots.astype(np.complex64), order


@kernel
def radix4(tile: Pointer, roots: np.ndarray) -> None:
    """The unscaled inverse FFT down a tile of 2**n rows, in place, in bit-reversed order."""
    rows = span = len(roots)
    signs = _alternate(splat(np.float32(-1)), splat(np.float32(1)))  # swapped pairs * signs = * 1j
    while span >= 4:
        leg = span // 4 * ROW
        for j in range(span // 4):
            turn = np.uint64(j * (rows // span))
            one, two, three = roots[turn], roots[turn + turn], roots[turn + turn + turn]
            for block in range(j * ROW, rows * ROW, span * ROW):
                for half in range(2):
                    x = at(tile, block + half * LANES)
                    a, b, c, d = load(x, 0), load(x, leg), load(x, 2 * leg), load(x, 3 * leg)
                    odd = _swap_pairs(b - d, b - d) * signs
                    a, b, c, d = (a + c) + (b + d), (a + c) - (b + d), (a - c) + odd, (a - c) - odd
                    if j:
                        b, c, d = _turn(b, two, signs), _turn(c, one, signs), _turn(d, three, signs)
                    store(x, 0, a)
                    store(x, leg, b)
                    store(x, 2 * leg, c)
                    store(x, 3 * leg, d)
        span //= 4
    if span == 2:
        for block in range(0, rows * ROW, 2 * ROW):
            for half in range(2):
                x = at(tile, block + half * LANES)
                a, b = load(x, 0), load(x, ROW)
                store(x, 0, a + b)
                store(x, ROW, a - b)


@kernel
def _turn(values: Vector, root: complex, signs: Vector) -> Vector:
    return values * splat(root.real) + _swap_pairs(values, values) * (splat(root.imag) * signs)


@kernel
def beat_profiles(
    beat: np.ndarray,
    weights: np.ndarray,
    roots: np.ndarray,
    order: np.ndarray,
    out: np.ndarray,
) -> None:
    """Transform the rows of ``beat``, 16 at a time, and keep the frequencies at rows ``order``.

    ``weights`` multiply the real and imaginary parts. There are at least 16 rows and 8 columns.
    """
    (rows, samples), bins = beat.shape, len(order)
    tile = np.empty((samples, LANES), np.complex64)
    chirps, frequencies = 2 * samples * np.arange(_SQUARE), ROW * order
    one = splat(np.float32(1))
    for start in range(0, rows, LANES):
        first = min(start, rows - LANES)  # a last, partial tile overlaps the one before
        for half in range(2):
            source = at(address(beat), 2 * samples * (first + half * _SQUARE))
            for k in range(0, samples, _SQUARE):
                scale = load(address(weights), 2 * k)
                target = at(address(tile), k * ROW + half * LANES)
                _transpose(at(source, 2 * k), chirps, 0, scale, target, ROW)
        radix4(address(tile), roots)
        for half in range(2):
            target = at(address(out), 2 * bins * (first + half * _SQUARE))
            for column in range(0, bins, _SQUARE):
                k = min(column, bins - _SQUARE)
                source = at(address(tile), half * LANES)
                _transpose(source, frequencies, k, one, at(target, 2 * k), 2 * bins)


def _exchange(floats: int) -> Any:
    """Return what swaps the odd runs of this many floats in one vector with the even in another."""
    low = shuffle(lane + (LANES - floats) * bool(lane & floats) for lane in range(LANES))
    high = shuffle(lane + (LANES if lane & floats else floats) for lane in range(LANES))
    return numba.njit(lambda x, y: (low(x, y), high(x, y)))


_ones, _twos, _fours = map(_exchange, (2, 4, 8))


@kernel
def _transpose(
    source: Pointer, rows: np.ndarray, first: int, scale: Vector, out: Pointer, stride: int
) -> None:
    """Transpose 8 by 8 complex values, whose rows start at ``rows[first:]``."""

    def row(index: int) -> Vector:
        return load(source, rows[np.uint64(first + index)]) * scale

    (a, b), (c, d) = _ones(row(0), row(1)), _ones(row(2), row(3))
    (e, f), (g, h) = _ones(row(4), row(5)), _ones(row(6), row(7))
    (a, c), (b, d), (e, g), (f, h) = _twos(a, c), _twos(b, d), _twos(e, g), _twos(f, h)
    (a, e), (b, f), (c, g), (d, h) = _fours(a, e), _fours(b, f), _fours(c, g), _fours(d, h)
    store(out, 0, a)
    store(out, stride, b)
    store(out, 2 * stride, c)
    store(out, 3 * stride, d)
    store(out, 4 * stride, e)
    store(out, 5 * stride, f)
    store(out, 6 * stride, g)
    store(out, 7 * stride, h)
