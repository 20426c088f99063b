"""The three operations that our networks are made of, in plain JAX.

These definitions run on accelerators, and are the reference for the CPU kernels. A convolution is
written as shifted slices, because ``vmap`` over weights would turn XLA's into a grouped one, and
XLA computes a depthwise weight gradient as a dense convolution.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from .deferred import Deferred


def convolve(x: Deferred, kernel: jax.Array, stride: int) -> tuple[jax.Array, jax.Array]:
    """Return a zero-padded convolution, and its `moments`.

    ``kernel`` is (size, size, inputs, outputs), or (size, size, channels) to filter each channel
    by itself. Its size is odd.
    """
    size, (_, height, width, _) = len(kernel), x.shape
    padded = jnp.pad(x.resolve(), ((0, 0), (size // 2,) * 2, (size // 2,) * 2, (0, 0)))
    offsets = [(dy, dx) for dy in range(size) for dx in range(size)]
    taps = [padded[:, dy : dy + height : stride, dx : dx + width : stride] for dy, dx in offsets]
    if kernel.ndim == 3:
        y = jnp.asarray(sum(tap * kernel[at] for tap, at in zip(taps, offsets, strict=True)))
    else:
        y = jnp.concatenate(taps, -1) @ kernel.reshape(-1, kernel.shape[-1])
    return y, moments(y)


def moments(x: jax.Array) -> jax.Array:
    """Return the mean and the mean square of each channel."""
    return jnp.stack([x.mean((0, 1, 2)), jnp.square(x).mean((0, 1, 2))])


def add(*terms: Deferred) -> jax.Array:
    """Return the sum of the terms."""
    return jnp.asarray(sum(term.resolve() for term in terms))


def pool(*terms: Deferred) -> tuple[jax.Array, jax.Array]:
    """Return the 2x2 maxima of the terms' sum, and its mean over each whole image.

    An odd last row or column is left out of the maxima, unless it is the only one.
    """
    total = add(*terms)
    window = min(2, total.shape[1]), min(2, total.shape[2])
    return nn.max_pool(total, window, window), total.mean((1, 2))
