"""SE-RCNet: our reconstruction of Huang, Zhu, Qian and An, Sensors 24(16):5294, 2024."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ..deferred import Features
from ..layers import Layer, dense


class SEResidualBlock(Layer):
    """``a = conv(x); b = conv(a); maxpool(SE(concat(x, a + b)))``, with 3x3 convolutions.

    The squeeze-and-excitation gate is positive, so it is applied after the maximum, to a quarter
    as many pixels.
    """

    features: int
    ratio: int = 8

    @nn.compact
    def __call__(self, x: Features, train: bool = False) -> jax.Array:
        a = self.conv(self.features, size=3)(x, train)
        b = self.conv(self.features, size=3)(a, train)
        pairs = zip(self.pool(x), self.pool(a, b), strict=True)
        largest, means = (jnp.concatenate(pair, -1) for pair in pairs)
        channels = means.shape[-1]
        gate = nn.sigmoid(dense(nn.relu(dense(means, max(channels // self.ratio, 1))), channels))
        return largest * gate[:, None, None]


class SERCNet(Layer):
    """A 16-channel stem, six SE-residual blocks that each halve the image, and a dense layer.

    The paper gives no widths, kernel sizes or SE ratio: these are our choice.

    Examples
    --------
    >>> variables = jax.eval_shape(SERCNet(6).init, jax.random.key(0), jnp.zeros((1, 80, 80, 1)))
    >>> sum(weights.size for weights in jax.tree.leaves(variables["params"]))
    337420
    """

    n_classes: int
    widths: tuple[int, ...] = (16, 16, 32, 32, 64, 64)

    @nn.compact
    def __call__(self, images: jax.Array, train: bool = False) -> jax.Array:
        x: Features = self.conv(16, size=3, norm=False)(images)
        for width in self.widths:
            x = pooled = SEResidualBlock(width, kernels=self.kernels)(x, train)
        return dense(pooled.reshape(len(pooled), -1), self.n_classes)
