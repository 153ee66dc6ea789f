"""Replacing several files of a folder as a whole, under a lock, and touching no other file.

A rename replaces only one name. So for a moment each file becomes a link through one shared link,
`current`, and one rename turns that from the old files to the new. Then the new files take the
place of their links. Whenever a kill comes, the folder shows all old files or all new ones, and
the next writer tidies up.
"""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from redress_jax.errors import InputError
from redress_jax.files.atomic import ensure_folder, inherit_access, naming_failure, replacing

_LOCK = ".redress-jax.lock"
_STAGE = ".redress-jax.staged"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for other writers of `folder`, and finish what a killed one left."""
    import filelock

    ensure_folder(folder)
    with naming_failure(f"write into {folder}"), filelock.FileLock(folder / _LOCK):
        try:
            _settle(folder)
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
        new.mkdir(0o700)  # Private until its files have the permissions of the old ones.
        yield new
        written = sorted(path.name for path in new.iterdir())
        for name in written:
            inherit_access(folder / name, new / name)
        inherit_access(new.parent, new)
        # The user's own links and pipes lead elsewhere, where only single files can be replaced.
        elsewhere = [name for name in written if _leads_elsewhere(folder / name)]
        for name in elsewhere:
            with replacing(folder / name) as scratch:
                shutil.copyfile(new / name, scratch)
        _switch(folder, sorted({*written, *outdated} - {*elsewhere}))
    finally:
        _settle(folder)


def refuse_strangers(folder: Path, result: str, marks: dict[str, Callable[[bytes], bool]]) -> None:
    """Refuse to replace a file whose content does not pass its test as part of a `result`."""
    with naming_failure(f"write into {folder}"):
        taken = [name for name, is_ours in marks.items() if _is_strange(folder / name, is_ours)]
    if taken:
        raise InputError(
            f"{folder} holds {' and '.join(taken)}, which no earlier {result} wrote and which "
            "would be overwritten. Choose another `out`."
        )


def _is_strange(path: Path, is_ours: Callable[[bytes], bool]) -> bool:
    if not path.is_file():
        return path.is_dir()
    with path.open("rb") as file:
        return not is_ours(file.read(1 << 26))


def _leads_elsewhere(path: Path) -> bool:
    return path.is_symlink() or (path.exists() and not path.is_file())


def _switch(folder: Path, names: list[str]) -> None:
    stage = folder / _STAGE
    try:
        _prepare_links(folder, names)
    except OSError:
        # A drive without links. The new files are whole, and follow one another at once.
        for name in sorted(names, key=lambda name: not (stage / "new" / name).exists()):
            _take(stage / "new" / name, folder / name)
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


def _settle(folder: Path) -> None:
    """Put the files that `current` shows in the place of their links, and remove the stage."""
    stage = folder / _STAGE
    if not stage.exists():
        return
    for path in list(folder.iterdir()):
        if path.is_symlink() and path.readlink() == Path(_STAGE, "current", path.name):
            _take(stage / "current" / path.name, path)
    shutil.rmtree(stage)


def _take(source: Path, target: Path) -> None:
    if source.exists():
        source.replace(target)
    else:
        target.unlink(missing_ok=True)
