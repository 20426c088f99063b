"""The ``radarnets`` command. Nothing here imports JAX until a command needs it."""

import typer

from . import demo, deployment, evaluation, monitoring

app = typer.Typer(
    help="Train and test radar activity classifiers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for module in (demo, evaluation, deployment, monitoring):
    for command in module.COMMANDS:
        app.command()(command)
