"""The kernels of ``plain.add`` and ``plain.pool``. A part is one sample."""

from typing import Any, NamedTuple

from radardsp.runtime import kernel
from radardsp.simd import LANES, Pointer, Vector, at, if_less, load, store, zeros

from .bridge import Operation, plan_reader
from .rows import Row, activate, activate_backward, add_moments, clear


class Plan(NamedTuple):
    height: int
    width: int
    channels: int
    terms: int
    relu: int  # one bit for each term


_read_plan = plan_reader(Plan)


@kernel
def _sum_row(out: Pointer, buffers: Any, offset: int, p: Plan, spare: Pointer) -> None:
    """Sum one activated row of each term. ``buffers`` starts with each one's values and affine."""
    for term in range(p.terms):
        x, affine = at(buffers[2 * term], offset), buffers[2 * term + 1]
        target = Row(spare if term else out, p.channels, 1)
        activate(target, x, affine, p.width, p.channels, p.relu >> term & 1)
        if term:
            for i in range(0, p.width * p.channels, LANES):
                store(out, i, load(out, i) + load(spare, i))


@kernel
def _sum_row_backward(
    gradients: Any, d_out: Pointer, buffers: Any, sample: int, row: int, p: Plan
) -> None:
    offset = (sample * p.height + row) * p.width * p.channels
    for term in range(p.terms):
        x, affine = at(buffers[2 * term], offset), buffers[2 * term + 1]
        d_x = at(gradients[2 * term], offset)
        d_affine = at(gradients[2 * term + 1], sample * 2 * p.channels)
        if row == 0:
            clear(d_affine, 2 * p.channels)
        activate_backward(d_x, d_out, d_affine, x, affine, p.width, p.channels, p.relu >> term & 1)


@Operation
def add_forward(buffers: Any, plan: Any, sample: int, scratch: Pointer) -> None:
    p = _read_plan(plan)
    for row in range(p.height):
        offset = (sample * p.height + row) * p.width * p.channels
        _sum_row(at(buffers[2 * p.terms], offset), buffers, offset, p, scratch)


@Operation
def add_backward(buffers: Any, plan: Any, sample: int, scratch: Pointer) -> None:
    p = _read_plan(plan)
    for row in range(p.height):
        d_out = at(buffers[2 * p.terms], (sample * p.height + row) * p.width * p.channels)
        _sum_row_backward(at(buffers, 2 * p.terms + 1), d_out, buffers, sample, row, p)


@kernel
def _larger(first: Vector, second: Vector) -> Vector:
    return if_less(first, second, second, first)


@kernel
def _route(gradient: Vector, first: Vector, second: Vector) -> tuple[Vector, Vector]:
    """Give the gradient to the larger of two values; in a tie, to the first."""
    return if_less(first, second, zeros(), gradient), if_less(first, second, gradient, zeros())


@Operation
def pool_forward(buffers: Any, plan: Any, sample: int, scratch: Pointer) -> None:
    p = _read_plan(plan)
    length, out_length = p.width * p.channels, p.width // 2 * p.channels
    upper, lower, spare = scratch, at(scratch, length), at(scratch, 2 * length)
    moments = at(buffers[2 * p.terms + 1], sample * 2 * p.channels)
    clear(moments, 2 * p.channels)
    for row in range(p.height):
        newest = lower if row % 2 else upper
        _sum_row(newest, buffers, (sample * p.height + row) * length, p, spare)
        add_moments(moments, newest, p.width, p.channels)
        if row % 2 == 0:
            continue
        out = at(buffers[2 * p.terms], (sample * (p.height // 2) + row // 2) * out_length)
        for pixel in range(0, out_length, p.channels):
            for c in range(0, p.channels, LANES):
                left, right = 2 * pixel + c, 2 * pixel + c + p.channels
                top = _larger(load(upper, left), load(upper, right))
                store(out, pixel + c, _larger(top, _larger(load(lower, left), load(lower, right))))


@Operation
def pool_backward(buffers: Any, plan: Any, sample: int, scratch: Pointer) -> None:
    p = _read_plan(plan)
    length, out_length = p.width * p.channels, p.width // 2 * p.channels
    upper, lower, spare = scratch, at(scratch, length), at(scratch, 2 * length)
    d_total = at(buffers[2 * p.terms + 1], sample * p.channels)
    gradients = at(buffers, 2 * p.terms + 2)
    for row in range(0, p.height, 2):
        rows = min(2, p.height - row)
        for i in range(rows):
            _sum_row(
                at(scratch, i * length), buffers, (sample * p.height + row + i) * length, p, spare
            )
        d_out = at(buffers[2 * p.terms], (sample * (p.height // 2) + row // 2) * out_length)
        pooled = out_length if rows == 2 else 0
        for c in range(0, p.channels, LANES):
            common = load(d_total, c)
            for pixel in range(0, pooled, p.channels):
                left, right = 2 * pixel + c, 2 * pixel + c + p.channels
                a, b = load(upper, left), load(upper, right)
                u, v = load(lower, left), load(lower, right)
                d_top, d_bottom = _route(load(d_out, pixel + c), _larger(a, b), _larger(u, v))
                (d_a, d_b), (d_u, d_v) = _route(d_top, a, b), _route(d_bottom, u, v)
                store(upper, left, d_a + common)
                store(upper, right, d_b + common)
                store(lower, left, d_u + common)
                store(lower, right, d_v + common)
            for unpooled in range(2 * pooled + c, length, p.channels):  # an odd last row or column
                store(upper, unpooled, common)
                store(lower, unpooled, common)
        for i in range(rows):
            _sum_row_backward(gradients, at(scratch, i * length), buffers, sample, row + i, p)
