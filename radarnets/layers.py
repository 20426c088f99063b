"""The layers that our networks share. They start from PyTorch's default weights."""

import dataclasses
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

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


def overlapping_max_pool(x: jax.Array) -> jax.Array:
    """The 3x3 maximum at stride 2 that the ImageNet networks use."""
    return nn.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1)))


class Layer(nn.Module):
    """A module built from the operations in ``radarnets.plain``.

    With ``kernels=False`` it runs those definitions on a CPU too. That is many times slower, but
    allows forward-mode and higher derivatives, which the numba kernels do not have.
    """

    _: dataclasses.KW_ONLY
    kernels: bool = True

    @nn.nowrap
    def conv(self, features: int | None, **options: Any) -> "Conv":
        """A new `Conv` that runs where this module does."""
        return Conv(features, **options, kernels=self.kernels)

    @nn.nowrap
    def add(self, *terms: Features) -> jax.Array:
        deferred = [defer(term) for term in terms]
        return operations(self.kernels, *deferred).add(*deferred)

    @nn.nowrap
    def pool(self, *terms: Features) -> tuple[jax.Array, jax.Array]:
        deferred = [defer(term) for term in terms]
        return operations(self.kernels, *deferred).pool(*deferred)

    @nn.nowrap
    def mean(self, x: Features) -> jax.Array:
        """The average of each channel over each image."""
        return self.pool(x)[1]

    @nn.nowrap
    def normalise(self, x: jax.Array, moments: jax.Array, train: bool, relu: bool) -> Deferred:
        """Batch normalisation with this module's variables, given the batch's two moments."""
        channels = x.shape[-1:]
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, channels, jnp.float32)
        running_variance = self.variable("batch_stats", "var", jnp.ones, channels, jnp.float32)
        mean, variance = running_mean.value, running_variance.value
        if train:
            mean, variance = moments[0], jnp.maximum(moments[1] - moments[0] ** 2, 0)
            if not self.is_initializing():
                running_mean.value += (1 - _MOMENTUM) * (mean - running_mean.value)
                running_variance.value += (1 - _MOMENTUM) * (variance - running_variance.value)
        scale = self.param("scale", nn.initializers.ones, channels, jnp.float32)
        shift = self.param("bias", nn.initializers.zeros, channels, jnp.float32)
        scale *= jax.lax.rsqrt(variance + _EPSILON)
        return Deferred(x, jnp.stack([scale, shift - mean * scale]), relu)


class Conv(Layer):
    """A convolution, then batch normalisation (or, if ``norm`` is off, any ``bias``), then ReLU.

    ``features=None`` makes it depthwise. The result is a `Deferred`, which any layer here takes
    in place of an array; ``.resolve()`` turns it into one.
    """

    features: int | None
    size: int = 1
    stride: int = 1
    relu: bool = True
    norm: bool = True
    bias: bool = True
    groups: int = 1

    @nn.compact
    def __call__(self, x: Features, train: bool = False) -> Deferred:
        x = defer(x)
        if self.size % 2 == 0:
            raise ValueError(f"size is {self.size}, but must be odd")
        if x.shape[-1] % self.groups or (self.features or 1) % self.groups:
            raise ValueError(f"groups is {self.groups}, but must divide the inputs and features")
        inputs = x.shape[-1] // self.groups
        start = uniform(self.size**2 * (inputs if self.features else 1))
        shape = (self.size, self.size, inputs, *([self.features] if self.features else []))
        kernel = self.param("kernel", start, shape)
        convolve = partial(operations(self.kernels, x, kernel).convolve, stride=self.stride)
        y, moments = _in_groups(convolve, self.groups, x, kernel)
        if self.norm:
            return self.normalise(y, moments, train, self.relu)
        bias = self.param("bias", start, y.shape[-1:]) if self.bias else jnp.zeros_like(moments[0])
        return Deferred(y, jnp.stack([jnp.ones_like(bias), bias]), self.relu)


class Norm(Layer):
    """Batch normalisation and ReLU by themselves."""

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> Deferred:
        return self.normalise(x, plain.moments(x), train, relu=True)


def _in_groups(function: Callable[..., Any], groups: int, *arguments: Any) -> Any:
    """Apply ``function`` to each of ``groups`` equal slices of the last axes."""
    if groups == 1:
        return function(*arguments)
    split = jax.tree.map(lambda array: array.reshape(*array.shape[:-1], groups, -1), arguments)
    results = jax.vmap(function, in_axes=-2, out_axes=-2)(*split)
    return jax.tree.map(lambda array: array.reshape(*array.shape[:-2], -1), results)
