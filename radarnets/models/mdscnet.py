"""MDSCNet: Kong, Saho and Takebayashi, Inventions 10(6):98, 2025."""

from functools import partial

import flax.linen as nn
import jax

from ..deferred import Features
from ..layers import Layer, dense


class EDPBlock(Layer):
    """Expand with a 1x1 convolution, filter each channel with a 3x3 one, and project back.

    The input is added to the output if ``residual`` is set and their shapes are equal.
    """

    features: int = 32
    expansion: int = 3
    stride: int = 1
    residual: bool = True

    @nn.compact
    def __call__(self, x: Features, train: bool = False) -> jax.Array:
        y = self.conv(self.expansion * x.shape[-1], name="expand")(x, train)
        y = self.conv(None, size=3, stride=self.stride, name="depthwise")(y, train)
        y = self.conv(self.features, relu=False, name="project")(y, train)
        return self.add(y, x) if self.residual and y.shape == x.shape else self.add(y)


class MDSCNet(Layer):
    """A separable stem, ``blocks`` EDP blocks at a quarter of the resolution, and a small head.

    The paper does not name its activation; this is ReLU.

    Examples
    --------
    >>> images = jax.numpy.zeros((1, 224, 224, 3))
    >>> variables = jax.eval_shape(MDSCNet(5).init, jax.random.key(0), images)
    >>> sum(weights.size for weights in jax.tree.leaves(variables["params"]))
    59557
    """

    n_classes: int
    blocks: int = 6
    residual: bool = True

    @nn.compact
    def __call__(self, images: jax.Array, train: bool = False) -> jax.Array:
        if self.blocks not in range(2, 8):
            raise ValueError(f"blocks is {self.blocks!r}, but must be a whole number from 2 to 7")
        block = partial(EDPBlock, residual=self.residual, kernels=self.kernels)
        stem = self.conv(16, size=3, stride=2)(images, train)
        stem = self.conv(None, size=3)(stem, train)
        x = block(expansion=4, stride=2)(self.conv(32)(stem, train), train)
        for _ in range(self.blocks - 1):
            x = block()(x, train)
        means = self.mean(self.conv(64)(x, train))
        return dense(nn.relu(dense(means, 128)), self.n_classes)
