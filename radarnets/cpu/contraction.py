"""The one inner loop of a dense convolution and its gradients: a sum of products held in registers."""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from radardsp.runtime import kernel

from .simd import (
    LANES,
    NARROW,
    VECTOR,
    Pointer,
    at,
    emit_load,
    emit_splat,
    emit_store,
    instruction,
    prefetch,
)
from .windows import Ahead, Ring

# Enough independent sums to hide the latency of a multiply-add, and few enough to fit in registers.
TILE_ROWS = 8 if NARROW == LANES else 6


class Sum(NamedTuple):
    """``out[m, n] = sum(a[first + i][m, k] * b[i, k, n] for i < segments for k < depth)``.

    ``a`` is a ring, and ``n`` is contiguous.
    A field such as ``a_m`` is the step in ``a`` for one step in ``m``.
    """

    first: int
    segments: int
    depth: int
    a_m: int
    a_k: int
    b_i: int
    b_k: int
    out_m: int


def _emit_tile(
    builder: Any, rows: int, out: Any, a: Any, b: Any, terms: Any, accumulate: Any
) -> None:
    """Generate the sum for ``rows`` values of ``m`` and one vector of ``n``."""
    ring = Ring(*cgutils.unpack_tuple(builder, a))
    s = Sum(*cgutils.unpack_tuple(builder, terms))
    index, add, mul = ir.IntType(64), builder.add, builder.mul
    totals = [cgutils.alloca_once_value(builder, VECTOR(None)) for _ in range(rows)]

    def increase(total: Any, term: Any) -> None:
        builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)

    with cgutils.for_range(builder, s.segments) as i:
        a_row = mul(builder.and_(add(s.first, i.index), ring.mask), ring.pitch)
        with cgutils.for_range(builder, s.depth) as k:
            right = emit_load(builder, b, add(mul(i.index, s.b_i), mul(k.index, s.b_k)))
            column = builder.gep(ring.data, [add(a_row, mul(k.index, s.a_k))])
            for m, total in enumerate(totals):
                left = emit_splat(
                    builder, builder.load(builder.gep(column, [mul(index(m), s.a_m)]))
                )
                increase(total, builder.fmul(left, right, flags=["contract"]))
    with builder.if_then(accumulate):
        for m, total in enumerate(totals):
            increase(total, emit_load(builder, out, mul(index(m), s.out_m)))
    for m, total in enumerate(totals):
        emit_store(builder, out, mul(index(m), s.out_m), builder.load(total))


@instruction(types.void)
def _tile(builder: Any, rows: Any, *operands: Any) -> None:
    """Jump to the tile that was generated for this height."""
    done = builder.append_basic_block()
    switch = builder.switch(rows, done)
    for case in range(1, TILE_ROWS + 1):
        block = builder.append_basic_block()
        switch.add_case(case, block)
        builder.position_at_end(block)
        _emit_tile(builder, case, *operands)
        builder.branch(done)
    builder.position_at_end(done)


@kernel
def contract(
    out: Pointer,
    rows: int,
    columns: int,
    a: Ring,
    b: Pointer,
    terms: Sum,
    accumulate: bool,
    ahead: Ahead,
) -> None:
    """Write or add ``terms`` to ``out[:rows, :columns]``, while fetching what comes next."""
    tiles = (rows + TILE_ROWS - 1) // TILE_ROWS
    short, taller = divmod(rows, tiles)
    calls = tiles * (columns // LANES)
    first_share = (ahead.first_size // calls + LANES - 1) // LANES * LANES
    second_share = (ahead.second_size // calls + LANES - 1) // LANES * LANES
    m = call = 0
    for tile in range(tiles):
        height = short + (tile < taller)
        for n in range(0, columns, LANES):
            for i in range(call * first_share, (call + 1) * first_share, LANES):
                prefetch(ahead.first, i)
            for i in range(call * second_share, (call + 1) * second_share, LANES):
                prefetch(ahead.second, i)
            call += 1
            left = Ring(at(a.data, m * terms.a_m), a.mask, a.pitch)
            target = at(out, m * terms.out_m + n)
            _tile(height, target, left, at(b, n), terms, accumulate)
        m += height
