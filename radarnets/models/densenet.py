"""DenseNet-121: Huang et al., 2017."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ..layers import Layer, Norm, dense, overlapping_max_pool

_GROWTH = 32


class DenseNet121(Layer):
    """Each layer reads all the earlier ones of its stage, and adds 32 channels."""

    n_classes: int

    @nn.compact
    def __call__(self, images: jax.Array, train: bool = False) -> jax.Array:
        bare = {"norm": False, "bias": False, "relu": False}
        x = overlapping_max_pool(self.add(self.conv(64, size=7, stride=2)(images, train)))
        for stage, depth in enumerate((6, 12, 24, 16)):
            if stage:
                x = self.conv(x.shape[-1] // 2, **bare)(Norm()(x, train)).values
                window = min(2, x.shape[1]), min(2, x.shape[2])
                x = nn.avg_pool(x, window, window)
            for _ in range(depth):
                inner = self.conv(4 * _GROWTH)(Norm()(x, train), train)
                x = jnp.concatenate([x, self.conv(_GROWTH, size=3, **bare)(inner).values], -1)
        return dense(self.mean(Norm()(x, train)), self.n_classes)
