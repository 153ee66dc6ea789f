"""Writing a file so that an interruption leaves either the old content or the new."""

import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from redress_jax.errors import InputError


@contextmanager
def naming_failure(action: str) -> Iterator[None]:
    """Turn what the system refuses into one line. `action` continues "Cannot ..."."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot {action}: {error.strerror or error}.") from error


def ensure_folder(folder: Path) -> None:
    """Create `folder` and check that it is writable, so that long jobs fail before they start."""
    with naming_failure(f"create the folder {folder}"):
        _followed(folder).mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise InputError(f"The folder {folder} is not writable.")


def check_file_path(path: Path) -> None:
    with naming_failure(f"write {path}"):
        if not _is_stream(path):
            ensure_folder(_followed(path).parent)
        with suppress(FileNotFoundError):
            path.stat()  # Fails for a name that is too long, or a link that leads to itself.
        if path.is_dir():
            raise InputError(f"{path} is a folder, but the name of a file is needed.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix; on success its content takes the place of `path`.

    A link stays a link, a file keeps its permissions, and a pipe or a device is written to.
    """
    check_file_path(path)
    with naming_failure(f"write {path}"):
        if _is_stream(path):
            with tempfile.TemporaryDirectory() as folder:
                yield (scratch := Path(folder) / path.name)
                with scratch.open("rb") as written, path.open("ab") as stream:
                    shutil.copyfileobj(written, stream)
            return
        target = _followed(path)
        # Only the end of the name, so that the longest name leaves room for the prefix.
        scratch = target.with_name(f".{uuid.uuid4().hex[:8]}.{path.name[-50:]}")
        try:
            # What replaces a file may be private, so nobody else may read it meanwhile.
            scratch.touch(0o600 if target.exists() else 0o666)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            inherit_access(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def inherit_access(old: Path, new: Path) -> None:
    """Give `new` the permissions of `old`, and its owners where the system allows that."""
    with suppress(FileNotFoundError):
        about = old.stat()
        if hasattr(os, "chown"):
            with suppress(OSError):
                os.chown(new, -1, about.st_gid)
                os.chown(new, about.st_uid, -1)
        with suppress(PermissionError):  # Some network drives have no permissions to set.
            shutil.copymode(old, new)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, content: Any) -> None:
    """Write strict JSON: a NaN is refused, since other languages' parsers reject it."""
    write_text(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def refuse_overwriting(inputs: Iterable[object], written: Iterable[Path]) -> None:
    """A node table is often called nodes.csv, as one of the results is."""
    read = [Path(each) for each in inputs if isinstance(each, str | os.PathLike)]
    for path in written:
        if any(_is_same_file(path, each) for each in read):
            raise InputError(f"The results would overwrite the input {path}. Choose another `out`.")


def _is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second) and first.is_file()  # Also in another letter case.
    except OSError:
        return _followed(first) == _followed(second)


def _followed(path: Path) -> Path:
    # Unlike Path.resolve, this does not raise for a loop of links.
    return Path(os.path.realpath(path))


def _is_stream(path: Path) -> bool:
    """/dev/stdout counts also where it leads to a file, which the shell holds open."""
    is_descriptor = str(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/"))
    return is_descriptor or (path.exists() and not path.is_file() and not path.is_dir())
