"""Cross-validation: train every view of every fold, and test each on what it has not seen."""

import json
import warnings
from dataclasses import asdict

import flax.linen as nn
import numpy as np
import xarray as xr

from radardsp.cache import Cache
from radardsp.files import FilePath
from radardsp.study.manifest import column_name
from radardsp.workers import Scheduler

from ..results.fusion import DEFAULT_RULE, check_rule, fuse
from ..results.layout import labelled_result
from ..results.weighting import weigh_views
from ..samples import unpack
from . import engine, splits
from .identity import identity
from .inputs import check_seed, choose_recipe, programs_for
from .jobs import Job, jobs_of
from .recipes import Recipe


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
    cache: FilePath | None = None,
    scheduler: Scheduler = None,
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
    cache
        A folder that keeps each finished fold, so that an interrupted call resumes.
    scheduler
        A Dask client, cluster or address, whose workers then train the folds.

    Returns
    -------
    For each tested sample: the study's columns, ``probability`` (view, class), ``fused`` (class),
    ``predicted``, ``test_fold``, and that fold's ``validation_accuracy`` and ``weight`` (view).
    Also ``loss`` (fold, view, epoch). If a loss or an output is not finite, that fold's samples
    have ``fold_failed`` set and no prediction, and are not scored. It is an error if all fail.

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
    name = model if isinstance(model, str) else type(model).__name__
    table, views = samples.table, samples.views
    by = column_name(by) if column_name(by) in table else by
    made = splits.make_folds(
        table, split=split, by=by, folds=folds, validate=len(views) > 1, seed=seed
    )

    def test(job: Job, trained: engine.Trained) -> dict[str, np.ndarray]:
        validated, tested = (
            programs.predict(trained.variables, job.axes, images[rows, job.view])
            for rows in held_out[job.fold]
        )
        finite = np.logical_and.accumulate(np.isfinite(trained.loss))
        return {
            "validated": validated,
            "tested": tested,
            "loss": np.where(finite, trained.loss, np.nan),
        }

    images, held_out = samples.images, [(fold.validation, fold.test) for fold in made]
    kept = None
    if cache is not None:
        network = identity(model, programs, chosen, images.shape[2:])
        kept = Cache(cache, "folds", "radarnets", network, seed, images, labels, held_out)
    jobs = [job for number, fold in enumerate(made) for job in jobs_of(samples, number, fold.train)]
    outcomes = engine.train(
        programs,
        chosen,
        images,
        labels,
        jobs,
        test,
        seed=seed,
        strict=False,
        kept=kept,
        scheduler=scheduler,
        folds_at_once=folds_at_once,
        progress=progress,
    )

    probability = np.full((len(table), len(views), len(classes)), np.nan, np.float32)
    accuracy, weight = np.full((2, *probability.shape[:2]), np.nan)
    test_fold = np.full(len(table), -1)
    longest = max(len(outcome["loss"]) for outcome in outcomes)
    loss = np.full((len(made), len(views), longest), np.nan, np.float32)
    failures = {
        job.fold: engine.divergence(job, outcome["loss"])
        for job, outcome in zip(jobs, outcomes, strict=True)
        if not all(np.isfinite(part).all() for part in outcome.values())
    }
    if len(failures) == len(made):
        raise engine.DivergedError(f"every fold failed: {failures[0]}")
    for number, (validation, rows) in enumerate(held_out):
        own = outcomes[number * len(views) : (number + 1) * len(views)]
        test_fold[rows] = number
        loss[number, :, : len(own[0]["loss"])] = [o["loss"] for o in own]
        if number in failures:
            warnings.warn(
                f"{name}: {len(rows)} samples are not scored, because {failures[number]}",
                stacklevel=2,
            )
            continue
        probability[rows] = np.stack([o["tested"] for o in own], 1)
        validated = np.stack([o["validated"] for o in own], 1)
        accuracy[rows], weight[rows] = weigh_views(validated, labels[validation])
    result = labelled_result(study, views, classes, probability, accuracy, weight).assign(
        test_fold=("sample", test_fold),
        fold_failed=("sample", np.isin(test_fold, list(failures))),
        loss=xr.DataArray(loss, {"epoch": 1 + np.arange(loss.shape[2])}, ("fold", "view", "epoch")),
    )
    result.attrs |= {
        "model": name,
        "recipe": json.dumps(asdict(chosen)),
        "split": split,
        "by": by if split in splits.GROUPED else "recording",
        "seed": seed,
        "subject_independent": int(splits.subject_independent(table, made, split)),
    }
    return fuse(result.isel(sample=test_fold >= 0), rule=fusion)
