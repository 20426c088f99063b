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

Out = Annotated[Path, Option(help="Folder for predictions.csv, scores.json and report.html.")]
Model = Annotated[str, Option(help="mdscnet or sercnet.")]
Size = Annotated[int, Option(help="Pixels along each side of an image.")]
Epochs = Annotated[int | None, Option(help="Instead of the recipe's own number.")]
Seed = Annotated[int, Option(help="Decides every random choice.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace results in that folder.")]


@app.command()
def evaluate(
    manifest: Annotated[Path, Argument(help="A CSV manifest, or a folder with --pattern.")],
    out: Out,
    model: Model = "mdscnet",
    by: Annotated[str, Option(help="The column whose groups are left out.")] = "subject",
    split: Annotated[
        str, Option(help="leave_one_out, group_kfold, random (6:2:2) or random_kfold.")
    ] = "leave_one_out",
    folds: Annotated[int, Option(help="How many, for the k-fold splits.")] = 5,
    recipe: Annotated[str, Option(help="default, or paper for the MDSCNet paper's.")] = "default",
    fusion: Annotated[str, Option(help="adaptive or majority.")] = "adaptive",
    size: Size = 80,
    epochs: Epochs = None,
    seed: Seed = 0,
    view: Annotated[list[str] | None, Option(help="Use only this view; may be repeated.")] = None,
    pattern: Annotated[str | None, Option(help="Such as '{subject}/{label}_*.npy'.")] = None,
    window: Annotated[float | None, Option(help="Cut recordings into this many seconds.")] = None,
    hop: Annotated[float | None, Option(help="Seconds between windows.")] = None,
    chain: Annotated[str | None, Option(help="A paper's maps: sercnet or mdscnet.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Cross-validate a network on your recordings or images."""
    with plain_messages():
        _prepare(out, overwrite)
        reading: dict[str, Any] = {"chain": chain} if chain else {}
        study = rd.read_study(
            manifest,
            size=size,
            by=by,
            views=view,
            pattern=pattern,
            window=window,
            hop=hop,
            **reading,
        )
        result = rn.cross_validate(
            study,
            model,
            by=by,
            split=split,
            folds=folds,
            recipe=recipe,
            epochs=epochs,
            fusion=fusion,
            seed=seed,
        )
        _summarise(rn.write_results(result, out, study=study, overwrite=overwrite), out)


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


def _prepare(out: Path, overwrite: bool) -> None:
    # Imported here so that --help is quick.
    import jax
    import platformdirs

    from .results.folder import check_free

    check_free(out, overwrite=overwrite)
    if not jax.config.values["jax_compilation_cache_dir"]:
        with suppress(OSError):  # without a writable home, every run compiles
            folder = platformdirs.user_cache_dir("radarnets", ensure_exists=True)
            jax.config.update("jax_compilation_cache_dir", folder)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def _summarise(scores: dict[str, Any], out: Path) -> None:
    rows = scores["views"] | {f"fused, {rule}": own for rule, own in scores["rules"].items()}
    for name, own in rows.items():
        typer.echo(f"{name:<18} accuracy {own['accuracy']:6.1%}   F1 {own['f1']:6.1%}")
    if scores["simulated"]:
        typer.echo("These data are simulated: the scores say nothing about real people.")
    if not scores["subject_independent"]:
        typer.echo("Not subject-independent: the scores say nothing about unseen people.")
    typer.echo(f"Report: {out / 'report.html'}")
