"""How a network is trained: the optimiser, its schedule and what is done to the images."""

from dataclasses import dataclass
from numbers import Integral

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Training settings. The defaults are the recipe named ``"default"``.

    Parameters
    ----------
    epochs
        Passes over a fold's training samples.
    min_steps
        A small study gets more epochs, until it has had this many optimiser steps.
    schedule
        ``"one_cycle"`` rises to ``learning_rate`` over a quarter of the run and falls along a
        cosine. ``"step"`` starts there and divides it by 10 every 10 epochs.
    weight_decay
        Decoupled, as in AdamW, and on kernels only.
    sharpness_radius
        See `train_step`; 0 takes plain gradients.
    augment
        Shift and warp time, scale velocity and vary brightness, as far as each view allows.
    resolution
        The network's input has this share of the image's pixels along each side, but at least 32.
    velocity_zoom
        A velocity axis from -1 to 1 is sampled at ``sinh(zoom * u) / sinh(zoom)`` for even ``u``.
        At 3, half the pixels show the slowest fifth, where all but falls and walks happen.
    coordinates
        Add two input channels that tell each pixel its row and column. Without them, a network
        that ends in a global average can hardly tell one velocity from another.
    temperature
        Logits are divided by this in prediction. Below 1, it undoes the doubt that smoothing adds.

    Examples
    --------
    >>> Recipe(epochs=10, min_steps=0).epochs_for(342), Recipe().epochs_for(40)
    (10, 150)
    """

    epochs: int = 50
    min_steps: int = 300
    batch_size: int = 32
    learning_rate: float = 7e-3
    schedule: str = "one_cycle"
    weight_decay: float = 0.2
    label_smoothing: float = 0.1
    sharpness_radius: float = 1.0
    augment: bool = True
    resolution: float = 0.5
    velocity_zoom: float = 3.0
    coordinates: bool = True
    temperature: float = 0.6

    def __post_init__(self) -> None:
        for name, least in {"epochs": 1, "min_steps": 0, "batch_size": 2}.items():
            value = getattr(self, name)
            if not isinstance(value, Integral) or int(value) < least:
                raise ValueError(f"{name} is {value!r}, but must be a whole number from {least}")
        for name in ("learning_rate", "weight_decay", "label_smoothing"):
            if not 0 <= getattr(self, name) <= 1:
                raise ValueError(f"{name} is {getattr(self, name)!r}, but must be from 0 to 1")
        for name in ("sharpness_radius", "velocity_zoom"):
            if not 0 <= getattr(self, name) <= 10:
                raise ValueError(f"{name} is {getattr(self, name)!r}, but must be from 0 to 10")
        for name, most in {"resolution": 1, "temperature": 10}.items():
            if not 0 < getattr(self, name) <= most:
                raise ValueError(
                    f"{name} is {getattr(self, name)!r}, but must be above 0 and at most {most}"
                )
        if self.schedule not in ("one_cycle", "step"):
            raise ValueError(f"schedule is {self.schedule!r}, but must be 'one_cycle' or 'step'")

    def steps_per_epoch(self, samples: int) -> int:
        return -(-samples // self.batch_size)

    def epochs_for(self, samples: int) -> int:
        return max(self.epochs, -(-self.min_steps // self.steps_per_epoch(samples)))

    def rate(self, step: ArrayLike, steps_per_epoch: ArrayLike, steps: ArrayLike) -> jax.Array:
        """The learning rate. The lengths may be traced, since each fold has its own."""
        step = jnp.asarray(step)
        if self.schedule == "step":
            return self.learning_rate * 0.1 ** (step // steps_per_epoch // 10)
        done = (step + 0.5) / steps
        falling = jnp.cos(jnp.pi / 2 * (done - 0.25) / 0.75) ** 2
        return self.learning_rate * jnp.where(done < 0.25, done / 0.25, falling)

    def optimizer(
        self, steps_per_epoch: ArrayLike, steps: ArrayLike
    ) -> optax.GradientTransformation:
        """AdamW on this schedule, for a run of ``steps`` steps."""
        return optax.adamw(
            lambda step: self.rate(step, steps_per_epoch, steps),
            weight_decay=self.weight_decay,
            mask=lambda params: jax.tree.map(lambda weights: weights.ndim > 1, params),
        )


RECIPES = {
    "default": Recipe(),
    "paper": Recipe(
        epochs=100,
        min_steps=0,
        learning_rate=1e-3,
        schedule="step",
        weight_decay=0.0,
        label_smoothing=0.0,
        sharpness_radius=0.0,
        augment=False,
        resolution=1.0,
        velocity_zoom=0.0,
        coordinates=False,
        temperature=1.0,
    ),
}
