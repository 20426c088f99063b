"""``radarnets train``, ``predict`` and ``export``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import radardsp as rd
import radarnets as rn
from radardsp.commands import Gate, plain_messages
from radardsp.files import refuse_existing

from .options import (
    READING,
    By,
    Chain,
    Epochs,
    Fusion,
    Hop,
    Manifest,
    Model,
    Pattern,
    RecipeName,
    Seed,
    Size,
    Views,
    Window,
    check_names,
    given,
    prepare,
)

OutFile = Annotated[Path, Option(help="The file to write.", dir_okay=False)]
Replace = Annotated[bool, Option("--overwrite", help="Replace that file if it exists.")]
_SIMULATED = "The model was trained on simulated data, and says nothing about real people."


def train(
    context: typer.Context,
    manifest: Manifest,
    out: OutFile,
    model: Model = "mdscnet",
    recipe: RecipeName = "default",
    fusion: Fusion = "product",
    by: By = "subject",
    size: Size = 80,
    epochs: Epochs = None,
    seed: Seed = 0,
    views: Views = None,
    pattern: Pattern = None,
    window: Window = None,
    hop: Hop = None,
    chain: Chain = None,
    gate: Gate = None,
    overwrite: Replace = False,
) -> None:
    """Train on all your recordings or images, and write one .safetensors model file."""
    with plain_messages():
        if out.suffix.lower() == ".onnx":
            raise ValueError(f"--out is {out}, but train writes .safetensors; export that to .onnx")
        prepare(out.parent, overwrite, files=(out.name,))
        check_names(context)
        study = rd.read_study(manifest, **given(context, READING))
        trained = rn.fit(
            study, model, by=by, recipe=recipe, epochs=epochs, fusion=fusion, seed=seed
        )
        rn.save_model(trained, out, overwrite=overwrite)
        typer.echo(f"Classes: {', '.join(map(str, trained.classes))}")
        typer.echo(f"Views: {', '.join(trained.views)}")
        if trained.simulated:
            typer.echo(_SIMULATED)
        typer.echo(f"Model: {out}")


def predict(
    model: Annotated[Path, Argument(help="A .safetensors or .onnx model file.")],
    data: Annotated[Path, Argument(metavar="INPUT", help="A manifest, a recording or an image.")],
    out: OutFile,
    pattern: Pattern = None,
    overwrite: Replace = False,
) -> None:
    """Classify a manifest, a recording or an image, and write a CSV row for each sample."""
    with plain_messages():
        from ..deploy.prediction import accuracy

        refuse_existing(out, overwrite=overwrite)
        loaded = rn.load_model(model)
        result = rn.predict(loaded, data, pattern=pattern)
        rn.write_predictions(result, out, overwrite=overwrite)
        counts = result["predicted"].to_series().value_counts()
        typer.echo("Predicted: " + ", ".join(f"{name} ({n})" for name, n in counts.items()))
        share, labelled = accuracy(result)
        if labelled:
            typer.echo(f"Accuracy: {share:.1%} of {labelled} labelled with one of the classes")
        if loaded.simulated:
            typer.echo(_SIMULATED)
        typer.echo(f"Predictions: {out}")


def export(
    model: Annotated[Path, Argument(help="A .safetensors model file.")],
    out: OutFile,
    int8: Annotated[
        Path | None, Option(metavar="MANIFEST", help="Use 8 bits, calibrated on these data.")
    ] = None,
    pattern: Pattern = None,
    overwrite: Replace = False,
) -> None:
    """Write one .onnx file, which predict and monitor run without JAX."""
    with plain_messages():
        report = rn.export(model, out, int8=int8, pattern=pattern, overwrite=overwrite)
        if int8:
            typer.echo(f"int8 agrees on {report['agreement']:.1%} of {report['samples']} samples")
        if report.get("labelled"):
            before, after = report["float_accuracy"], report["int8_accuracy"]
            typer.echo(
                f"Accuracy on the calibration data: float {before:.1%}, int8 {after:.1%} "
                f"({100 * (after - before):+.1f} points)"
            )
        typer.echo(f"Model: {out} ({report['bytes'] / 1e6:.3f} MB)")


COMMANDS = train, predict, export
