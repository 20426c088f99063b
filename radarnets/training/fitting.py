"""Train one classifier on a whole study."""

from dataclasses import asdict
from typing import Any

import flax.linen as nn
import numpy as np
import xarray as xr

from radardsp.study.manifest import column_name
from radardsp.study.reach import study_reach

from ..deploy.classifier import Classifier, Network
from ..results.fusion import DEFAULT_RULE, check_rule
from ..results.weighting import weigh_views
from ..samples import unpack
from . import engine
from .framing import framing
from .inputs import check_seed, choose_recipe, programs_for
from .jobs import Job, jobs_of
from .recipes import Recipe
from .splits import hold_out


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

    def validate(job: Job, trained: engine.Trained) -> tuple[Any, np.ndarray]:
        images = samples.images[validation, job.view]
        return trained.variables, programs.predict(trained.variables, job.axes, images)

    jobs = jobs_of(samples, 0, train)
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
            job.view_name: Network(own, *framing(chosen, job.axes, shape))
            for job, own in zip(jobs, variables, strict=True)
        },
        coordinates=chosen.coordinates,
        temperature=chosen.temperature,
    )
