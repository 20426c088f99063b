"""The kernels of ``plain.convolve``.

They stream through an image row by row, so that scaling, ReLU, padding and statistics all happen in
cache, and each tensor crosses the memory bus once.
"""

from typing import Any, NamedTuple

from radardsp.runtime import kernel

from .bridge import Operation, plan_reader
from .contraction import Ahead, Ring, Sum, contract
from .rows import activate, activate_backward, add_moments, clear, moments_backward
from .simd import LANES, Pointer, at


class Plan(NamedTuple):
    samples: int  # in each part
    height: int
    width: int
    channels: int
    out_height: int
    out_width: int
    features: int
    size: int
    stride: int
    depthwise: int
    relu: int
    ring_rows: int  # a power of two


_read_plan = plan_reader(Plan)


@kernel
def _padded_ring(scratch: Pointer, width: int, channels: int, p: Plan) -> Ring:
    ring = Ring(scratch, p.ring_rows - 1, (width + p.size - 1) * channels)
    if p.size > 1:
        clear(scratch, p.ring_rows * ring.pitch)
    return ring


@kernel
def _row(ring: Ring, row: int, offset: int) -> Pointer:
    return at(ring.data, (row & ring.mask) * ring.pitch + offset)


@kernel
def _load_window(ring: Ring, image: Pointer, affine: Pointer, out_row: int, p: Plan) -> int:
    """Bring in the new input rows under output row ``out_row``, and return the top one."""
    length, pad = p.width * p.channels, p.size // 2
    top = out_row * p.stride - pad
    for row in range(top + (max(p.size - p.stride, 0) if out_row else 0), top + p.size):
        target = _row(ring, row, pad * p.channels)
        if 0 <= row < p.height:
            activate(target, at(image, row * length), affine, p.width, p.channels, p.relu)
        else:
            clear(target, length)
    return top


@Operation
def forward(buffers: Any, plan: Any, part: int, scratch: Pointer) -> None:
    p = _read_plan(plan)
    x, affine, weights, y = buffers[0], buffers[1], buffers[2], buffers[3]
    moments = at(buffers[4], part * 2 * p.features)
    clear(moments, 2 * p.features)
    ring = _padded_ring(scratch, p.width, p.channels, p)
    length, out_length = p.width * p.channels, p.out_width * p.features
    depth, a_k = (p.size, p.channels) if p.depthwise else (p.size * p.channels, 1)
    for sample in range(part * p.samples, (part + 1) * p.samples):
        image = at(x, sample * p.height * length)
        for row in range(p.out_height):
            top = _load_window(ring, image, affine, row, p)
            out = at(y, (sample * p.out_height + row) * out_length)
            terms = Sum(
                top,
                p.size,
                depth,
                p.stride * p.channels,
                a_k,
                depth * p.features,
                p.features,
                p.features,
            )
            ahead = Ahead(
                at(image, (top + p.size) * length),
                p.stride * length,
                at(out, out_length),
                out_length,
            )
            contract(
                out, p.out_width, p.features, ring, weights, terms, p.depthwise != 0, False, ahead
            )
            add_moments(moments, out, p.out_width, p.features)


@kernel
def _add_weight_gradient(
    out: Pointer, inputs: Ring, top: int, gradient: Pointer, p: Plan, ahead: Ahead
) -> None:
    """Add what one output row contributes, for one row of the filter at a time."""
    taps, a_m = (p.size, p.channels) if p.depthwise else (p.size * p.channels, 1)
    first, second = ahead.first_size // p.size, ahead.second_size // p.size
    for dy in range(p.size):
        terms = Sum(top + dy, 1, p.out_width, a_m, p.stride * p.channels, 0, p.features, p.features)
        share = Ahead(at(ahead.first, dy * first), first, at(ahead.second, dy * second), second)
        target = at(out, dy * taps * p.features)
        contract(target, taps, p.features, inputs, gradient, terms, p.depthwise != 0, True, share)


@kernel
def _input_gradient(
    out: Pointer, row: int, gradients: Ring, turned: Pointer, p: Plan, ahead: Ahead
) -> None:
    """Write one row. Each phase of the stride is reached by its own subset of the taps."""
    pad = p.size // 2
    inner, a_k = (1, p.features) if p.depthwise else (p.features, 1)
    per_phase = (p.size + p.stride - 1) // p.stride
    dy = (pad - row) % p.stride
    top, segments = (row - pad + dy) // p.stride, (p.size - dy + p.stride - 1) // p.stride
    for phase in range(min(p.stride, p.width)):
        dx = (pad - phase) % p.stride
        left, taps = (phase - pad + dx) // p.stride, (p.size - dx + p.stride - 1) // p.stride
        block = per_phase * inner * p.channels
        terms = Sum(
            top,
            segments,
            taps * inner,
            p.features,
            a_k,
            p.stride * p.stride * block,
            p.channels,
            p.stride * p.channels,
        )
        shifted = Ring(
            at(gradients.data, (pad + left) * p.features), gradients.mask, gradients.pitch
        )
        pixels = (p.width - phase + p.stride - 1) // p.stride
        weights = at(turned, (dy * p.stride + dx) * block)
        contract(
            at(out, phase * p.channels),
            pixels,
            p.channels,
            shifted,
            weights,
            terms,
            p.depthwise != 0,
            False,
            ahead,
        )
        ahead = Ahead(ahead.first, 0, ahead.second, 0)


@Operation
def backward(buffers: Any, plan: Any, part: int, scratch: Pointer) -> None:
    p = _read_plan(plan)
    x, affine, turned, y = buffers[0], buffers[1], buffers[2], buffers[3]
    d_y, d_moments, d_x = buffers[4], buffers[5], buffers[6]
    weight_count = p.size * p.size * p.features * (1 if p.depthwise else p.channels)
    d_affine, d_weights = at(buffers[7], part * 2 * p.channels), at(buffers[8], part * weight_count)
    clear(d_affine, 2 * p.channels)
    clear(d_weights, weight_count)
    gradients = _padded_ring(scratch, p.out_width, p.features, p)
    inputs = _padded_ring(at(scratch, p.ring_rows * gradients.pitch), p.width, p.channels, p)
    length, out_length, pad = p.width * p.channels, p.out_width * p.features, p.size // 2
    for sample in range(part * p.samples, (part + 1) * p.samples):
        start, out_start = sample * p.height * length, sample * p.out_height * out_length
        for row in range(-2 * pad, p.out_height):
            newest = row + pad
            target, offset = (
                _row(gradients, newest, pad * p.features),
                out_start + newest * out_length,
            )
            if 0 <= newest < p.out_height:
                moments_backward(
                    target, at(d_y, offset), at(y, offset), d_moments, p.out_width, p.features
                )
            else:
                clear(target, out_length)
            if row < 0:
                continue
            top = _load_window(inputs, at(x, start), affine, row, p)
            ahead = Ahead(
                at(d_y, offset + out_length), out_length, at(y, offset + out_length), out_length
            )
            _add_weight_gradient(
                d_weights, inputs, top, _row(gradients, row, pad * p.features), p, ahead
            )
            if p.channels < LANES:
                continue
            for in_row in range(row * p.stride, min((row + 1) * p.stride, p.height)):
                here = start + in_row * length
                ahead = Ahead(
                    at(x, here + (p.stride + pad) * length), length, at(d_x, here + length), length
                )
                _input_gradient(at(d_x, here), in_row, gradients, turned, p, ahead)
                activate_backward(
                    at(d_x, here),
                    at(d_x, here),
                    d_affine,
                    at(x, here),
                    affine,
                    p.width,
                    p.channels,
                    p.relu,
                )
