"""The few rows of an image that a convolution is working on, padded and ready in cache.

Streaming through these lets scaling, ReLU and padding happen on the way in, so that each tensor
crosses the memory bus once.
"""

from typing import NamedTuple

from radardsp.runtime import kernel
from radardsp.simd import LANES, Pointer, at

from .bridge import plan_reader
from .rows import Row, activate, clear, moments_backward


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
    relu: int
    in_place: int  # the input needs neither activation nor padding, and is read where it lies
    ring_rows: int  # a power of two


read_plan = plan_reader(Plan)


class Ring(NamedTuple):
    """Row ``i`` starts at ``data[(i & mask) * pitch]``, and is laid out like a `Row`."""

    data: Pointer
    mask: int
    pitch: int
    step: int
    spread: int


class Ahead(NamedTuple):
    """Two stretches of memory that will be needed soon. Fetching them overlaps the arithmetic."""

    first: Pointer
    first_size: int
    second: Pointer
    second_size: int


@kernel
def padded_ring(scratch: Pointer, width: int, channels: int, p: Plan, planar: bool) -> Ring:
    """A ``planar`` row holds one vector of channels after another, each for all its pixels."""
    padded = width + p.size - 1
    step, spread = (LANES, padded) if planar else (channels, 1)
    ring = Ring(scratch, p.ring_rows - 1, padded * channels, step, spread)
    if p.size > 1:
        clear(scratch, p.ring_rows * ring.pitch)
    return ring


@kernel
def input_ring(scratch: Pointer, x: Pointer, p: Plan) -> Ring:
    if p.in_place:
        return Ring(x, -1, p.width * p.channels, p.channels, 1)
    return padded_ring(scratch, p.width, p.channels, p, False)


@kernel
def row_of(ring: Ring, row: int, offset: int) -> Pointer:
    return at(ring.data, (row & ring.mask) * ring.pitch + offset)


@kernel
def load_inputs(
    ring: Ring, x: Pointer, affine: Pointer, sample: int, out_row: int, p: Plan
) -> tuple[int, Pointer]:
    """Bring in the new rows under output row ``out_row``. Return the top one, and what is next."""
    length, pad = p.width * p.channels, p.size // 2
    image, top = at(x, sample * p.height * length), out_row * p.stride - pad
    following = at(image, (top + p.size) * length)
    if p.in_place:
        return sample * p.height + top, following
    for row in range(top + (max(p.size - p.stride, 0) if out_row else 0), top + p.size):
        target = Row(row_of(ring, row, pad * ring.step), ring.step, ring.spread)
        if 0 <= row < p.height:
            activate(target, at(image, row * length), affine, p.width, p.channels, p.relu)
        else:
            clear(row_of(ring, row, 0), ring.pitch)
    return top, following


@kernel
def load_gradients(
    ring: Ring, d_y: Pointer, y: Pointer, d_moments: Pointer, sample: int, out_row: int, p: Plan
) -> Ahead:
    """Bring in the new rows of the output's gradient around ``out_row``. Return what is next."""
    length, pad = p.out_width * p.features, p.size // 2
    for row in range(out_row + pad if out_row else -pad, out_row + pad + 1):
        target = Row(row_of(ring, row, pad * ring.step), ring.step, ring.spread)
        offset = (sample * p.out_height + row) * length
        if 0 <= row < p.out_height:
            moments_backward(
                target, at(d_y, offset), at(y, offset), d_moments, p.out_width, p.features
            )
        else:
            clear(row_of(ring, row, 0), ring.pitch)
    following = (sample * p.out_height + out_row + pad + 1) * length
    return Ahead(at(d_y, following), length, at(y, following), length)
