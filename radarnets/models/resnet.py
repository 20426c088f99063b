"""ResNet (He et al., 2016) and ResNeXt (Xie et al., 2017), with the stride on the 3x3 filter."""

import flax.linen as nn
import jax

from ..deferred import Features, rectified
from ..layers import Layer, dense, overlapping_max_pool


class ResNet(Layer):
    """Four stages of ``depths`` residual blocks. The defaults make ResNet18.

    ``bottleneck`` is the first stage's inner width, or 0 for blocks of two 3x3 convolutions.
    """

    n_classes: int
    depths: tuple[int, ...] = (2, 2, 2, 2)
    bottleneck: int = 0
    groups: int = 1

    @nn.compact
    def __call__(self, images: jax.Array, train: bool = False) -> jax.Array:
        stem = self.conv(64, size=7, stride=2)(images, train)
        x: Features = overlapping_max_pool(self.add(stem))
        for stage, depth in enumerate(self.depths):
            for index in range(depth):
                stride = 2 if stage and not index else 1
                if self.bottleneck:
                    width = self.bottleneck << stage
                    y = self.conv(width)(x, train)
                    y = self.conv(width, size=3, stride=stride, groups=self.groups)(y, train)
                    y = self.conv(256 << stage, relu=False)(y, train)
                else:
                    y = self.conv(64 << stage, size=3, stride=stride)(x, train)
                    y = self.conv(64 << stage, size=3, relu=False)(y, train)
                if y.shape != x.shape:
                    x = self.conv(y.shape[-1], stride=stride, relu=False)(x, train)
                x = rectified(self.add(y, x))
        return dense(self.mean(x), self.n_classes)
