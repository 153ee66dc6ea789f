"""Progress on standard error: a live bar in a terminal, and plain lines anywhere else."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn


class JobProgress:
    def __init__(self, bar: Progress, jobs: int) -> None:
        self._bar, self._jobs, self._started, self._epochs = bar, jobs, 0, 0
        self._task = bar.add_task("", total=jobs, epochs="")

    def start(self, name: str) -> None:
        title = f"[{self._started + 1}/{self._jobs}] {name}"
        self._bar.update(self._task, description=title, completed=self._started, epochs="")
        self._started, self._epochs = self._started + 1, 0
        if self._bar.disable:
            self.say(title)

    def count_epochs(self, count: int) -> None:
        self._epochs += count
        self._bar.update(self._task, epochs=f"{self._epochs} epochs")

    def say(self, text: str) -> None:
        self._bar.console.print(text, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def job_progress(jobs: int) -> Iterator[JobProgress]:
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        TextColumn("{task.fields[epochs]}"),
        TimeElapsedColumn(),
    )
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        yield JobProgress(bar, jobs)
