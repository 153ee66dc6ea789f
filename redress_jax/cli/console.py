"""What the analyst's commands print: results to standard output, and notices to standard error."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping

import typer

COLUMNS_LISTED = 40


def say(text: str, *, err: bool = False) -> None:
    """Print a user's text safely: no control characters, and wrapped only on a terminal."""
    stream = sys.stderr if err else sys.stdout
    encoding = getattr(stream, "encoding", None) or "utf-8"
    for line in text.split("\n"):
        line = "".join(char if char.isprintable() else repr(char)[1:-1] for char in line)
        line = line.encode(encoding, "backslashreplace").decode(encoding)
        if stream.isatty():
            width = min(shutil.get_terminal_size().columns, 100)
            line = textwrap.fill(
                line, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
            )
        typer.echo(line, err=err)


def show_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        say(f"Note: {notice}", err=True)


def show_columns(notes: Mapping[str, str]) -> None:
    """Say what was made of each column."""
    shown = list(notes.items())[:COLUMNS_LISTED]
    width = min(max((len(name) for name, _ in shown), default=0), 32)
    for name, note in shown:
        say(f"  {name:<{width}}  {note}", err=True)
    if len(notes) > len(shown):
        say(f"  ... and {len(notes) - len(shown):,} more, which the report lists.", err=True)
