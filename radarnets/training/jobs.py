"""One network to train, and the random draws that belong to it alone."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from ..samples import Samples
from .augmentation import layout
from .framing import Axes, axes_of
from .programs import Run
from .recipes import Recipe

_PICTURES_LOOKED_AT = 100


class Job(NamedTuple):
    """One view of one fold."""

    fold: int
    view: int
    view_name: str
    axes: Axes
    samples: np.ndarray

    def steps(self, recipe: Recipe) -> int:
        return recipe.steps_per_epoch(len(self.samples)) * recipe.epochs_for(len(self.samples))

    def run(self, recipe: Recipe, seed: int, image: tuple[int, ...]) -> Run:
        return Run(
            np.random.SeedSequence(self._seeds(seed)).generate_state(2),
            np.int32(self.view),
            layout(recipe, self.axes, image),
            np.int32(recipe.steps_per_epoch(len(self.samples))),
            np.int32(self.steps(recipe)),
        )

    def order(self, recipe: Recipe, seed: int) -> np.ndarray:
        """The samples of every step. An epoch's last batch is filled up with its first samples."""
        rng, count = np.random.default_rng(self._seeds(seed)), len(self.samples)
        shape = recipe.steps_per_epoch(count), recipe.batch_size
        epochs = [
            np.resize(rng.permutation(self.samples), shape) for _ in range(recipe.epochs_for(count))
        ]
        return np.concatenate(epochs, dtype=np.int32)

    def _seeds(self, seed: int) -> list[int]:
        """By the view's name, so that a network does not depend on which other views there are."""
        return [seed, self.fold, zlib.crc32(self.view_name.encode())]


def jobs_of(samples: Samples, fold: int, train: np.ndarray) -> list[Job]:
    """A job for each view. Only the training samples decide how its pictures lie."""
    some, jobs = train[:: 1 + len(train) // _PICTURES_LOOKED_AT], []
    for view, name in enumerate(samples.views):
        axes = axes_of(name, samples.images[some, view] if samples.ready_made else None)
        jobs.append(Job(fold, view, name, axes, train))
    return jobs


def stack(runs: Sequence[Run]) -> Run:
    """Give the runs a fold axis."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *runs)
