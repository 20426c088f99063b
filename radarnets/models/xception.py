"""Xception: Chollet, 2017. Unlike there, the first two convolutions are padded."""

import flax.linen as nn
import jax

from ..deferred import Deferred, Features, rectified
from ..layers import Layer, dense, overlapping_max_pool


class Xception(Layer):
    """Twelve residual blocks of separable convolutions, four of which halve the image."""

    n_classes: int

    @nn.compact
    def __call__(self, images: jax.Array, train: bool = False) -> jax.Array:
        def separable(x: Features, *widths: int) -> Deferred:
            for width in widths:
                y = self.conv(None, size=3, norm=False, bias=False, relu=False)(rectified(x))
                x = y = self.conv(width, relu=False)(y, train)
            return y

        def halving(x: Features, *widths: int) -> jax.Array:
            shortcut = self.conv(widths[-1], stride=2, relu=False)(x, train)
            return self.add(overlapping_max_pool(self.add(separable(x, *widths))), shortcut)

        stem = self.conv(32, size=3, stride=2)(images, train)
        x: Features = self.conv(64, size=3)(stem, train)
        for width in (128, 256, 728):
            x = halving(x, width, width)
        for _ in range(8):
            x = self.add(separable(x, 728, 728, 728), x)
        x = separable(halving(x, 728, 1024), 1536, 2048)
        return dense(self.mean(rectified(x)), self.n_classes)
