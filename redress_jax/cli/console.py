"""What the commands print: results to standard output, and notices to standard error."""

import errno
import io
import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from redress_jax.common.keywords import printable, spell
from redress_jax.errors import InputError

_STREAM_FAILURES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EPIPE, errno.EBADF, errno.EIO)


@contextmanager
def printing(*, err: bool = False) -> Iterator[TextIO]:
    """Yield a stream. Losing the results is an error, but lost notices do not stop the work."""
    stream = sys.stderr if err else sys.stdout
    if stream is None:  # Python found it closed.
        if not err:
            raise InputError("Cannot write to standard output: it is closed.")
        stream = io.StringIO()
    try:
        yield stream
    except OSError as error:
        if error.filename or error.errno not in _STREAM_FAILURES:
            raise
        # Python would flush the stream again as it exits, and print that failure too.
        with suppress(OSError), Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        if not err:
            raise InputError(f"Cannot write to standard output: {error.strerror}.") from error


def say(text: str, *, err: bool = False) -> None:
    """Print a user's text safely: no control characters, and wrapped only on a terminal."""
    with printing(err=err) as stream:
        for line in _fitted(spell(text), stream):
            typer.echo(line, err=err)


def _fitted(text: str, stream: TextIO) -> Iterator[str]:
    encoding = getattr(stream, "encoding", None) or "utf-8"
    for line in printable(text).split("\n"):
        line = line.encode(encoding, "backslashreplace").decode(encoding)
        if stream.isatty():
            width = min(shutil.get_terminal_size().columns, 100)
            line = textwrap.fill(
                line, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
            )
        yield line


def show_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        say(notice if notice.startswith("Warning: ") else f"Note: {notice}", err=True)


def offer_records(summary: dict[str, Any], keywords: dict[str, Any]) -> None:
    """The report asks for its cases to be reviewed, and only the records list them."""
    if summary["cases"] and "records" not in keywords:
        say("To get the cases to review, add `records` with a folder for them.")


def show_table(title: str, headings: list[str], rows: list[list[str]], notes: list[str]) -> None:
    table = Table(headings[0], box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in headings[1:]:
        table.add_column(textwrap.fill(heading, 15), justify="right")
    for row in rows:
        table.add_row(*row)
    console = Console(highlight=False, markup=False, emoji=False)
    # Never cut a figure short to fit a narrow window.
    console.width = max(console.width, Console(width=500).measure(table).maximum)
    say(f"\n{title}")
    with printing():
        console.print(table)
    say("\n".join(notes))
