"""Replacing a file, or several files of a folder, so that a crash leaves all old or all new."""

import json
import os
import shutil
import signal
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from redress_jax.errors import InputError

_LOCK = ".redress-jax.lock"
_STAGE = ".redress-jax.staged"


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
def _cleaning_up_on_sigterm() -> Iterator[None]:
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
        _refuse_read_only(path)


def _refuse_read_only(path: Path) -> None:
    """A rename needs only the folder's permission, and would replace a file that is protected."""
    if path.is_file() and not os.access(path, os.W_OK):
        raise InputError(f"{path} is read-only. Make it writable, or choose another place.")


@contextmanager
def replacing(path: Path, *, is_private: bool = False) -> Iterator[Path]:
    """Yield a scratch path with the same suffix; on success its content takes the place of `path`.

    A link stays a link, a file keeps its permissions, and a pipe or a device is written to.
    """
    check_file_path(path)
    with _cleaning_up_on_sigterm(), explaining_os_errors(f"write {path}"):
        if _is_stream(path):
            with tempfile.TemporaryDirectory() as folder:
                yield (scratch := Path(folder) / path.name)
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
            _inherit_access(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def _inherit_access(old: Path, new: Path) -> None:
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


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for other writers of `folder`, and clean up after one that was killed."""
    import filelock

    ensure_folder(folder)
    lock = filelock.FileLock(folder / _LOCK)
    with _cleaning_up_on_sigterm(), explaining_os_errors(f"write into {folder}"), lock:
        try:
            _remove_stage(folder)
            yield
        finally:
            # Whoever waits for the lock sees that its file is gone, and makes a new one.
            with suppress(OSError):
                (folder / _LOCK).unlink()


@contextmanager
def replacing_together(folder: Path, outdated: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty folder, whose files then replace those of the `locked` folder.

    The files named in `outdated` disappear at the same moment, unless they were written again.
    """
    new = folder / _STAGE / "new"
    try:
        new.parent.mkdir()
        # It is private until its files have the permissions of the old ones. On Windows, a mode
        # given to `mkdir` would stay with the files.
        new.mkdir()
        with suppress(PermissionError):
            new.chmod(0o700)
        yield new
        written = sorted(path.name for path in new.iterdir())
        # A file under a new name, as weights are, is as private as the most private of the others.
        old = [folder / name for name in (*outdated, *written) if (folder / name).is_file()]
        model = min(old, key=lambda path: (path.stat().st_mode & 0o077).bit_count(), default=None)
        for path in old:
            _refuse_read_only(path)
        for name in written:
            is_private = not (new / name).stat().st_mode & 0o077
            if folder / name in old:
                _inherit_access(folder / name, new / name)
            elif model and not is_private:
                _inherit_access(model, new / name)
        _inherit_access(new.parent, new)
        # A link or a pipe of the user's must stay one, so its target is replaced separately.
        linked = [name for name in written if _is_link_or_stream(folder / name)]
        for name in linked:
            with replacing(folder / name) as scratch:
                shutil.copyfile(new / name, scratch)
        _switch(folder, sorted({*written, *outdated} - {*linked}))
    finally:
        _remove_stage(folder)


def refuse_foreign_files(
    folder: Path, result: str, tests: Mapping[str, Callable[[bytes], bool]], keyword: str = "out"
) -> None:
    """Refuse to replace a file unless its test recognises the content as an earlier `result`."""
    with explaining_os_errors(f"write into {folder}"):
        taken = [name for name, is_ours in tests.items() if is_foreign(folder / name, is_ours)]
    if taken:
        raise InputError(
            f"{folder} holds {' and '.join(taken)}, which no earlier {result} wrote and which "
            f"would be overwritten. Choose another `{keyword}`."
        )
    for name in tests:
        _refuse_read_only(folder / name)


def is_foreign(path: Path, is_ours: Callable[[bytes], bool]) -> bool:
    if not path.is_file():
        return path.is_dir()
    with path.open("rb") as file:
        return not is_ours(file.read(1 << 26))  # The user's file may be too large to load.


def _is_link_or_stream(path: Path) -> bool:
    return path.is_symlink() or (path.exists() and not path.is_file())


def _switch(folder: Path, names: list[str]) -> None:
    """Make the folder show the stage's new files in place of the old, all at one moment.

    A rename changes only one name. So each file first becomes a link that leads through the link
    `current` to its old content, and one rename then points `current` at the new files.
    `_remove_stage` turns the links back into files, also if a kill comes at any step between.
    """
    stage = folder / _STAGE
    try:
        _prepare_links(folder, names)
    except OSError:
        # The drive has no links. Rename the new files one by one, then delete the outdated ones.
        for name in sorted(names, key=lambda name: not (stage / "new" / name).exists()):
            _move_or_delete(stage / "new" / name, folder / name)
        return
    for name in names:
        (stage / "links" / name).replace(folder / name)
    (stage / "next").replace(stage / "current")


def _prepare_links(folder: Path, names: list[str]) -> None:
    """Make every link within the stage, where a failure does no harm."""
    stage = folder / _STAGE
    for part in ("old", "links"):
        (stage / part).mkdir()
    # Setting `current` by a rename shows that this drive can switch it.
    (stage / "current").symlink_to("new")
    (stage / "next").symlink_to("old")
    (stage / "next").replace(stage / "current")
    (stage / "next").symlink_to("new")
    for name in names:
        if (folder / name).exists():
            (stage / "old" / name).hardlink_to(folder / name)
        (stage / "links" / name).symlink_to(Path(_STAGE, "current", name))


def _remove_stage(folder: Path) -> None:
    """Put the files that `current` shows in the place of their links, and remove the stage."""
    stage = folder / _STAGE
    if not stage.exists():
        return
    for path in list(folder.iterdir()):
        if path.is_symlink() and path.readlink() == Path(_STAGE, "current", path.name):
            _move_or_delete(stage / "current" / path.name, path)
    shutil.rmtree(stage)


def _move_or_delete(source: Path, target: Path) -> None:
    if source.exists():
        source.replace(target)
    else:
        target.unlink(missing_ok=True)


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
