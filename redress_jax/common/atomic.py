"""Replacing a file, so that a crash leaves the old one or the new, and nothing else."""

import json
import os
import shutil
import signal
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from redress_jax.errors import InputError


@contextmanager
def explaining_os_errors(action: str) -> Iterator[None]:
    """Turn an `OSError` into an `InputError` of one line. `action` continues "Cannot ..."."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot {action}: {error.strerror or error}.") from error


class _Terminated(BaseException):
    """SIGTERM has arrived."""


@contextmanager
def cleaning_up_on_sigterm() -> Iterator[None]:
    """Let `finally` blocks run before SIGTERM ends the process. A program's own handler stays."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return

    def interrupt(*_: object) -> None:
        raise _Terminated

    signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    except _Terminated:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
        raise
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def ensure_folder(folder: Path) -> None:
    """Create `folder` and check that it is writable, so that long jobs fail before they start."""
    with explaining_os_errors(f"create the folder {folder}"):
        _resolve(folder).mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise InputError(f"The folder {folder} is not writable.")


def check_file_path(path: Path) -> None:
    """Refuse now what `replacing` would refuse later."""
    with explaining_os_errors(f"write {path}"):
        if not _is_stream(path):
            ensure_folder(_resolve(path).parent)
        with suppress(FileNotFoundError):
            path.stat()  # This fails for a name that is too long, and for a loop of links.
        if path.is_dir():
            raise InputError(f"{path} is a folder, but the name of a file is needed.")
        refuse_read_only(path)


def refuse_read_only(path: Path) -> None:
    """A rename needs only the folder's permission, and would replace a file that is protected."""
    if path.is_file() and not os.access(path, os.W_OK):
        raise InputError(f"{path} is read-only. Make it writable, or choose another place.")


@contextmanager
def replacing(path: Path, *, is_private: bool = False) -> Iterator[Path]:
    """Yield a scratch path with the same suffix; on success its content takes the place of `path`.

    A link stays a link, a file keeps its permissions, and a pipe or a device is written to.
    """
    check_file_path(path)
    with cleaning_up_on_sigterm(), explaining_os_errors(f"write {path}"):
        if _is_stream(path):
            with tempfile.TemporaryDirectory() as folder:
                scratch = Path(folder) / path.name
                yield scratch
                with scratch.open("rb") as written, path.open("ab") as stream:
                    shutil.copyfileobj(written, stream)
            return
        target = _resolve(path)
        # Only the end of the name is used, since a long name leaves no room for the prefix.
        scratch = target.with_name(f".{uuid.uuid4().hex[:8]}.{path.name[-50:]}")
        try:
            # The old file may be private, so the new one is until it has the old permissions.
            scratch.touch(0o600 if is_private or target.exists() else 0o666)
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


def write_text(path: Path, text: str, *, is_private: bool = False) -> None:
    with replacing(path, is_private=is_private) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, content: Any) -> None:
    """Write strict JSON: a NaN is refused, since other languages' parsers reject it."""
    write_text(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second) and first.is_file()
    except OSError:  # One of them does not exist.
        return _resolve(first) == _resolve(second)


def _resolve(path: Path) -> Path:
    # Unlike Path.resolve, this does not raise for a loop of links.
    return Path(os.path.realpath(path))


def _is_stream(path: Path) -> bool:
    """A pipe or a device. /dev/stdout counts even if it leads to a file, which the shell holds."""
    is_descriptor = str(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/"))
    return is_descriptor or (path.exists() and not path.is_file() and not path.is_dir())
