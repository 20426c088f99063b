"""The layers that our networks share. They start from PyTorch's default weights."""

import dataclasses
from types import ModuleType

import flax.linen as nn
import jax
import jax.numpy as jnp

from . import plain
from .cpu import operations as cpu_operations
from .deferred import Deferred, Features, defer

_MOMENTUM, _EPSILON = 0.9, 1e-5


def operations(kernels: bool, *inputs: Deferred | jax.Array) -> ModuleType:
    """Choose the numba kernels for float32 on a CPU, and plain JAX for anything else."""
    float32 = all(leaf.dtype == jnp.float32 for leaf in jax.tree.leaves(inputs))
    return cpu_operations if kernels and float32 and jax.default_backend() == "cpu" else plain


def uniform(fan_in: int) -> nn.initializers.Initializer:
    """PyTorch's default for weights and biases: uniform within ``1 / sqrt(fan_in)``."""
    bound = fan_in**-0.5
    return lambda key, shape, dtype=jnp.float32: jax.random.uniform(
        key, shape, dtype, -bound, bound
    )


def dense(x: jax.Array, features: int) -> jax.Array:
    """Apply a new dense layer, inside a compact module."""
    start = uniform(x.shape[-1])
    return nn.Dense(features, kernel_init=start, bias_init=start)(x)


class Layer(nn.Module):
    """A module built from the operations in ``radarnets.plain``.

    With ``kernels=False`` it runs those definitions on a CPU too. That is many times slower, but
    allows forward-mode and higher derivatives, which the numba kernels do not have.
    """

    _: dataclasses.KW_ONLY
    kernels: bool = True

    def add(self, *terms: Features) -> jax.Array:
        deferred = [defer(term) for term in terms]
        return operations(self.kernels, *deferred).add(*deferred)

    def pool(self, *terms: Features) -> tuple[jax.Array, jax.Array]:
        deferred = [defer(term) for term in terms]
        return operations(self.kernels, *deferred).pool(*deferred)


class Conv(Layer):
    """A convolution, then batch normalisation (or a bias, if ``norm`` is off), then ReLU.

    ``features=None`` makes it depthwise. The result is a `Deferred`, which any layer here takes
    in place of an array; ``.resolve()`` turns it into one.
    """

    features: int | None
    size: int = 1
    stride: int = 1
    relu: bool = True
    norm: bool = True

    @nn.compact
    def __call__(self, x: Features, train: bool = False) -> Deferred:
        if self.size % 2 == 0:
            raise ValueError(f"size is {self.size}, but must be odd")
        x = defer(x)
        shape = (self.size, self.size, x.shape[-1], *([self.features] if self.features else []))
        start = uniform(self.size**2 * (x.shape[-1] if self.features else 1))
        kernel = self.param("kernel", start, shape)
        y, moments = operations(self.kernels, x, kernel).convolve(x, kernel, self.stride)
        channels = y.shape[-1:]
        if not self.norm:
            bias = self.param("bias", start, channels)
            return Deferred(y, jnp.stack([jnp.ones_like(bias), bias]), self.relu)

        running_mean = self.variable("batch_stats", "mean", jnp.zeros, channels, jnp.float32)
        running_variance = self.variable("batch_stats", "var", jnp.ones, channels, jnp.float32)
        mean, variance = running_mean.value, running_variance.value
        if train:
            mean, variance = moments[0], jnp.maximum(moments[1] - moments[0] ** 2, 0)
            if not self.is_initializing():
                running_mean.value += (1 - _MOMENTUM) * (mean - running_mean.value)
                running_variance.value += (1 - _MOMENTUM) * (variance - running_variance.value)
        scale = self.param("scale", nn.initializers.ones, channels, jnp.float32) * jax.lax.rsqrt(
            variance + _EPSILON
        )
        shift = self.param("bias", nn.initializers.zeros, channels, jnp.float32) - mean * scale
        return Deferred(y, jnp.stack([scale, shift]), self.relu)
