"""The compiled programs of one module and recipe: start a network, train many at once, predict."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from ..calling import mode, with_coordinates
from .augmentation import Layout, augment, frame, layout
from .framing import UNKNOWN, Axes
from .recipes import Recipe
from .step import TrainState, init_state, train_step

_PREDICTION_BATCH = 32
RUNNING = "batch_stats"  # Flax's name for the collection


class Run(NamedTuple):
    """What sets one network's training apart from the others'. All of it is data, not code."""

    key: Any
    view: Any
    layout: Layout
    steps_per_epoch: Any
    steps: Any


class Programs:
    def __init__(self, module: nn.Module, recipe: Recipe, classes: int) -> None:
        self.module, self.recipe, self.classes = module, recipe, classes
        self.start = jax.jit(jax.vmap(self._start, (0, None)))
        self.advance = jax.jit(jax.vmap(self._advance, (0, 0, 0, None, None, None, None)))
        self._predict = jax.jit(self._probabilities)
        self._momentum = jax.jit(self._momenta, static_argnums=1)

    def predict(self, variables: Any, axes: Axes, images: np.ndarray) -> np.ndarray:
        """Class probabilities, in batches of one size so that there is one compilation."""
        own = layout(self.recipe, axes, images.shape[1:])
        batches = [np.empty((0, self.classes), np.float32)]
        for first in range(0, len(images), _PREDICTION_BATCH):
            rows = np.arange(first, first + _PREDICTION_BATCH)
            batches.append(self._predict(variables, own, images.take(rows, 0, mode="clip")))
        return np.concatenate(batches)[: len(images)]

    def check_output(self, variables: Any, image: tuple[int, ...]) -> None:
        """Refuse a module with the wrong number of classes before training it, not after."""
        images = np.empty((_PREDICTION_BATCH, *image), np.float32)
        self._predict.eval_shape(variables, layout(self.recipe, UNKNOWN, image), images)

    def settled(self, trained: Any, first: Any, steps: int, image: tuple[int, ...]) -> Any:
        """Take what is left of their ``first`` values out of running statistics, as Adam does."""
        if RUNNING not in trained:
            return trained

        def without_first(now: np.ndarray, first: np.ndarray, momentum: np.ndarray) -> np.ndarray:
            left = np.where(momentum < 1, momentum**steps, 0)
            rest = (now - left * first) / (1 - left)
            return np.where(first > 0, rest.clip(0), rest)  # a variance may round below 0

        momenta = jax.device_get(self._momentum(trained, image))
        return trained | {RUNNING: jax.tree.map(without_first, trained[RUNNING], first, momenta)}

    def example(self, image: tuple[int, ...]) -> jax.Array:
        """A blank input of the network, for a study's images of this shape."""
        return self._located(frame(jnp.zeros((1, *image)), layout(self.recipe, UNKNOWN, image)))

    def _located(self, images: jax.Array) -> jax.Array:
        return with_coordinates(images) if self.recipe.coordinates else images

    def _probabilities(self, variables: Any, layout: Layout, images: jax.Array) -> jax.Array:
        inputs = self._located(frame(images, layout))
        logits: Any = self.module.apply(variables, inputs, **mode(self.module, False))
        if logits.shape != (len(images), self.classes):
            raise ValueError(
                f"the model gives logits of shape {logits.shape}, but a batch of {len(images)} "
                f"images of {self.classes} classes needs {len(images), self.classes}"
            )
        return jax.nn.softmax(logits / self.recipe.temperature)

    def _momenta(self, variables: Any, image: tuple[int, ...]) -> Any:
        """Any module's momentum is the slope of one update of its running statistics."""

        def updated(statistics: Any) -> jax.Array:
            own, keys = variables | {RUNNING: statistics}, {"dropout": jax.random.key(0)}
            _, new = self.module.apply(
                own, self.example(image), **mode(self.module, True), rngs=keys, mutable=True
            )
            return ravel_pytree(new[RUNNING])[0].sum()

        return jax.grad(updated)(variables[RUNNING])

    def _start(self, run: Run, example: jax.Array) -> TrainState:
        optimizer = self.recipe.optimizer(run.steps_per_epoch, run.steps)
        return init_state(
            self.module, optimizer, jax.random.fold_in(run.key, 0), self.example(example.shape[1:])
        )

    def _advance(
        self,
        state: TrainState,
        run: Run,
        batches: jax.Array,
        first: jax.Array,
        count: jax.Array,
        images: jax.Array,
        labels: jax.Array,
    ) -> tuple[TrainState, jax.Array]:
        """Take ``count`` steps from step ``first``, on the samples that ``batches`` lists."""
        optimizer = self.recipe.optimizer(run.steps_per_epoch, run.steps)

        def step(index: jax.Array, carried: tuple[TrainState, jax.Array]) -> Any:
            state, losses = carried
            samples = batches[index]
            augmentation, dropout = jax.random.split(jax.random.fold_in(run.key, 1 + first + index))
            batch = images[samples, run.view]
            if self.recipe.augment:
                batch = augment(augmentation, batch, run.layout)
            else:
                batch = frame(batch, run.layout)
            inputs = self._located(batch), labels[samples], dropout
            settings = self.recipe.label_smoothing, self.recipe.sharpness_radius
            stepped, loss = train_step(self.module, optimizer, state, *inputs, *settings)
            # A smaller fold ends before its neighbours; its surplus steps must leave no trace.
            running = first + index < run.steps
            state = jax.tree.map(lambda new, old: jnp.where(running, new, old), stepped, state)
            return state, losses.at[index].set(loss)

        return jax.lax.fori_loop(0, count, step, (state, jnp.zeros(len(batches), jnp.float32)))
