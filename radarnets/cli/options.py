"""The options and steps that several commands share."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

Manifest = Annotated[Path, Argument(help="A CSV manifest, or a folder with --pattern.")]
Out = Annotated[Path, Option(help="The folder for the results.")]
Model = Annotated[str, Option(help="Such as mdscnet, sercnet, resnet18 or mdscnet:blocks=4.")]
RecipeName = Annotated[str, Option(help="default, or paper for the MDSCNet paper's.")]
Fusion = Annotated[str, Option(help="product, adaptive or majority.")]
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
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Of a Dask cluster that does the work.")
]

READING = "size", "by", "views", "pattern", "window", "hop", "chain", "gate"


def given(context: typer.Context, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: context.params[name] for name in names if context.params[name] not in (None, ())}


def check_names(context: typer.Context) -> None:
    """Find a misspelt name before the study is built, which can take minutes."""
    from ..models import LINE_UPS, build
    from ..results.fusion import check_rule
    from ..training.inputs import choose_recipe
    from ..training.splits import check_split

    checks: dict[str, Callable[[str], object]] = {
        "model": lambda name: name in LINE_UPS or build(name, 2),
        "recipe": lambda name: choose_recipe(name, context.params["epochs"]),
        "fusion": check_rule,
        "split": check_split,
    }
    for option, check in checks.items():
        names = context.params.get(option) or ()
        for name in [names] if isinstance(names, str) else names:
            check(name)


def prepare(out: Path, overwrite: bool, files: tuple[str, ...] | None = None) -> None:
    # Imported here so that --help is quick.
    import jax
    import platformdirs

    from ..results.folder import FILES, check_free

    check_free(out, FILES if files is None else files, overwrite=overwrite)
    if not jax.config.values["jax_compilation_cache_dir"]:
        with suppress(OSError):  # without a writable home, every run compiles
            folder = platformdirs.user_cache_dir("radarnets", ensure_exists=True)
            jax.config.update("jax_compilation_cache_dir", folder)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


@contextmanager
def resumable(
    out: Path, overwrite: bool, scheduler: str | None, files: tuple[str, ...] | None = None
) -> Iterator[dict[str, Any]]:
    """Hold ``out`` for this run. Yield the arguments that keep its work there, and spread it."""
    from radardsp.files import exclusive
    from radardsp.workers import connected

    advice = "finished work is kept, and the same command resumes"
    with exclusive(out):
        prepare(out, overwrite, files)
        try:
            with connected(scheduler) as client:
                yield {"cache": out / "cache", "scheduler": client}
        except KeyboardInterrupt:
            typer.echo(f"Interrupted; {advice}.", err=True)
            raise
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise OSError(f"there is no room to write in {out}; {advice}") from error
            raise


def summarise(scores: dict[str, Any], out: Path) -> None:
    rows = scores["views"] | {f"fused, {rule}": own for rule, own in scores["rules"].items()}
    for name, own in rows.items():
        typer.echo(f"{name:<18} accuracy {own['accuracy']:6.1%}   F1 {own['f1']:6.1%}")
    if falls := scores["falls"]:
        rates = (falls[name]["value"] for name in ("recall", "false_alarm_rate"))
        recall, alarms = ("n/a" if rate is None else f"{rate:.1%}" for rate in rates)
        typer.echo(f"{'falls':<18} recall   {recall:>6}   false alarms {alarms}")
    if failed := scores["failed_folds"]:
        typer.echo(f"Failed folds, whose samples are not scored: {', '.join(map(str, failed))}")
    caution(scores)
    typer.echo(f"Report: {out / 'report.html'}")


def caution(facts: dict[str, Any]) -> None:
    if facts["simulated"]:
        typer.echo("These data are simulated: the scores say nothing about real people.")
    if not facts["subject_independent"]:
        typer.echo("Not subject-independent: the scores say nothing about unseen people.")
