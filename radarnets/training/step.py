"""One optimiser step of any Flax Linen module, as a pure function."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree

from ..calling import mode


class TrainState(NamedTuple):
    variables: dict[str, Any]  # "params", and any other collection such as "batch_stats"
    optimizer_state: optax.OptState


def init_state(
    module: nn.Module, optimizer: optax.GradientTransformation, key: jax.Array, images: jax.Array
) -> TrainState:
    """Draw new weights for images shaped like these."""
    variables = dict(module.init(key, images, **mode(module, train=False)))
    return TrainState(variables, optimizer.init(variables["params"]))


def train_step(
    module: nn.Module,
    optimizer: optax.GradientTransformation,
    state: TrainState,
    images: jax.Array,
    labels: jax.Array,
    key: jax.Array,
    label_smoothing: float = 0.0,
    sharpness_radius: float = 0.0,
) -> tuple[TrainState, jax.Array]:
    """Descend the mean cross-entropy of one batch, and return the new state and that loss.

    ``labels`` are class indices and ``key`` drives any dropout. Bind the first two arguments, and
    then ``jit``, ``vmap`` or ``scan`` it.

    With a ``sharpness_radius`` the gradient is taken at the worst weights nearby, which doubles the
    work and favours flat minima. This is adaptive sharpness-aware minimisation (Kwon et al., 2021):
    at ``w + radius * s**2 * g / norm(s * g)``, where ``s = abs(w) + 0.01``.

    Examples
    --------
    >>> module, optimizer, key = nn.Dense(2), optax.sgd(1.0), jax.random.key(0)
    >>> inputs, labels = jax.numpy.eye(2), jax.numpy.arange(2)
    >>> state = init_state(module, optimizer, key, inputs)
    >>> state, first = train_step(module, optimizer, state, inputs, labels, key)
    >>> bool(train_step(module, optimizer, state, inputs, labels, key)[1] < first)
    True
    """
    statistics = [name for name in state.variables if name != "params"]

    def loss_of(params: Any) -> tuple[jax.Array, Any]:
        logits, updated = module.apply(
            state.variables | {"params": params},
            images,
            **mode(module, train=True),
            rngs={"dropout": key},
            mutable=statistics,
        )
        targets = optax.smooth_labels(jax.nn.one_hot(labels, logits.shape[-1]), label_smoothing)
        return optax.softmax_cross_entropy(logits, targets).mean(), updated

    params = state.variables["params"]
    descend = jax.value_and_grad(loss_of, has_aux=True)

    def climb(at: Any, _: None) -> tuple[Any, Any]:
        found = descend(at)
        return _uphill(at, found[1], sharpness_radius), found

    if sharpness_radius:  # a loop, so that the network is compiled once
        here, there = jax.lax.scan(climb, params, length=2)[1]
        loss, updated = jax.tree.map(lambda both: both[0], here)
        gradients = jax.tree.map(lambda both: both[1], there)
    else:
        (loss, updated), gradients = descend(params)
    updates, optimizer_state = optimizer.update(gradients, state.optimizer_state, params)
    variables = {**updated, "params": optax.apply_updates(params, updates)}
    return TrainState(variables, optimizer_state), loss


def _uphill(params: Any, gradients: Any, radius: float) -> Any:
    (weights, unravel), (slope, _) = ravel_pytree(params), ravel_pytree(gradients)
    scale = jnp.abs(weights) + 0.01
    return unravel(weights + radius * scale**2 * slope / (jnp.linalg.norm(scale * slope) + 1e-9))
