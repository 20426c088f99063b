"""Feature maps whose normalisation and ReLU are still to be applied."""

import jax
import jax.numpy as jnp
from flax import struct


class Deferred(struct.PyTreeNode):
    """Stands for ``relu(values * scale + shift)``, which the next operation computes as it reads.

    Batch normalisation needs a whole batch before it can scale any of it. Handing on the scale and
    shift instead of their result spares a pass over memory.
    """

    values: jax.Array
    affine: jax.Array  # the scales and the shifts, (2, channels)
    relu: bool = struct.field(pytree_node=False, default=False)
    untouched: bool = struct.field(pytree_node=False, default=False)  # known to equal its values

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def resolve(self) -> jax.Array:
        if self.untouched:
            return self.values
        scaled = self.values * self.affine[0] + self.affine[1]
        return jax.nn.relu(scaled) if self.relu else scaled


Features = jax.Array | Deferred


def defer(x: Features) -> Deferred:
    if isinstance(x, Deferred):
        return x
    x = jnp.asarray(x)
    if x.ndim != 4:
        raise ValueError(f"images must be (batch, height, width, channels), not {x.shape}")
    channels = x.shape[-1]
    return Deferred(
        x,
        jnp.stack([jnp.ones(channels, jnp.float32), jnp.zeros(channels, jnp.float32)]),
        untouched=True,
    )


def rectified(x: Features) -> Deferred:
    """The ReLU of ``x``."""
    return defer(x).replace(relu=True, untouched=False)
