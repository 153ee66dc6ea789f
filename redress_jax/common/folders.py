"""Replacing several files of a folder, so that a crash leaves all old or all new.

A writer locks the folder, and writes into a hidden stage within it. `_switch` then shows all the
new files at one moment.
"""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from redress_jax.common.atomic import (
    cleaning_up_on_sigterm,
    ensure_folder,
    explaining_os_errors,
    inherit_access,
    refuse_read_only,
    replacing,
)
from redress_jax.errors import InputError

_LOCK = ".redress-jax.lock"
_STAGE = ".redress-jax.staged"
_RECOGNISED_BYTES = 1 << 26  # of a file's start. A user's file may be too large to load whole.


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for other writers of `folder`, and clean up after one that was killed."""
    import filelock

    ensure_folder(folder)
    lock = filelock.FileLock(folder / _LOCK)
    with cleaning_up_on_sigterm(), explaining_os_errors(f"write into {folder}"), lock:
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
        old = [folder / name for name in (*outdated, *written) if (folder / name).is_file()]
        for path in old:
            refuse_read_only(path)
        _pass_on_access(old, new)
        # A link or a pipe of the user's must stay one, so its target is replaced separately.
        linked = [name for name in written if _is_link_or_stream(folder / name)]
        for name in linked:
            with replacing(folder / name) as scratch:
                shutil.copyfile(new / name, scratch)
        _switch(folder, sorted({*written, *outdated} - {*linked}))
    finally:
        _remove_stage(folder)


def _pass_on_access(old: list[Path], new: Path) -> None:
    """Give each file in the folder `new` the permissions of the `old` one that it replaces.

    A file under a new name, as weights are, is as private as the most private of the others.
    """
    by_name = {path.name: path for path in old}
    most_private = min(old, key=_rights_of_others, default=None)
    for path in new.iterdir():
        if path.name in by_name:
            inherit_access(by_name[path.name], path)
        elif most_private is not None and _rights_of_others(path):
            inherit_access(most_private, path)
    inherit_access(new.parent, new)


def _rights_of_others(path: Path) -> int:
    """How many permissions anybody but its owner has."""
    return (path.stat().st_mode & 0o077).bit_count()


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
        refuse_read_only(folder / name)


def is_foreign(path: Path, is_ours: Callable[[bytes], bool]) -> bool:
    if not path.is_file():
        return path.is_dir()
    with path.open("rb") as file:
        return not is_ours(file.read(_RECOGNISED_BYTES))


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
        new_first = sorted(names, key=lambda name: not (stage / "new" / name).exists())
        for name in new_first:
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
