"""The kernels of ``plain.convolve`` for filters that mix channels."""

from typing import Any

from radardsp.runtime import kernel
from radardsp.simd import LANES, Pointer, at

from .bridge import Operation
from .contraction import Sum, contract
from .rows import activate_backward, add_moments, clear
from .windows import (
    Ahead,
    Plan,
    Ring,
    input_ring,
    load_gradients,
    load_inputs,
    padded_ring,
    read_plan,
    row_of,
)


@Operation
def forward(buffers: Any, plan: Any, part: int, scratch: Pointer) -> None:
    p = read_plan(plan)
    x, affine, weights, y = buffers[0], buffers[1], buffers[2], buffers[3]
    moments = at(buffers[4], part * 2 * p.features)
    clear(moments, 2 * p.features)
    ring = input_ring(scratch, x, p)
    length, depth, step = p.out_width * p.features, p.size * p.channels, p.stride * p.channels
    for sample in range(part * p.samples, (part + 1) * p.samples):
        for row in range(p.out_height):
            top, following = load_inputs(ring, x, affine, sample, row, p)
            out = at(y, (sample * p.out_height + row) * length)
            terms = Sum(top, p.size, depth, step, 1, depth * p.features, p.features, p.features)
            ahead = Ahead(following, step * p.width, at(out, length), length)
            contract(out, p.out_width, p.features, ring, weights, terms, False, ahead)
            add_moments(moments, out, p.out_width, p.features)


@kernel
def _add_weight_gradient(
    out: Pointer, inputs: Ring, top: int, gradient: Pointer, p: Plan, ahead: Ahead
) -> None:
    """Add what one output row contributes, for one row of the filter at a time."""
    taps, step = p.size * p.channels, p.stride * p.channels
    first, second = ahead.first_size // p.size, ahead.second_size // p.size
    for dy in range(p.size):
        terms = Sum(top + dy, 1, p.out_width, 1, step, 0, p.features, p.features)
        share = Ahead(at(ahead.first, dy * first), first, at(ahead.second, dy * second), second)
        contract(
            at(out, dy * taps * p.features), taps, p.features, inputs, gradient, terms, True, share
        )


@kernel
def _input_gradient(
    out: Pointer, row: int, gradients: Ring, turned: Pointer, p: Plan, ahead: Ahead
) -> None:
    """Write one row. Each phase of the stride is reached by its own subset of the taps."""
    pad, stride = p.size // 2, p.stride
    block = -(-p.size // stride) * p.features * p.channels
    dy = (pad - row) % stride
    top, segments = (row - pad + dy) // stride, -((dy - p.size) // stride)
    for phase in range(min(stride, p.width)):
        dx = (pad - phase) % stride
        left, depth = (phase - pad + dx) // stride, -((dx - p.size) // stride) * p.features
        terms = Sum(
            top,
            segments,
            depth,
            p.features,
            1,
            stride * stride * block,
            p.channels,
            stride * p.channels,
        )
        shifted = Ring(
            at(gradients.data, (pad + left) * p.features),
            gradients.mask,
            gradients.pitch,
            gradients.step,
            gradients.spread,
        )
        pixels, weights = -((phase - p.width) // stride), at(turned, (dy * stride + dx) * block)
        contract(
            at(out, phase * p.channels), pixels, p.channels, shifted, weights, terms, False, ahead
        )
        ahead = Ahead(ahead.first, 0, ahead.second, 0)


@Operation
def backward(buffers: Any, plan: Any, part: int, scratch: Pointer) -> None:
    p = read_plan(plan)
    x, affine, turned, y = buffers[0], buffers[1], buffers[2], buffers[3]
    d_y, d_moments, d_x = buffers[4], buffers[5], buffers[6]
    weight_count = p.size * p.size * p.channels * p.features
    d_affine, d_weights = at(buffers[7], part * 2 * p.channels), at(buffers[8], part * weight_count)
    clear(d_affine, 2 * p.channels)
    clear(d_weights, weight_count)
    gradients = padded_ring(scratch, p.out_width, p.features, p, False)
    inputs = input_ring(at(scratch, p.ring_rows * gradients.pitch), x, p)
    length, pad = p.width * p.channels, p.size // 2
    for sample in range(part * p.samples, (part + 1) * p.samples):
        for row in range(p.out_height):
            ahead = load_gradients(gradients, d_y, y, d_moments, sample, row, p)
            top, following = load_inputs(inputs, x, affine, sample, row, p)
            _add_weight_gradient(
                d_weights, inputs, top, row_of(gradients, row, pad * p.features), p, ahead
            )
            if p.channels < LANES:
                continue
            for in_row in range(row * p.stride, min((row + 1) * p.stride, p.height)):
                offset = (sample * p.height + in_row) * length
                out = at(d_x, offset)
                _input_gradient(
                    out,
                    in_row,
                    gradients,
                    turned,
                    p,
                    Ahead(following, length, at(out, length), length),
                )
                if not p.in_place:
                    activate_backward(
                        out, out, d_affine, at(x, offset), affine, p.width, p.channels, p.relu
                    )
                following = at(following, length)
