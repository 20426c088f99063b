"""Changes to an image that keep its label. Nothing is mirrored: that turns sitting into rising."""

import jax
import jax.numpy as jnp
import numpy as np

# For each axis: the largest shift as a share of its length, and the largest log of its stretch.
_TIME = 0.1, 0.15
_VELOCITY = 0.0, 0.15  # about zero velocity, which is in the middle
_FIXED = 0.0, 0.0  # range too: beside a bed, where a person is tells what they are doing
_AXES = {
    "doppler_time": (_VELOCITY, _TIME),
    "range_time": (_FIXED, _TIME),
    "range_doppler": (_FIXED, _VELOCITY),
}
_BRIGHTNESS = 0.2


def freedom(view: str) -> np.ndarray:
    """How far a view's rows and columns may move. Those of an unknown view stay where they are."""
    return np.array(_AXES.get(view, (_FIXED, _FIXED)), np.float32)


def augment(key: jax.Array, images: jax.Array, limits: jax.Array) -> jax.Array:
    """Shift, stretch and brighten each image at random, within the ``limits`` from `freedom`."""
    batch, height, width, _ = images.shape
    draws = jax.random.uniform(key, (batch, 5), jnp.float32, -1, 1)
    rows = _resampling(height, draws[:, :2] * limits[0])
    columns = _resampling(width, draws[:, 2:4] * limits[1])
    gain = jnp.exp(_BRIGHTNESS * draws[:, 4, None, None])
    return jnp.einsum("byh,bhwc,bxw->byxc", gain * rows, images, columns)


def _resampling(length: int, moves: jax.Array) -> jax.Array:
    """Matrices that interpolate linearly, and bring in the dark floor from beyond the edges."""
    position = jnp.arange(length, dtype=jnp.float32) - (length - 1) / 2
    source = position * jnp.exp(moves[:, 1:]) + length * moves[:, :1]
    return jnp.maximum(1 - jnp.abs(source[..., None] - position), 0)


def with_coordinates(images: jax.Array) -> jax.Array:
    """Append each pixel's row and column, from -1 to 1, as two channels."""
    batch, height, width, _ = images.shape
    axes = (np.linspace(-1, 1, length, dtype=np.float32) for length in (height, width))
    grid = np.dstack(np.meshgrid(*axes, indexing="ij"))
    return jnp.concatenate([images, jnp.broadcast_to(grid, (batch, *grid.shape))], -1)
