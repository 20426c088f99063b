"""The ``radardsp`` command."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

import radardsp as rd

from .commands import Gate, command_line, plain_messages
from .files import atomic

app = command_line("Look into a radar recording.")

Recording = Annotated[Path, typer.Argument(metavar="FILE", help="A recording, or its folder.")]
Config = Annotated[Path | None, typer.Option(help="The vendor's side file, or a radar.toml.")]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="A setting in SI units, such as prf=17 or dims=time,range. Repeat it for several.",
    ),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace OUT.")]


@app.command()
def info(file: Recording, config: Config = None, settings: Settings = None) -> None:
    """Print a recording's format, shape, duration, resolution, limits and health."""
    from .readers.matrix import UnknownLayout
    from .summary import summarise

    with plain_messages():
        try:
            with warnings.catch_warnings(action="ignore"):  # the health lines say the same
                facts = summarise(rd.read(file, config=config, **_parsed(settings)))
        except UnknownLayout as bare:
            facts = dict(bare.facts)
    if "unknown settings" in facts:
        facts["unknown settings"] += " (give each as --set NAME=VALUE, or in a radar.toml)"
    for name, fact in facts.items():
        print(f"{name + ':':21}{fact}")


@app.command()
def plot(
    file: Recording,
    out: Annotated[Path, typer.Option(help="A .png, .pdf or .svg to write.")] = Path("maps.png"),
    config: Config = None,
    settings: Settings = None,
    clutter: Annotated[
        str, typer.Option(help="auto, highpass, mean, mti, none, or an empty-room recording.")
    ] = "auto",
    gate: Gate = None,
    dynamic_range: Annotated[float, typer.Option(help="How many dB to show.")] = 40.0,
    overwrite: Overwrite = False,
) -> None:
    """Draw a recording's range-time, Doppler-time and range-Doppler maps."""
    from .plotting import available_maps

    def read(path: Path) -> Any:
        return rd.read(path, config=config, **_parsed(settings))

    with plain_messages(), atomic(out, overwrite=overwrite) as partial:
        removal = read(Path(clutter)) if Path(clutter).exists() else clutter.lower()
        removal = None if clutter.lower() == "none" else removal
        maps = available_maps(read(file), clutter=removal, gate=gate)
        figure = rd.plot(maps, dynamic_range=dynamic_range, title=file.absolute().name)
        figure.savefig(partial, format=out.suffix[1:] or "png")
    print(f"wrote {out}")


@app.command()
def breathing(
    file: Recording,
    out: Annotated[
        Path | None, typer.Option(help="A picture of the micro-motion to write.")
    ] = None,
    config: Config = None,
    settings: Settings = None,
    gate: Gate = None,
    overwrite: Overwrite = False,
) -> None:
    """Say whether someone breathes in a recording, where, and how fast."""
    from .summary import describe_breathing

    with plain_messages():
        raw = rd.read(file, config=config, **_parsed(settings))
        print(describe_breathing(rd.breathing(raw, gate=gate)))
        if out:
            with atomic(out, overwrite=overwrite) as partial:
                figure = rd.plot(rd.micro_motion(raw, gate=gate), title=file.absolute().name)
                figure.savefig(partial, format=out.suffix[1:] or "png")
            print(f"wrote {out}")


def _parsed(settings: list[str] | None) -> dict[str, Any]:
    parsed: dict[str, Any] = {}
    for setting in settings or ():
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not equals or name in ("path", "config"):
            raise ValueError(
                f"--set takes a setting as NAME=VALUE, such as prf=17, not {setting!r}"
            )
        name = name.replace("-", "_")
        parsed[name] = text.split(",") if name.lower() == "dims" else text
        with suppress(ValueError):
            parsed[name] = float(text)
    return parsed
