"""The folder for a fit's files on people, which never go into a model's folder."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from redress_jax.common.folders import (
    is_foreign,
    locked,
    refuse_foreign_files,
    replacing_together,
)
from redress_jax.errors import InputError
from redress_jax.files.storage import audit_folder

PREDICTIONS = "predictions.csv"
OF_AUDIT = (audit_folder.NODES, audit_folder.CASES, audit_folder.PEOPLE)
FILES = (PREDICTIONS, *OF_AUDIT)


def holds_records(folder: Path) -> bool:
    """Whether a fit or an audit has written its files on people there."""
    nodes = folder / audit_folder.NODES
    return nodes.is_file() and not is_foreign(nodes, audit_folder.IS_OURS[audit_folder.NODES])


def check_replaceable(folder: Path) -> None:
    """Refuse a folder in which records would overwrite anything but earlier records."""
    has_records = holds_records(folder)
    if has_records and os.path.lexists(folder / audit_folder.REPORT):
        raise InputError(f"{folder} holds an audit. Choose another folder for `records`.")
    tests: dict[str, Callable[[bytes], bool]] = {
        name: audit_folder.IS_OURS[name] for name in OF_AUDIT
    }
    # The predictions may have the user's own columns, so only their neighbours tell whose they are.
    tests[PREDICTIONS] = lambda _: has_records
    refuse_foreign_files(folder, "fit", tests, keyword="records")


@contextmanager
def replacing_records(folder: Path) -> Iterator[Path]:
    """Yield a folder to write the `FILES` into. They then replace the earlier ones together."""
    with locked(folder):
        check_replaceable(folder)
        with replacing_together(folder) as staged:
            yield staged
