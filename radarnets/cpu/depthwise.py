"""The kernels of ``plain.convolve`` for filters that act on each channel by itself.

The row functions are inlined with constant numbers of taps for 3x3 filters. The compiler then
unrolls their loops, and keeps the weights or their gradients in registers along a whole row.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from radardsp.runtime import kernel
from radardsp.simd import LANES, NARROW, Pointer, at, if_less, inline, instruction, prefetch, store
from radardsp.simd import load_narrow as load
from radardsp.simd import splat_narrow as splat

from .bridge import Operation
from .rows import clear, floor_of
from .windows import Ahead, Plan, Ring, load_gradients, load_inputs, padded_ring, read_plan, row_of

LARGEST_SIZE = 7


@instruction(types.CPointer(types.float32))
def _vector_for_each_tap(builder: Any) -> Pointer:
    return cgutils.alloca_once(builder, ir.FloatType(), LARGEST_SIZE**2 * NARROW)


@inline
def _plane(ring: Ring, c: int) -> int:
    return (c - c % LANES) * ring.spread + c % LANES


@inline
def _forward_row(
    size: int,
    out: Pointer,
    moments: Pointer,
    inputs: Ring,
    top: int,
    weights: Pointer,
    following: Pointer,
    p: Plan,
) -> None:
    taps, channels, done = _vector_for_each_tap(), p.channels, 0
    for c in range(0, channels, NARROW):
        for tap in range(size * size):
            store(taps, tap * NARROW, load(weights, tap * channels + c))
        plane = _plane(inputs, c)
        total = squares = splat(np.float32(0))
        for pixel in range(p.out_width):
            # A stride of 2 reads four lines of input for each line of output.
            prefetch(following, done * p.stride * p.stride)
            prefetch(following, done * p.stride * p.stride + 2 * NARROW)
            prefetch(out, done + p.out_width * channels)
            done += NARROW
            value = splat(np.float32(-0.0))
            for dy in range(size):
                row = row_of(inputs, top + dy, pixel * p.stride * LANES + plane)
                for dx in range(size):
                    value += load(row, dx * LANES) * load(taps, (dy * size + dx) * NARROW)
            store(out, pixel * channels + c, value)
            total += value
            squares += value * value
        store(moments, c, load(moments, c) + total)
        store(moments, channels + c, load(moments, channels + c) + squares)


@Operation
def forward(buffers: Any, plan: Any, part: int, scratch: Pointer) -> None:
    p = read_plan(plan)
    x, affine, weights, y = buffers[0], buffers[1], buffers[2], buffers[3]
    moments = at(buffers[4], part * 2 * p.channels)
    clear(moments, 2 * p.channels)
    ring = padded_ring(scratch, p.width, p.channels, p, True)
    for sample in range(part * p.samples, (part + 1) * p.samples):
        for row in range(p.out_height):
            top, following = load_inputs(ring, x, affine, sample, row, p)
            out = at(y, (sample * p.out_height + row) * p.out_width * p.channels)
            if p.size == 3:
                _forward_row(3, out, moments, ring, top, weights, following, p)
            else:
                _forward_row(p.size, out, moments, ring, top, weights, following, p)


@inline
def _backward_phase(
    rows: int, columns: int, where: Any, tensors: Any, gradients: Ring, ahead: Ahead, p: Plan
) -> None:
    """All the gradients of the pixels of one input row that the same taps reach."""
    row, phase, first_dy, first_dx = where
    x, affine, weights, d_x, d_affine, d_weights = tensors
    channels, stride, pad, zero = p.channels, p.stride, p.size // 2, splat(np.float32(0))
    bottom, right = (row + pad - first_dy) // stride, pad + (phase + pad - first_dx) // stride
    taps, d_taps, floor = _vector_for_each_tap(), _vector_for_each_tap(), splat(floor_of(p.relu))
    pixels, length = -((phase - p.width) // stride), p.width * channels
    done, soon = 0, length + phase * pixels * channels  # this phase's share of the next row
    next_x, next_d_x = at(x, soon), at(d_x, soon)
    for c in range(0, channels, NARROW):
        for i in range(rows):
            for j in range(columns):
                tap = ((first_dy + i * stride) * p.size + first_dx + j * stride) * channels + c
                store(taps, (i * columns + j) * NARROW, load(weights, tap))
                store(d_taps, (i * columns + j) * NARROW, zero)
        plane = _plane(gradients, c)
        scale, shift, d_scale, d_shift = load(affine, c), load(affine, channels + c), zero, zero
        for pixel in range(pixels):
            prefetch(next_x, done)
            prefetch(next_d_x, done)
            prefetch(ahead.first, done)
            prefetch(ahead.second, done)
            done += NARROW
            here = (phase + pixel * stride) * channels + c
            value = load(x, here)
            z = value * scale + shift
            active, d_active = if_less(z, floor, floor, z), splat(np.float32(-0.0))
            for i in range(rows):
                around = row_of(gradients, bottom - i, (right + pixel) * LANES + plane)
                partial = splat(np.float32(-0.0))  # one sum for each row, so that they overlap
                for j in range(columns):
                    gradient, slot = load(around, -j * LANES), (i * columns + j) * NARROW
                    partial += gradient * load(taps, slot)
                    store(d_taps, slot, load(d_taps, slot) + gradient * active)
                d_active += partial
            d_z = if_less(floor, active, d_active, zero)
            d_scale += d_z * value
            d_shift += d_z
            store(d_x, here, d_z * scale)
        for i in range(rows):
            for j in range(columns):
                tap = ((first_dy + i * stride) * p.size + first_dx + j * stride) * channels + c
                store(
                    d_weights, tap, load(d_weights, tap) + load(d_taps, (i * columns + j) * NARROW)
                )
        store(d_affine, c, load(d_affine, c) + d_scale)
        store(d_affine, channels + c, load(d_affine, channels + c) + d_shift)


@kernel
def _backward_row(row: int, tensors: Any, gradients: Ring, ahead: Ahead, p: Plan) -> None:
    dy = (row + p.size // 2) % p.stride
    for phase in range(min(p.stride, p.width)):
        dx = (phase + p.size // 2) % p.stride
        rows, columns = -((dy - p.size) // p.stride), -((dx - p.size) // p.stride)
        where = row, phase, dy, dx
        if rows == columns == 3:
            _backward_phase(3, 3, where, tensors, gradients, ahead, p)
        elif rows == columns == 2:
            _backward_phase(2, 2, where, tensors, gradients, ahead, p)
        elif rows == 2 and columns == 1:
            _backward_phase(2, 1, where, tensors, gradients, ahead, p)
        elif rows == 1 and columns == 2:
            _backward_phase(1, 2, where, tensors, gradients, ahead, p)
        elif rows == columns == 1:
            _backward_phase(1, 1, where, tensors, gradients, ahead, p)
        else:
            _backward_phase(rows, columns, where, tensors, gradients, ahead, p)


@Operation
def backward(buffers: Any, plan: Any, part: int, scratch: Pointer) -> None:
    p = read_plan(plan)
    x, affine, weights, y = buffers[0], buffers[1], buffers[2], buffers[3]
    d_y, d_moments, d_x = buffers[4], buffers[5], buffers[6]
    weight_count = p.size * p.size * p.channels
    d_affine, d_weights = at(buffers[7], part * 2 * p.channels), at(buffers[8], part * weight_count)
    clear(d_affine, 2 * p.channels)
    clear(d_weights, weight_count)
    gradients = padded_ring(scratch, p.out_width, p.channels, p, True)
    for sample in range(part * p.samples, (part + 1) * p.samples):
        for out_row in range(p.out_height):
            ahead = load_gradients(gradients, d_y, y, d_moments, sample, out_row, p)
            for row in range(out_row * p.stride, min((out_row + 1) * p.stride, p.height)):
                offset = (sample * p.height + row) * p.width * p.channels
                tensors = at(x, offset), affine, weights, at(d_x, offset), d_affine, d_weights
                _backward_row(row, tensors, gradients, ahead, p)
