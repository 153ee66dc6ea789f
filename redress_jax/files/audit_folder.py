"""The folder that an audit is written into. Only an earlier audit is replaced."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from redress_jax.errors import InputError
from redress_jax.files.atomic import refuse_overwriting
from redress_jax.files.folders import locked, refuse_strangers, replacing_together

# What each file has held since release 0.1.0.
_MARKS: dict[str, Callable[[bytes], bool]] = {
    "report.html": lambda content: b"Made by redress-jax" in content,
    "summary.json": lambda content: b'"nodes_audited"' in content,
    "nodes.csv": lambda content: b"closest_similarity" in content.partition(b"\n")[0],
}
FILES = tuple(_MARKS)


def check_audit_folder(folder: Path, inputs: Iterable[object] = ()) -> None:
    """Refuse a folder in which the audit would cost a file, before any work."""
    from redress_jax.files.model_folder import holds_model  # The command's help needs no NumPy.

    refuse_overwriting(inputs, [folder / name for name in FILES])
    if holds_model(folder):
        raise InputError(
            f"{folder} holds a model, whose report would be overwritten. Choose another `out`."
        )
    refuse_strangers(folder, "audit", _MARKS)


@contextmanager
def replacing_audit(folder: Path) -> Iterator[Path]:
    """Yield a folder to write the `FILES` into. They then replace the earlier ones together."""
    with locked(folder):
        check_audit_folder(folder)
        with replacing_together(folder) as staged:
            yield staged
