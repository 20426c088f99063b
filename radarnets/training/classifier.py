"""Train one classifier on a whole study."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

from radardsp.study.manifest import column_name
from radardsp.study.reach import study_reach

from ..deploy.model import Model
from ..results.fusion import DEFAULT_RULE, check_rule
from ..results.weighting import weigh_views
from . import engine
from .augmentation import with_coordinates
from .framing import framing
from .inputs import check_seed, choose_recipe, programs_for
from .recipes import Recipe
from .samples import unpack
from .splits import hold_out
from .step import mode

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


def fit(
    study: xr.DataArray,
    model: str | nn.Module = "mdscnet",
    *,
    by: str = "subject",
    recipe: str | Recipe = "default",
    epochs: int | None = None,
    fusion: str = DEFAULT_RULE,
    seed: int = 0,
    progress: bool = True,
) -> Classifier:
    """Train one network for each view. The options are those of `cross_validate`.

    A single view trains on every sample. With several, a fifth of the subjects (without that
    column, of the ``by`` groups or else the recordings) only measures the views' weights.

    Examples
    --------
    >>> import radardsp as rd, radarnets as rn
    >>> study = rd.simulate.study(subjects=3, takes=1, size=16, progress=False).isel(view=[0])
    >>> classifier = fit(study, epochs=1, progress=False)
    >>> dict(rn.predict(classifier, study)["probability"].sizes)
    {'sample': 30, 'view': 1, 'class': 10}
    """
    check_rule(fusion)
    check_seed(seed)
    samples, chosen = unpack(study), choose_recipe(recipe, epochs)
    classes, labels = samples.encode_labels()
    programs = programs_for(model, len(classes), chosen)
    train, validation = np.arange(len(labels)), np.arange(0)
    if len(samples.views) > 1:
        train, validation = hold_out(samples.table, train, column_name(by), [seed, 0])

    def validate(job: engine.Job, trained: engine.Trained) -> tuple[Any, np.ndarray]:
        images = samples.images[validation, job.view]
        return trained.variables, programs.predict(trained.variables, job.view_name, images)

    jobs = [engine.Job(0, view, name, train) for view, name in enumerate(samples.views)]
    outcomes = engine.train(
        programs, chosen, samples.images, labels, jobs, validate, seed=seed, progress=progress
    )
    variables, validated = zip(*outcomes, strict=True)
    accuracy, weight = (
        dict(zip(samples.views, part.tolist(), strict=True))
        for part in weigh_views(np.stack(validated, 1), labels[validation])
    )
    shape, reach = samples.images.shape[2:], tuple(study_reach(study).values())
    spans = samples.table.reindex(columns=["start", "end"])
    return Classifier(
        classes=classes,
        views=samples.views,
        image_shape=shape,
        fusion=fusion,
        validation_accuracy=accuracy,
        weight=weight,
        settings=study.attrs.get("study_settings"),
        reach=reach,
        shortest=float(np.nan_to_num((spans["end"] - spans["start"]).min())) if reach else 0.0,
        simulated=bool(study.attrs.get("simulated")),
        recipe=asdict(chosen),
        module=programs.module,
        networks={
            view: Network(own, *framing(chosen, view, shape))
            for view, own in zip(samples.views, variables, strict=True)
        },
        coordinates=chosen.coordinates,
        temperature=chosen.temperature,
    )
