"""A model that runs in JAX: what `fit` returns, and what a safetensors file holds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ..calling import mode, with_coordinates
from .model import Model

_BATCH = 32


class Network(NamedTuple):
    """One view's Flax variables. They are shown ``rows @ image @ columns.T``."""

    variables: Any
    rows: np.ndarray
    columns: np.ndarray


@dataclass(frozen=True, kw_only=True, eq=False)
class Classifier(Model):
    """A model that runs in JAX. It keeps what its recipe came to, so no later default moves it."""

    module: nn.Module
    networks: dict[str, Network] = field(repr=False)  # by view
    coordinates: bool
    temperature: float

    def inputs(self, network: Network, images: jax.Array) -> jax.Array:
        """What the module is given for one view's (sample, y, x, channel) images."""
        framed = jnp.einsum("yh,bhwc,xw->byxc", network.rows, images, network.columns)
        return with_coordinates(framed) if self.coordinates else framed

    def forward(self, network: Network, images: jax.Array) -> jax.Array:
        """One view's probabilities, as a pure function."""
        inputs = self.inputs(network, images)
        logits: Any = self.module.apply(network.variables, inputs, **mode(self.module, False))
        return jax.nn.softmax(logits / self.temperature)

    @cached_property
    def _compiled(self) -> tuple[Callable[..., jax.Array], list[Network]]:
        return jax.jit(self.forward), jax.device_put([self.networks[view] for view in self.views])

    def _run(self, images: np.ndarray) -> np.ndarray:
        forward, networks = self._compiled
        size = 1 if len(images) < _BATCH // 2 else _BATCH  # only two, since each is compiled
        rows = np.arange(len(images) + -len(images) % size).clip(max=len(images) - 1)
        by_view = [
            np.concatenate([forward(network, images[own, view]) for own in rows.reshape(-1, size)])
            for view, network in enumerate(networks)
        ]
        return np.stack(by_view, 1)[: len(images)]
