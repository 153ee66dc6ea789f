"""The `redress-jax` command: its subcommands, and how it ends on an error."""

import atexit
import gc
import sys
from collections.abc import Callable, Sequence

import typer

from redress_jax.cli import audit, run, train
from redress_jax.cli.compiling import keeping_programs
from redress_jax.cli.console import printing, say
from redress_jax.cli.declare import FLAGS
from redress_jax.common.keywords import spelled_as_flags
from redress_jax.errors import InputError, TrainingError
from redress_jax.version import __version__

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for _command in (run.run, train.train, train.predict, audit.audit, audit.repair):
    app.command()(keeping_programs(_command))


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"redress-jax {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Make a graph model treat similar people similarly, and show that it does."""


def launch(command: typer.Typer, arguments: Sequence[str] | None, name: str | None = None) -> None:
    """Run `command`. An error that the user can act on ends it with one message."""
    # Imports and tracing make so many objects that the collector would keep walking them all.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    with spelled_as_flags(FLAGS):
        try:
            with printing():  # Also the help can meet a closed or full standard output.
                command(arguments, prog_name=name)
        except (InputError, TrainingError) as error:
            say(f"Error: {error}", err=True)
            sys.exit(2 if isinstance(error, InputError) else 1)


def script(function: Callable[..., None], arguments: Sequence[str] | None = None) -> None:
    """Run one function as a command of its own."""
    command = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    command.command()(function)
    launch(command, arguments)


def main(arguments: Sequence[str] | None = None) -> None:
    launch(app, arguments, "redress-jax")
