"""The ``radarnets`` command. Nothing here imports JAX until a command needs it."""

from radardsp.commands import command_line

from . import demo, deployment, evaluation, monitoring

app = command_line("Train and test radar activity classifiers.")

for module in (demo, evaluation, deployment, monitoring):
    for command in module.COMMANDS:
        app.command()(command)
