"""The ``radarnets`` command."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import radardsp as rd
import radarnets as rn
from radardsp.terminal import plain_messages

app = typer.Typer(
    help="Train and test radar activity classifiers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Manifest = Annotated[Path, Argument(help="A CSV manifest, or a folder with --pattern.")]
Out = Annotated[Path, Option(help="The folder for the results.")]
Model = Annotated[str, Option(help="Such as mdscnet, sercnet, resnet18 or mdscnet:blocks=4.")]
By = Annotated[str, Option(help="The column whose groups are left out.")]
Split = Annotated[str, Option(help="leave_one_out, group_kfold, random (6:2:2) or random_kfold.")]
Folds = Annotated[int, Option(help="How many, for the k-fold splits.")]
Size = Annotated[int, Option(help="Pixels along each side of an image.")]
Epochs = Annotated[int | None, Option(help="Instead of the recipe's own number.")]
Seed = Annotated[int, Option(help="Decides every random choice.")]
Views = Annotated[list[str] | None, Option("--view", help="Use only this view; may be repeated.")]
Pattern = Annotated[str | None, Option(help="Such as '{subject}/{label}_*.npy'.")]
Window = Annotated[float | None, Option(help="Cut recordings into this many seconds.")]
Hop = Annotated[float | None, Option(help="Seconds between windows.")]
Chain = Annotated[str | None, Option(help="A paper's maps: sercnet or mdscnet.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace results in that folder.")]

_READING = "size", "by", "views", "pattern", "window", "hop", "chain"
_TRAINING = "by", "split", "folds", "epochs", "seed"


@app.command()
def evaluate(
    context: typer.Context,
    manifest: Manifest,
    out: Out,
    model: Model = "mdscnet",
    recipe: Annotated[str, Option(help="default, or paper for the MDSCNet paper's.")] = "default",
    fusion: Annotated[str, Option(help="adaptive or majority.")] = "adaptive",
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
    overwrite: Overwrite = False,
) -> None:
    """Cross-validate a network on your recordings or images."""
    with plain_messages():
        _prepare(out, overwrite)
        study = rd.read_study(manifest, **_given(context, _READING))
        result = rn.cross_validate(
            study, model, recipe=recipe, fusion=fusion, **_given(context, _TRAINING)
        )
        _summarise(rn.write_results(result, out, study=study, overwrite=overwrite), out)


@app.command()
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
    overwrite: Overwrite = False,
) -> None:
    """Compare networks, recipes, views and fusion rules on the same folds."""
    with plain_messages():
        _prepare(out, overwrite, files=())
        study = rd.read_study(manifest, **_given(context, _READING))
        options = {"out": out, "overwrite": overwrite, **_given(context, _TRAINING)}
        comparison = rn.compare(study, model or "mdscnet", recipe or "default", **options)
        shown = comparison.table.filter(regex="^(?!accuracy_)")
        typer.echo(shown.to_string(index=False, float_format="{:.3f}".format))
        _caution(next(iter(comparison.results.values())).attrs)
        typer.echo(f"Tables and reports: {out}")


@app.command()
def demo(
    out: Out,
    model: Model = "mdscnet",
    radar: Annotated[str, Option(help="uwb or fmcw.")] = "uwb",
    subjects: int = 6,
    takes: Annotated[int, Option(help="Of each action by each subject.")] = 4,
    size: Size = 48,
    epochs: Epochs = 15,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Go from simulated raw frames through three maps, LOSO and fusion to a report."""
    with plain_messages():
        _prepare(out, overwrite)
        study = rd.simulate.study(subjects=subjects, takes=takes, radar=radar, size=size, seed=seed)
        result = rn.cross_validate(study, model, epochs=epochs, seed=seed)
        _summarise(rn.write_results(result, out, study=study, overwrite=overwrite), out)


def _given(context: typer.Context, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: context.params[name] for name in names if context.params[name] not in (None, ())}


def _prepare(out: Path, overwrite: bool, files: tuple[str, ...] | None = None) -> None:
    # Imported here so that --help is quick.
    import jax
    import platformdirs

    from .results.folder import FILES, check_free

    check_free(out, FILES if files is None else files, overwrite=overwrite)
    if not jax.config.values["jax_compilation_cache_dir"]:
        with suppress(OSError):  # without a writable home, every run compiles
            folder = platformdirs.user_cache_dir("radarnets", ensure_exists=True)
            jax.config.update("jax_compilation_cache_dir", folder)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def _summarise(scores: dict[str, Any], out: Path) -> None:
    rows = scores["views"] | {f"fused, {rule}": own for rule, own in scores["rules"].items()}
    for name, own in rows.items():
        typer.echo(f"{name:<18} accuracy {own['accuracy']:6.1%}   F1 {own['f1']:6.1%}")
    _caution(scores)
    typer.echo(f"Report: {out / 'report.html'}")


def _caution(facts: dict[str, Any]) -> None:
    if facts["simulated"]:
        typer.echo("These data are simulated: the scores say nothing about real people.")
    if not facts["subject_independent"]:
        typer.echo("Not subject-independent: the scores say nothing about unseen people.")
