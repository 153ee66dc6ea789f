"""The folder that an audit is written into."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from redress_jax.files.atomic import ensure_folder, refuse_overwriting

FILES = ("report.html", "summary.json", "nodes.csv")


def check_audit_folder(folder: Path, inputs: Iterable[object]) -> None:
    """Refuse a folder in which the audit would cost a file, before any work."""
    refuse_overwriting(inputs, [folder / name for name in FILES])


@contextmanager
def replacing_audit(folder: Path) -> Iterator[Path]:
    """Yield the folder to write the `FILES` into."""
    ensure_folder(folder)
    yield folder
