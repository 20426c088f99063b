"""The inner loop of a dense convolution and its gradients: a sum of products held in registers."""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from radardsp import simd
from radardsp.runtime import kernel
from radardsp.simd import LANES, Pointer, at

from .windows import Ahead, Ring

# Enough independent sums to hide the latency of a multiply-add, and few enough to fit in registers.
_TILE_ROWS = 8 if simd.NARROW == LANES else 6


class Sum(NamedTuple):
    """``out[m, n] = sum(a[first + i][m, k] * b[i, k, n] for i < segments for k < depth)``.

    ``a`` is a ring, and ``n`` is contiguous. A field such as ``a_m`` is the step in ``a`` for one
    step in ``m``.
    """

    first: int
    segments: int
    depth: int
    a_m: int
    a_k: int
    b_i: int
    b_k: int
    out_m: int


def _emit_tile(builder: Any, rows: int, *operands: Any) -> None:
    """Generate the sum for ``rows`` values of ``m`` and one vector of ``n``."""
    out, a, b, terms, accumulate, soon, pace = operands
    ring, s = Ring(*cgutils.unpack_tuple(builder, a)), Sum(*cgutils.unpack_tuple(builder, terms))
    index, add, mul = ir.IntType(64), builder.add, builder.mul
    totals = [cgutils.alloca_once_value(builder, simd.VECTOR(None)) for _ in range(rows)]

    def increase(total: Any, term: Any) -> None:
        builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)

    with cgutils.for_range(builder, s.segments) as i:
        a_row = mul(builder.and_(add(s.first, i.index), ring.mask), ring.pitch)
        with cgutils.for_range(builder, s.depth) as k:
            simd.emit_prefetch(builder, soon, mul(add(mul(i.index, s.depth), k.index), pace))
            right = simd.emit_load(builder, b, add(mul(i.index, s.b_i), mul(k.index, s.b_k)))
            column = builder.gep(ring.data, [add(a_row, mul(k.index, s.a_k))])
            for m, total in enumerate(totals):
                left = builder.load(builder.gep(column, [mul(index(m), s.a_m)]))
                increase(
                    total, builder.fmul(simd.emit_splat(builder, left), right, flags=["contract"])
                )
    with builder.if_then(accumulate):
        for m, total in enumerate(totals):
            increase(total, simd.emit_load(builder, out, mul(index(m), s.out_m)))
    for m, total in enumerate(totals):
        simd.emit_store(builder, out, mul(index(m), s.out_m), builder.load(total))


@simd.instruction(types.void)
def _tile(builder: Any, rows: Any, *operands: Any) -> None:
    """Jump to the tile that was generated for this height."""
    done = builder.append_basic_block()
    switch = builder.switch(rows, done)
    for height in range(1, _TILE_ROWS + 1):
        block = builder.append_basic_block()
        switch.add_case(height, block)
        builder.position_at_end(block)
        _emit_tile(builder, height, *operands)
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
    """Write or add ``terms`` to ``out[:rows, :columns]``, and fetch ``ahead`` at an even pace."""
    tiles = -(-rows // _TILE_ROWS)
    short, taller = divmod(rows, tiles)
    products = terms.segments * terms.depth
    # The first stretch ends within some tile, so plan for one tile less.
    pace = (ahead.first_size + ahead.second_size) // max(
        products * (tiles * columns // LANES - 1), 1
    ) + 1
    soon, remaining, m = ahead.first, ahead.first_size, 0
    for tile in range(tiles):
        height = short + (tile < taller)
        left = Ring(at(a.data, m * terms.a_m), a.mask, a.pitch, a.step, a.spread)
        for n in range(0, columns, LANES):
            _tile(
                height, at(out, m * terms.out_m + n), left, at(b, n), terms, accumulate, soon, pace
            )
            ends = 0 < remaining <= pace * products
            soon = ahead.second if ends else at(soon, pace * products)
            remaining -= pace * products
        m += height
