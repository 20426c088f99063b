"""The CFAR loops, 16 cells at a time. The plain definition is in tests/dsp/test_cfar.py."""

import numpy as np

from ..runtime import kernel
from ..simd import (
    LANES,
    Pointer,
    Vector,
    address,
    at,
    if_less,
    inline,
    load,
    splat,
    store,
    store_less,
    zeros,
)

METHODS = "ca", "go", "so", "os"
_CA, _GO, _SO, _OS = range(4)

Cells = tuple[int, int, int, int]  # count, first, stride and span, as in `training_cells.Side`


@kernel
def detect(
    power: np.ndarray,
    row_scale: np.ndarray,
    column_scale: np.ndarray,
    start: int,
    down: Cells,
    along: Cells,
    method: int,
    rank: int,
    factors: np.ndarray,
    out: np.ndarray,
) -> bool:
    """Mark the cells of each (row, column) plane that beat its factor times their statistic.

    Only the columns from ``start`` that have a scale take part. Return whether all were powers.
    """
    planes, rows, stride = power.shape
    columns, count = len(column_scale), down[0]
    width, margin = -(-columns // LANES) * LANES, -(-along[3] // LANES) * LANES + LANES
    # One allocation: lane numbers, checks, three lines of sums and the plane, on cache lines.
    # Loads may reach a margin beyond a line, in lanes that are then thrown away.
    memory = np.empty((rows + 3) * width + 3 * margin + 3 * LANES, np.float32)
    memory[: 3 * width + 2 * margin + 3 * LANES] = 0
    aligned = -np.int64(memory.ctypes.data // 4) % LANES
    lanes = at(address(memory), aligned)
    checks, lower = at(lanes, LANES), at(lanes, 2 * LANES)
    upper, both = at(lower, width), at(lower, 2 * width + margin)
    cells = at(both, width + margin)
    for k in range(LANES):
        lanes[k] = k
    others = np.zeros(2 * count + 1, np.int64)
    total = (2 * count + 1) * (2 * along[0] + 1) - 1
    for index in range(planes):
        factor = factors[index]
        weight = factor / np.float32(total if method == _CA else total / 2)
        for row in range(rows):
            source = at(address(power), (index * rows + row) * stride + start)
            whitened = at(cells, row * width)
            _whiten(source, row_scale[row], address(column_scale), columns, whitened, checks)
        for row in range(rows):
            own, others[2 * count] = at(cells, row * width), row * width
            for k in range(count):
                low, high = row - down[1] - k * down[2], row + down[1] + k * down[2]
                others[k] = (low if low >= 0 else low + down[3]) * width
                others[count + k] = (high if high < rows else high - down[3]) * width
            marks = address(out), (index * rows + row) * stride + start
            if method == _OS:
                _ranked(cells, others, along, columns, lanes, factor, rank, marks)
                continue
            if count:
                _row_sums(cells, others, width, lower, upper, both)
            sums = lower, upper, both if count else own
            _averaged(own, sums, along, columns, lanes, method, weight, marks)
    return not memory[aligned + LANES : aligned + 2 * LANES].any()


@inline
def _whiten(
    source: Pointer, scale: np.float32, scales: Pointer, columns: int, out: Pointer, checks: Pointer
) -> None:
    """``out = source * scale * scales``. ``checks`` stay 0 while all is finite and not negative."""
    faults, whole = zeros(), columns - columns % LANES
    for column in range(0, whole, LANES):
        values = load(source, column)
        faults += if_less(values, zeros(), values, values * zeros())
        store(out, column, values * splat(scale) * load(scales, column))
    store(checks, 0, load(checks, 0) + faults)
    for column in range(whole, columns):
        out[column] = source[column] * scale * scales[column]
        checks[0] += source[column] if source[column] < 0 else source[column] * 0


@inline
def _joined(line: Pointer, first: int, second: int, count: int, lanes: Pointer) -> Vector:
    """Load ``count`` lanes from one place, and the rest from another."""
    return if_less(load(lanes, 0), splat(np.float32(count)), load(line, first), load(line, second))


@inline
def _below(line: Pointer, place: int, span: int, lanes: Pointer) -> Vector:
    """Load 16 training cells, of which those before the start move up by ``span``."""
    return load(line, place) if place >= 0 else _joined(line, place + span, place, -place, lanes)


@inline
def _above(line: Pointer, place: int, span: int, columns: int, lanes: Pointer) -> Vector:
    if place + LANES <= columns:
        return load(line, place)
    return _joined(line, place, place - span, columns - place, lanes)


@inline
def _row_sums(
    cells: Pointer, others: np.ndarray, width: int, lower: Pointer, upper: Pointer, both: Pointer
) -> None:
    count = len(others) // 2
    for column in range(0, width, LANES):
        low = high = zeros()
        for k in range(count):
            low += load(cells, others[np.uint64(k)] + column)
            high += load(cells, others[np.uint64(count + k)] + column)
        store(lower, column, low)
        store(upper, column, high)
        store(both, column, low + high + load(cells, others[np.uint64(2 * count)] + column))


@inline
def _averaged(
    own: Pointer,
    sums: tuple[Pointer, Pointer, Pointer],
    along: Cells,
    columns: int,
    lanes: Pointer,
    method: int,
    weight: np.float32,
    marks: tuple[Pointer, int],
) -> None:
    (lower, upper, both), (count, first, stride, span) = sums, along
    for column in range(0, columns, LANES):
        near, far = load(lower, column), load(upper, column)
        if count == 8 and span <= 2 * min(column, columns - column - LANES):
            for k in range(8):  # the default, unrolled
                near += load(both, column - first - k * stride)
                far += load(both, column + first + k * stride)
        else:
            for k in range(count):
                near += _below(both, column - first - k * stride, span, lanes)
                far += _above(both, column + first + k * stride, span, columns, lanes)
        if method == _CA:
            level = near + far
        else:
            level = (
                if_less(near, far, far, near) if method == _GO else if_less(near, far, near, far)
            )
        store_less(
            marks[0], marks[1] + column, columns - column, level * splat(weight), load(own, column)
        )


@inline
def _ranked(
    cells: Pointer,
    others: np.ndarray,
    along: Cells,
    columns: int,
    lanes: Pointer,
    factor: np.float32,
    rank: int,
    marks: tuple[Pointer, int],
) -> None:
    """A cell beats the kth smallest if it beats k of them, so nothing has to be sorted."""
    (count, first, stride, span), one = along, splat(np.float32(1))
    for column in range(0, columns, LANES):
        level = load(cells, others[-1] + column) * splat(np.float32(1) / factor)
        near, far = splat(np.float32(1 - rank)), zeros()
        for row in range(len(others)):
            line = at(cells, others[np.uint64(row)])
            if row < len(others) - 1:
                near += if_less(load(line, column), level, one, zeros())
            for k in range(count):
                below = _below(line, column - first - k * stride, span, lanes)
                above = _above(line, column + first + k * stride, span, columns, lanes)
                near += if_less(below, level, one, zeros())
                far += if_less(above, level, one, zeros())
        store_less(marks[0], marks[1] + column, columns - column, zeros(), near + far)
