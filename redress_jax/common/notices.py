"""What a call tells its user besides its result: progress while it runs, and notices at its end.

Progress goes to the logger "redress_jax", which the command prints. Notices go to the collector of
the verb that is running, and from there into its result. A repeated notice is kept once.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

LOGGER = logging.getLogger("redress_jax")


class Notices(NamedTuple):
    notes: list[str]  # on how the input was read
    warnings: list[str]  # which belong beside the verdict


_COLLECTOR: ContextVar[Notices | None] = ContextVar("collector", default=None)


@contextmanager
def collecting() -> Iterator[Notices]:
    """Gather the notices of a block or a function, apart from those of any caller."""
    notices = Notices(notes=[], warnings=[])
    token = _COLLECTOR.set(notices)
    try:
        yield notices
    finally:
        _COLLECTOR.reset(token)


@contextmanager
def without_notes() -> Iterator[None]:
    """Drop the notes of a block, and pass its warnings on."""
    with collecting() as found:
        yield
    warn(*found.warnings)


def collected() -> Notices:
    """The notices so far. Outside `collecting` there are none, and none is kept."""
    return _COLLECTOR.get() or Notices([], [])


def note(*texts: str) -> None:
    notes = collected().notes
    notes[:] = dict.fromkeys([*notes, *texts])


def warn(*texts: str) -> None:
    warnings = collected().warnings
    warnings[:] = dict.fromkeys([*warnings, *texts])


def tell(*lines: str) -> None:
    for line in lines:
        LOGGER.info("%s", line)


def begin_job(title: str, number: int = 1, total: int = 1) -> None:
    LOGGER.info("[%d/%d] %s", number, total, title, extra={"job": (number, total)})


def count_epochs(count: int) -> None:
    LOGGER.debug("Trained for %d more epochs.", count, extra={"epochs": count})
