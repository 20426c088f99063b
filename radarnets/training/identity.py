"""What must be equal for one run to take over the work of another."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from .programs import Programs
from .recipes import Recipe
from .step import init_state, mode, train_step


def identity(
    model: str | nn.Module, programs: Programs, recipe: Recipe, image: tuple[int, ...]
) -> Any:
    """Our own source is digested anyway. A user's code is known by the program it traces to."""
    if isinstance(model, str) and type(recipe) is Recipe:
        return model.lower(), recipe
    module, optimizer = programs.module, recipe.optimizer(1, 1)

    def life(key: jax.Array) -> Any:
        images = programs.example(image).repeat(recipe.batch_size, 0)
        state = init_state(module, optimizer, key, images)
        state, _ = train_step(module, optimizer, state, images, jnp.zeros(len(images), int), key)
        return state, module.apply(state.variables, images, **mode(module, train=False))

    traced = jax.jit(life).trace(jax.random.key(0))
    return traced.lower().as_text(), jax.device_get(traced.jaxpr.consts), recipe
