"""Cross-validation: train every view of every fold, and test each on what it has not seen."""

import json
from dataclasses import asdict
from typing import NamedTuple

import flax.linen as nn
import numpy as np
import xarray as xr

from radardsp.study.manifest import column_name

from ..results.fusion import DEFAULT_RULE, check_rule, fuse
from ..results.layout import labelled_result
from ..results.weighting import weigh_views
from . import engine, splits
from .inputs import check_seed, choose_recipe, programs_for, unpack
from .recipes import Recipe


class _Outcome(NamedTuple):
    validated: np.ndarray  # probabilities
    tested: np.ndarray
    loss: np.ndarray


def cross_validate(
    study: xr.DataArray,
    model: str | nn.Module = "mdscnet",
    *,
    by: str = "subject",
    split: str = "leave_one_out",
    folds: int = 5,
    recipe: str | Recipe = "default",
    epochs: int | None = None,
    fusion: str = DEFAULT_RULE,
    seed: int = 0,
    folds_at_once: int | None = None,
    progress: bool = True,
) -> xr.Dataset:
    """Train one network for each view of each fold, and predict the samples that it left out.

    Parameters
    ----------
    model
        A name such as ``"sercnet"`` or ``"mdscnet:blocks=4"``, or any Flax Linen module from NHWC
        images to logits.
    by, split, folds
        ``"leave_one_out"`` tests on each value of column ``by`` in turn, and ``"group_kfold"`` on
        ``folds`` sets of them. ``"random"`` (6:2:2) and ``"random_kfold"`` deal out recordings
        whoever is in them, so their results are marked as not subject-independent.
    recipe, epochs
        ``"default"``, ``"paper"`` or a `Recipe`; ``epochs`` overrides its length.
    fusion
        The rule of `fuse`. With several views, each fold sets a fifth of its training subjects
        aside to measure the views' weights.
    folds_at_once
        The length of the ``vmap`` axis. By default it is chosen to suit the device.

    Returns
    -------
    For each tested sample: the study's columns, ``probability`` (view, class), ``fused`` (class),
    ``predicted``, ``test_fold``, and that fold's ``validation_accuracy`` and ``weight`` (view).
    Also ``loss`` (fold, view, epoch).

    Examples
    --------
    >>> import radardsp as rd
    >>> study = rd.simulate.study(subjects=3, takes=1, size=16, progress=False)
    >>> cross_validate(study.isel(view=[0]), epochs=1, progress=False).sizes["fold"]
    3
    """
    check_rule(fusion)
    check_seed(seed)
    samples, chosen = unpack(study), choose_recipe(recipe, epochs)
    classes, labels = samples.encode_labels()
    programs = programs_for(model, len(classes), chosen)
    table, views = samples.table, samples.views
    by = column_name(by) if column_name(by) in table else by
    made = splits.make_folds(
        table, split=split, by=by, folds=folds, validate=len(views) > 1, seed=seed
    )

    def test(job: engine.Job, trained: engine.Trained) -> _Outcome:
        validated, tested = (
            programs.predict(trained.variables, job.view_name, samples.images[rows, job.view])
            for rows in (made[job.fold].validation, made[job.fold].test)
        )
        return _Outcome(validated, tested, trained.loss)

    jobs = [
        engine.Job(number, view, name, fold.train)
        for number, fold in enumerate(made)
        for view, name in enumerate(views)
    ]
    outcomes = engine.train(
        programs,
        chosen,
        samples.images,
        labels,
        jobs,
        test,
        seed=seed,
        folds_at_once=folds_at_once,
        progress=progress,
    )

    probability = np.empty((len(table), len(views), len(classes)), np.float32)
    accuracy, weight = np.empty((2, *probability.shape[:2]))
    test_fold = np.full(len(table), -1)
    loss = np.full((len(made), len(views), max(len(o.loss) for o in outcomes)), np.nan, np.float32)
    for number, (_, validation, rows) in enumerate(made):
        own = outcomes[number * len(views) : (number + 1) * len(views)]
        probability[rows], test_fold[rows] = np.stack([o.tested for o in own], 1), number
        validated = np.stack([o.validated for o in own], 1)
        accuracy[rows], weight[rows] = weigh_views(validated, labels[validation])
        loss[number, :, : len(own[0].loss)] = [o.loss for o in own]
    result = labelled_result(study, views, classes, probability, accuracy, weight).assign(
        test_fold=("sample", test_fold),
        loss=xr.DataArray(loss, {"epoch": 1 + np.arange(loss.shape[2])}, ("fold", "view", "epoch")),
    )
    result.attrs |= {
        "model": model if isinstance(model, str) else type(model).__name__,
        "recipe": json.dumps(asdict(chosen)),
        "split": split,
        "by": by if split in splits.GROUPED else "recording",
        "seed": seed,
        "subject_independent": int(splits.subject_independent(table, made, split)),
    }
    return fuse(result.isel(sample=test_fold >= 0), rule=fusion)
