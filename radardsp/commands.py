"""What both command lines share."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Annotated

import typer

Gate = Annotated[
    tuple[float, float] | None, typer.Option(metavar="NEAR FAR", help="Ranges to keep, in m.")
]


def command_line(summary: str) -> typer.Typer:
    app = typer.Typer(
        help=summary, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )

    @app.callback(invoke_without_command=True)
    def before(
        wanted: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    ) -> None:
        if wanted:
            print(version("radardsp"))
            raise typer.Exit

    return app


@contextmanager
def plain_messages() -> Iterator[None]:
    """Print warnings, and errors in the user's input, as one message without a traceback."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda text, *_, **__: print(f"warning: {text}", file=sys.stderr)
        try:
            yield
        except (ValueError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            raise SystemExit(1) from error
        except ModuleNotFoundError as error:
            print(f"error: this needs {error.name}; a full install has it", file=sys.stderr)
            raise SystemExit(1) from error
