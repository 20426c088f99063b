"""The operations of ``radarnets.plain`` on the CPU kernels: shapes, padding and gradients."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from radardsp.simd import LANES

from .. import plain
from ..deferred import Deferred, defer
from . import dense, depthwise, merge, windows

_ROW_PIXELS = 48  # a row of a 1x1 convolution, with its weights, then fits the first-level cache
_MOST_PARTS = 16
# The kernels read all the weights for each row. Where those outgrow the second-level cache and rows
# are short, as deep in a ResNet, one matrix product is up to five times as fast.
_MANY_WEIGHTS, _SHORT_ROW = 2**18, 10


@partial(jax.jit, static_argnames="stride")
def convolve(x: Deferred, kernel: jax.Array, stride: int) -> tuple[jax.Array, jax.Array]:
    batch, height, width, channels = x.shape
    too_large = kernel.ndim == 3 and len(kernel) > depthwise.LARGEST_SIZE
    if too_large or (kernel.size >= _MANY_WEIGHTS and width <= _SHORT_ROW * stride):
        return plain.convolve(x, kernel, stride)
    features = kernel.shape[-1]
    if kernel.ndim == 4 and channels < LANES:
        x, kernel = defer(x.resolve()), _pad_channels(kernel)
    else:
        x, kernel = _pad_channels(x), _pad_channels(kernel, axes=kernel.ndim - 2)
    if len(kernel) == stride == 1:
        row = min(_divisors(height * width), key=lambda n: abs(math.log(n / _ROW_PIXELS)))
        x = x.replace(values=x.values.reshape(batch, -1, row, x.shape[-1]))
    y, moments = _convolve(x, kernel, stride)
    y = y[..., :features].reshape(batch, -(-height // stride), -(-width // stride), features)
    return y, moments[:, :features] / math.prod(y.shape[:3])


@jax.jit
def add(*terms: Deferred) -> jax.Array:
    return _add(_pad_channels(terms))[..., : terms[0].shape[-1]]


@jax.jit
def pool(*terms: Deferred) -> tuple[jax.Array, jax.Array]:
    _, height, width, channels = terms[0].shape
    if min(height, width) == 1:
        return plain.pool(*terms)
    largest, total = _pool(_pad_channels(terms))
    return largest[..., :channels], total[..., :channels] / (height * width)


def _pad_channels(tree: Any, axes: int = 1) -> Any:
    """Fill up the last axes with zeros to whole vectors."""

    def pad(array: jax.Array) -> jax.Array:
        widths = [(0, -length % LANES) for length in array.shape[-axes:]]
        return jnp.pad(array, [(0, 0)] * (array.ndim - axes) + widths)

    return jax.tree.map(pad, tree)


def _divisors(number: int) -> list[int]:
    return [divisor for divisor in range(1, number + 1) if number % divisor == 0]


def _convolution_plan(x: Deferred, kernel: jax.Array, stride: int) -> tuple[windows.Plan, int, int]:
    """Return the plan, the number of parts and the scratch size.

    Each part sums its own weight gradient, so large weights get few parts. The number depends on
    shapes alone, so that results do not depend on the number of threads or folds.
    """
    batch, height, width, channels = x.shape
    size, features = len(kernel), kernel.shape[-1]
    most = min(
        _MOST_PARTS, max(2, batch * height * width * (channels + features) // (16 * kernel.size))
    )
    parts = max(n for n in _divisors(batch) if n <= most)
    ring_rows = 1 << (size - 1).bit_length()
    plan = windows.Plan(
        samples=batch // parts,
        height=height,
        width=width,
        channels=channels,
        out_height=-(-height // stride),
        out_width=-(-width // stride),
        features=features,
        size=size,
        stride=stride,
        relu=x.relu,
        in_place=x.untouched and kernel.ndim == 4 and size == 1,
        ring_rows=ring_rows,
    )
    return plan, parts, ring_rows * (width + size) * (channels + -channels % LANES + features)


def _convolve_forward(x: Deferred, kernel: jax.Array, stride: int) -> tuple[Any, Any]:
    plan, parts, scratch = _convolution_plan(x, kernel, stride)
    shapes = (x.shape[0], plan.out_height, plan.out_width, plan.features), (parts, 2, plan.features)
    kernels = depthwise if kernel.ndim == 3 else dense
    y, moments = kernels.forward((x.values, x.affine, kernel), shapes, plan, parts, scratch)
    return (y, moments.sum(0)), (x, kernel, y)


def _convolve_backward(stride: int, saved: Any, cotangents: Any) -> tuple[Deferred, jax.Array]:
    x, kernel, y = saved
    plan, parts, scratch = _convolution_plan(x, kernel, stride)
    kernels, weights = (depthwise, kernel) if kernel.ndim == 3 else (dense, _turn(kernel, stride))
    inputs = x.values, x.affine, weights, y, *cotangents
    shapes = x.shape, (parts, *x.affine.shape), (parts, *kernel.shape)
    d_values, d_affine, d_kernel = kernels.backward(inputs, shapes, plan, parts, scratch)
    d_x = x.replace(values=d_values, affine=d_affine.sum(0))
    if plan.channels < LANES:  # XLA drops this second call unless the images' gradient is used
        wide, _ = _convolve_backward(
            stride, (_pad_channels(x), _pad_channels(kernel, 2), y), cotangents
        )
        d_x = jax.tree.map(lambda array: array[..., : plan.channels], wide)
    return d_x, d_kernel.sum(0)


def _turn(kernel: jax.Array, stride: int) -> jax.Array:
    """The kernel of the input gradient: flipped, transposed, its columns sorted by stride phase."""
    size = len(kernel)
    flipped = kernel[::-1, ::-1].swapaxes(2, 3).reshape(size, size, -1)
    padded = jnp.pad(flipped, ((0, 0), (0, -size % stride), (0, 0)))
    return padded.reshape(size, -1, stride, flipped.shape[-1]).swapaxes(1, 2)


def _merge(operation: Any, terms: tuple[Deferred, ...], extra: Any, shapes: Any) -> Any:
    batch, height, width, channels = terms[0].shape
    if len({term.shape for term in terms}) > 1:  # the kernels do not check
        raise ValueError(f"cannot add shapes {[term.shape for term in terms]}")
    relu = sum(term.relu << index for index, term in enumerate(terms))
    plan = merge.Plan(height, width, channels, len(terms), relu)
    return operation((*jax.tree.leaves(terms), *extra), shapes, plan, batch, 3 * width * channels)


def _merge_backward(operation: Any, terms: tuple[Deferred, ...], cotangents: Any) -> Any:
    shape = terms[0].shape
    gradients = _merge(
        operation,
        terms,
        jax.tree.leaves(cotangents),
        [shape, (shape[0], 2, shape[-1])] * len(terms),
    )
    pairs = zip(terms, gradients[::2], gradients[1::2], strict=True)
    return (
        tuple(term.replace(values=d_x, affine=d_affine.sum(0)) for term, d_x, d_affine in pairs),
    )


def _add_forward(terms: tuple[Deferred, ...]) -> tuple[Any, Any]:
    return _merge(merge.add_forward, terms, (), [terms[0].shape])[0], terms


def _add_backward(terms: tuple[Deferred, ...], cotangent: jax.Array) -> Any:
    def gradient(term: Deferred) -> Deferred:
        if term.untouched:
            return term.replace(values=cotangent, affine=jnp.zeros_like(term.affine))
        return _merge_backward(merge.add_backward, (term,), cotangent)[0][0]

    return (tuple(map(gradient, terms)),)


def _pool_forward(terms: tuple[Deferred, ...]) -> tuple[Any, Any]:
    batch, height, width, channels = terms[0].shape
    shapes = (batch, height // 2, width // 2, channels), (batch, 2, channels)
    largest, moments = _merge(merge.pool_forward, terms, (), shapes)
    return (largest, moments[:, 0]), terms


_convolve = jax.custom_vjp(lambda x, kernel, stride: _convolve_forward(x, kernel, stride)[0], (2,))
_convolve.defvjp(_convolve_forward, _convolve_backward)
_add = jax.custom_vjp(lambda terms: _add_forward(terms)[0])
_add.defvjp(_add_forward, _add_backward)
_pool = jax.custom_vjp(lambda terms: _pool_forward(terms)[0])
_pool.defvjp(_pool_forward, partial(_merge_backward, merge.pool_backward))
