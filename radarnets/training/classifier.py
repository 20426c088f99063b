"""Train on a whole study, and classify another."""

from dataclasses import dataclass, field
from typing import Any

import flax.linen as nn
import numpy as np
import xarray as xr

from radardsp.study.manifest import column_name
from radardsp.study.settings import study_settings

from ..results.fusion import DEFAULT_RULE, check_rule, fuse
from ..results.layout import labelled_result
from ..results.weighting import weigh_views
from . import engine
from .inputs import check_seed, choose_recipe, programs_for, unpack
from .recipes import Recipe
from .splits import hold_out


@dataclass(frozen=True)
class Classifier:
    """A trained network for each view, and what `predict` needs to use them."""

    module: nn.Module
    recipe: Recipe
    classes: tuple[Any, ...]
    variables: dict[str, Any] = field(repr=False)  # by view
    validation_accuracy: dict[str, float]  # by view; NaN if there is only one
    weight: dict[str, float]  # by view, for the product rule
    fusion: str
    image_shape: tuple[int, ...]
    study_settings: dict[str, Any]  # the arguments of rd.read_study that make the same input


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
    >>> import radardsp as rd
    >>> study = rd.simulate.study(subjects=3, takes=1, size=16, progress=False).isel(view=[0])
    >>> classifier = fit(study, epochs=1, progress=False)
    >>> dict(predict(classifier, study)["probability"].sizes)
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
    networks, validated = zip(*outcomes, strict=True)
    trust = (part.tolist() for part in weigh_views(np.stack(validated, 1), labels[validation]))
    variables, accuracy, weight = (
        dict(zip(samples.views, part, strict=True)) for part in (networks, *trust)
    )
    return Classifier(
        programs.module,
        chosen,
        classes,
        variables,
        accuracy,
        weight,
        fusion,
        samples.images.shape[2:],
        _settings(study),
    )


def predict(classifier: Classifier, study: xr.DataArray) -> xr.Dataset:
    """Classify a study that was made like the one trained on. See `fit` for an example.

    The result has ``probability`` and ``predicted``, like that of `cross_validate`.
    """
    samples, views = unpack(study), tuple(classifier.variables)
    if missing := [view for view in views if view not in samples.views]:
        raise ValueError(
            f"the classifier needs the view {missing[0]!r}; the study has {samples.views}"
        )
    if samples.images.shape[2:] != classifier.image_shape:
        raise ValueError(
            f"the study's images have (height, width, channels) {samples.images.shape[2:]}, "
            f"but the classifier was trained on {classifier.image_shape}"
        )
    _check_same_pixels(classifier, study)
    programs = programs_for(classifier.module, len(classifier.classes), classifier.recipe)
    by_view = [
        programs.predict(variables, view, samples.images[:, samples.views.index(view)])
        for view, variables in classifier.variables.items()
    ]
    accuracy, weight = (
        np.tile([trust[view] for view in views], (len(samples.images), 1))
        for trust in (classifier.validation_accuracy, classifier.weight)
    )
    probability = np.stack(by_view, 1)
    result = labelled_result(study, views, classifier.classes, probability, accuracy, weight)
    return fuse(result, rule=classifier.fusion)


def _settings(study: xr.DataArray) -> dict[str, Any]:
    return study_settings(study) if "study_settings" in study.attrs else {}


def _check_same_pixels(classifier: Classifier, study: xr.DataArray) -> None:
    trained, given = classifier.study_settings, _settings(study)
    if not trained.get("grid") or not given.get("grid"):  # ready-made images state no axes
        return
    for name in sorted({*trained, *given} - {"views", "window", "hop"}):
        if given.get(name) != trained.get(name):
            raise ValueError(
                f"the study's {name} is {given.get(name)}, but the classifier was trained with "
                f"{trained.get(name)}; use rd.read_study(..., **classifier.study_settings)"
            )
