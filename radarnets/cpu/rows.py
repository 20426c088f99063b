"""Elementwise steps on one channels-last row of pixels, each beside its gradient.

``affine`` holds scales and then shifts; ``moments`` holds sums and then sums of squares.
"""

from typing import NamedTuple

import numpy as np

from radardsp.runtime import kernel
from radardsp.simd import LANES, Pointer, if_less, load, splat, store, zeros


class Row(NamedTuple):
    """Where to write: channel ``c`` of a pixel is at ``data[pixel * step + c * spread]``.

    That holds for the first channel of each vector; the others follow it.
    """

    data: Pointer
    step: int
    spread: int


@kernel
def clear(target: Pointer, count: int) -> None:
    for i in range(count):
        target[i] = 0


@kernel
def floor_of(relu: int) -> np.float32:
    return np.float32(0 if relu else -np.inf)


@kernel
def activate(out: Row, x: Pointer, affine: Pointer, pixels: int, channels: int, relu: int) -> None:
    """``out = relu(x * scale + shift)``. Images, with their few channels, are only copied."""
    if channels < LANES:
        for i in range(pixels * channels):
            out.data[i] = x[i]
        return
    floor = splat(floor_of(relu))
    for c in range(0, channels, LANES):
        scale, shift = load(affine, c), load(affine, channels + c)
        for pixel in range(pixels):
            z = load(x, pixel * channels + c) * scale + shift
            store(out.data, pixel * out.step + c * out.spread, if_less(z, floor, floor, z))


@kernel
def activate_backward(
    d_x: Pointer,
    d_out: Pointer,
    d_affine: Pointer,
    x: Pointer,
    affine: Pointer,
    pixels: int,
    channels: int,
    relu: int,
) -> None:
    """Write ``d_x``, which may be ``d_out`` itself, and add to ``d_affine``."""
    floor = splat(floor_of(relu))
    for c in range(0, channels, LANES):
        scale, shift = load(affine, c), load(affine, channels + c)
        d_scale = d_shift = zeros()
        for pixel in range(pixels):
            i = pixel * channels + c
            value = load(x, i)
            d_z = if_less(floor, value * scale + shift, load(d_out, i), zeros())
            d_scale += d_z * value
            d_shift += d_z
            store(d_x, i, d_z * scale)
        store(d_affine, c, load(d_affine, c) + d_scale)
        store(d_affine, channels + c, load(d_affine, channels + c) + d_shift)


@kernel
def add_moments(moments: Pointer, y: Pointer, pixels: int, channels: int) -> None:
    for c in range(0, channels, LANES):
        total = squares = zeros()
        for pixel in range(pixels):
            value = load(y, pixel * channels + c)
            total += value
            squares += value * value
        store(moments, c, load(moments, c) + total)
        store(moments, channels + c, load(moments, channels + c) + squares)


@kernel
def moments_backward(
    out: Row, d_y: Pointer, y: Pointer, d_moments: Pointer, pixels: int, channels: int
) -> None:
    """The whole gradient of ``y``: its own, and what reaches it through its moments."""
    for c in range(0, channels, LANES):
        d_total, d_squares = load(d_moments, c), load(d_moments, channels + c)
        slope = d_squares + d_squares
        for pixel in range(pixels):
            i = pixel * channels + c
            store(
                out.data,
                pixel * out.step + c * out.spread,
                load(y, i) * slope + d_total + load(d_y, i),
            )
