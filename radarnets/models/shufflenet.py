"""ShuffleNetV2 at width 1.0: Ma et al., 2018."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ..deferred import Features
from ..layers import Layer, dense, overlapping_max_pool


class ShuffleNetV2(Layer):
    """Each block works on half the channels, and then interleaves them with the other half."""

    n_classes: int

    @nn.compact
    def __call__(self, images: jax.Array, train: bool = False) -> jax.Array:
        def separable(x: Features, features: int, stride: int) -> jax.Array:
            y = self.conv(None, size=3, stride=stride, relu=False)(x, train)
            return self.add(self.conv(features)(y, train))

        x = overlapping_max_pool(self.add(self.conv(24, size=3, stride=2)(images, train)))
        for half, depth in (58, 4), (116, 8), (232, 4):
            for index in range(depth):
                kept, changed = jnp.split(x, 2, -1) if index else (separable(x, half, 2), x)
                changed = separable(self.conv(half)(changed, train), half, 1 if index else 2)
                x = jnp.stack([kept, changed], -1).reshape(*kept.shape[:3], -1)
        return dense(self.mean(self.conv(1024)(x, train)), self.n_classes)
