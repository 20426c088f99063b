"""The Vision Transformer: Dosovitskiy et al., 2021."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ..layers import Layer, dense


class ViT(Layer):
    """The defaults make ViT-B/16. An image is padded with zeros to whole patches."""

    n_classes: int
    patch: int = 16
    width: int = 768
    depth: int = 12
    heads: int = 12

    @nn.compact
    def __call__(self, images: jax.Array, train: bool = False) -> jax.Array:
        batch, height, width, _ = images.shape
        padded = jnp.pad(
            images, ((0, 0), (0, -height % self.patch), (0, -width % self.patch), (0, 0))
        )
        rows, columns = padded.shape[1] // self.patch, padded.shape[2] // self.patch
        patches = padded.reshape(batch, rows, self.patch, columns, -1).swapaxes(2, 3)
        x = dense(patches.reshape(batch, rows * columns, -1), self.width)
        token = self.param("class_token", nn.initializers.zeros, (self.width,))
        x = jnp.concatenate([jnp.broadcast_to(token, (batch, 1, self.width)), x], 1)
        x += self.param("positions", nn.initializers.normal(0.02), x.shape[1:])
        for _ in range(self.depth):
            x += nn.MultiHeadDotProductAttention(self.heads)(nn.LayerNorm()(x))
            hidden = nn.gelu(dense(nn.LayerNorm()(x), 4 * self.width), approximate=False)
            x += dense(hidden, self.width)
        return dense(nn.LayerNorm()(x[:, 0]), self.n_classes)
