"""Progress on standard error: a live bar in a terminal, and plain lines anywhere else."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from redress_jax.cli.console import say
from redress_jax.common.notices import LOGGER


class Reporter(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TextColumn("{task.fields[epochs]} epochs"),
            TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._task = self.bar.add_task("", epochs=0)

    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "epochs"):
            self.bar.update(self._task, epochs=self.bar.tasks[0].fields["epochs"] + record.epochs)
        elif hasattr(record, "job") and self.bar.console.is_terminal:
            number, total = record.job
            title = record.getMessage()
            self.bar.update(self._task, description=title, completed=number - 1, total=total)
            self.bar.update(self._task, epochs=0)
            self.bar.start()
        else:
            say(record.getMessage(), err=True)


@contextmanager
def reporting() -> Iterator[None]:
    reporter = Reporter()
    level = LOGGER.level
    LOGGER.addHandler(reporter)
    LOGGER.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        LOGGER.removeHandler(reporter)
        LOGGER.setLevel(level)
        if reporter.bar.live.is_started:
            reporter.bar.stop()
