"""Changes to an image that keep its label. Nothing is mirrored: that turns sitting into rising."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from .framing import Axes, edges, resampling
from .recipes import Recipe

# How far an axis may move: its shift, as a share of its length; the log of its stretch; two bends,
# which make one part of a movement slower and another faster; and which way slowing stretches it.
# Range never moves: beside a bed, where a person is tells what they are doing.
_FREEDOM = {"time": (0.15, 0.3, 0.1, 0.04, -1), "velocity": (0, 0.25, 0, 0, 1)}
_SLOWING = 0.6  # the log of how many times as long a frail person may take
_BRIGHTNESS = 0.2


class Layout(NamedTuple):
    """How a view is framed, and how far its rows and columns may move."""

    row_edges: Any
    column_edges: Any
    freedom: Any


def layout(recipe: Recipe, axes: Axes, shape: tuple[int, ...]) -> Layout:
    freedom = [_FREEDOM.get(axis, (0, 0, 0, 0, 0)) for axis in axes]
    rows, columns = edges(recipe, axes, shape)
    return Layout(rows, columns, np.array(freedom, np.float32))


def augment(key: jax.Array, images: jax.Array, layout: Layout) -> jax.Array:
    """Frame each image with a random shift, stretch, bend and brightness, and slow half of them.

    Slowing covers the same path in more time, so velocities shrink as time stretches.
    """
    batch, height, width, _ = images.shape
    draws = jax.random.uniform(key, (10, batch, 1), jnp.float32, -1, 1)
    slowing = _SLOWING * jnp.maximum(draws[9:], 0)

    def moved(edges: jax.Array, length: int, own: jax.Array, freedom: jax.Array) -> jax.Array:
        shift, stretch, bow, wave, slower = jnp.concatenate([own, slowing]) * freedom[:, None, None]
        place = edges / (length / 2)
        bent = edges + length * (bow * (1 - place**2) + wave * jnp.sin(jnp.pi * place))
        return resampling(bent * jnp.exp(stretch + slower) + length * shift, length)

    rows = moved(layout.row_edges, height, draws[:4], layout.freedom[0])
    columns = moved(layout.column_edges, width, draws[4:8], layout.freedom[1])
    gain = jnp.exp(_BRIGHTNESS * draws[8, ..., None])
    return jnp.einsum("byh,bhwc,bxw->byxc", gain * rows, images, columns)


def frame(images: jax.Array, layout: Layout) -> jax.Array:
    rows, columns = map(resampling, layout[:2], images.shape[1:3])
    return jnp.einsum("yh,bhwc,xw->byxc", rows, images, columns)
