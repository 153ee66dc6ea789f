"""The folder that an audit is written into. Only an earlier audit is replaced."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from redress_jax.common.folders import locked, refuse_foreign_files, replacing_together
from redress_jax.errors import InputError

REPORT = "report.html"
SUMMARY = "summary.json"
# Only these three name people.
NODES = "nodes.csv"
CASES = "cases.csv"
PEOPLE = "people.html"
# How to recognise each file of an earlier audit, whichever release wrote it.
IS_OURS: dict[str, Callable[[bytes], bool]] = {
    REPORT: lambda content: b"Made by redress-jax" in content,
    SUMMARY: lambda content: b'"nodes_audited"' in content,
    NODES: lambda content: b"closest_similarity" in content.partition(b"\n")[0],
    CASES: lambda content: b"peer_better_in" in content.partition(b"\n")[0],
    PEOPLE: lambda content: b"Made by redress-jax" in content,
}
FILES = tuple(IS_OURS)


def check_replaceable(folder: Path) -> None:
    """Refuse a folder in which the audit would overwrite anything but an earlier audit."""
    # The command's help imports this module, and must not wait for NumPy.
    from redress_jax.files.storage.model_folder import holds_model

    if holds_model(folder):
        raise InputError(
            f"{folder} holds a model, whose report would be overwritten. Choose another `out`."
        )
    refuse_foreign_files(folder, "audit", IS_OURS)


@contextmanager
def replacing_audit(folder: Path) -> Iterator[Path]:
    """Yield a folder to write the `FILES` into. They then replace the earlier ones together."""
    with locked(folder):
        check_replaceable(folder)
        with replacing_together(folder) as staged:
            yield staged
