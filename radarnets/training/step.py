"""One optimiser step of any Flax Linen module, as a pure function."""

import inspect
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import optax


class TrainState(NamedTuple):
    variables: dict[str, Any]  # "params", and any other collection such as "batch_stats"
    optimizer_state: optax.OptState


def mode(module: nn.Module, train: bool) -> dict[str, Any]:
    """The keyword that tells this module whether it is training, if it takes one."""
    taken = inspect.signature(type(module).__call__).parameters
    flags = {"train": train, "training": train, "is_training": train, "deterministic": not train}
    return {name: value for name, value in flags.items() if name in taken}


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
) -> tuple[TrainState, jax.Array]:
    """Descend the mean cross-entropy of one batch, and return the new state and that loss.

    ``labels`` are class indices and ``key`` drives any dropout. Bind the first two arguments, and
    then ``jit``, ``vmap`` or ``scan`` it.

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
    (loss, updated), gradients = jax.value_and_grad(loss_of, has_aux=True)(params)
    updates, optimizer_state = optimizer.update(gradients, state.optimizer_state, params)
    variables = {**updated, "params": optax.apply_updates(params, updates)}
    return TrainState(variables, optimizer_state), loss
