"""Writing files so that an interruption leaves either the old content or the new."""

import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from redress_jax.errors import InputError


def ensure_folder(folder: Path) -> None:
    """Create `folder` and check that it is writable, so that long jobs fail before they start."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the folder {folder}: {error.strerror}.") from error
    if not os.access(folder, os.W_OK):
        raise InputError(f"The folder {folder} is not writable.")


def check_file_path(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder, but the name of a file is needed.")
    ensure_folder(path.parent)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix; on success it takes the place of `path`."""
    check_file_path(path)
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    """Write strict JSON: a NaN is refused, since other languages' parsers reject it."""
    write_text(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def refuse_overwriting(inputs: Iterable[object], written: Iterable[Path]) -> None:
    """A node table is often called nodes.csv, as one of the results is."""
    read = {Path(each).resolve() for each in inputs if isinstance(each, str | os.PathLike)}
    for path in written:
        if path.resolve() in read:
            raise InputError(f"The results would overwrite the input {path}. Choose another `out`.")
