"""The SE-RCNet paper's baseline, of which it says only that it is a small, plain CNN."""

import flax.linen as nn
import jax

from ..layers import Layer, dense


class CNN4(Layer):
    """Four 3x3 convolutions, each followed by a 2x2 maximum, and two dense layers: our choice."""

    n_classes: int

    @nn.compact
    def __call__(self, images: jax.Array, train: bool = False) -> jax.Array:
        x = images
        for features in (16, 32, 64, 128):
            x, _ = self.pool(self.conv(features, size=3)(x, train))
        return dense(nn.relu(dense(x.reshape(len(x), -1), 128)), self.n_classes)
