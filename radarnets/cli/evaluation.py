"""``radarnets evaluate`` and ``compare``."""

from typing import Annotated

import typer
from typer import Option

import radardsp as rd
import radarnets as rn
from radardsp.commands import Gate, plain_messages

from .options import (
    READING,
    By,
    Chain,
    Epochs,
    Folds,
    Fusion,
    Hop,
    Manifest,
    Model,
    Out,
    Overwrite,
    Pattern,
    RecipeName,
    Scheduler,
    Seed,
    Size,
    Split,
    Views,
    Window,
    caution,
    check_names,
    given,
    resumable,
    summarise,
)

_TRAINING = "by", "split", "folds", "epochs", "seed"


def evaluate(
    context: typer.Context,
    manifest: Manifest,
    out: Out,
    model: Model = "mdscnet",
    recipe: RecipeName = "default",
    fusion: Fusion = "product",
    by: By = "subject",
    split: Split = "leave_one_out",
    folds: Folds = 5,
    size: Size = 80,
    epochs: Epochs = None,
    seed: Seed = 0,
    views: Views = None,
    pattern: Pattern = None,
    window: Window = None,
    hop: Hop = None,
    chain: Chain = None,
    gate: Gate = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Cross-validate a network on your recordings or images. Rerun to resume."""
    with plain_messages(), resumable(out, overwrite, scheduler) as work:
        check_names(context)
        study = rd.read_study(manifest, **given(context, READING), **work)
        result = rn.cross_validate(
            study, model, recipe=recipe, fusion=fusion, **given(context, _TRAINING), **work
        )
        summarise(rn.write_results(result, out, study=study, overwrite=overwrite), out)


def compare(
    context: typer.Context,
    manifest: Manifest,
    out: Out,
    model: Annotated[
        list[str] | None,
        Option(help="May be repeated. Also ablation, mdscnet_paper or sercnet_paper."),
    ] = None,
    recipe: Annotated[list[str] | None, Option(help="default or paper; may be repeated.")] = None,
    by: By = "subject",
    split: Split = "leave_one_out",
    folds: Folds = 5,
    size: Size = 80,
    epochs: Epochs = None,
    seed: Seed = 0,
    views: Views = None,
    pattern: Pattern = None,
    window: Window = None,
    hop: Hop = None,
    chain: Chain = None,
    gate: Gate = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Compare networks, recipes, views and fusion rules on the same folds. Rerun to resume."""
    with plain_messages(), resumable(out, overwrite, scheduler, ("comparison.csv",)) as work:
        check_names(context)
        study = rd.read_study(manifest, **given(context, READING), **work)
        options = {"out": out, "overwrite": overwrite, **given(context, _TRAINING), **work}
        comparison = rn.compare(study, model or "mdscnet", recipe or "default", **options)
        shown = comparison.table.filter(regex="^(?!accuracy_)")
        typer.echo(shown.to_string(index=False, float_format="{:.3f}".format))
        caution(next(iter(comparison.results.values())).attrs)
        typer.echo(f"Tables and reports: {out}")


COMMANDS = evaluate, compare
