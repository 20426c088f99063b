"""How any Flax module is called, in training and from a model file alike."""

import inspect
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np


def mode(module: nn.Module, train: bool) -> dict[str, Any]:
    """The keyword that tells this module whether it is training, if it takes one."""
    taken = inspect.signature(type(module).__call__).parameters
    flags = {"train": train, "training": train, "is_training": train, "deterministic": not train}
    return {name: value for name, value in flags.items() if name in taken}


def with_coordinates(images: jax.Array) -> jax.Array:
    """Append each pixel's row and column, from -1 to 1, as two channels."""
    rows, columns = (np.linspace(-1, 1, length, dtype=np.float32) for length in images.shape[1:3])
    axes = rows[:, None, None], columns[:, None]
    return jnp.concatenate(
        [images, *(jnp.broadcast_to(a, (*images.shape[:3], 1)) for a in axes)], -1
    )
