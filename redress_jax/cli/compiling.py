"""Keeping compiled programs between commands. The library itself leaves JAX's settings alone."""

import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Any

MAX_BYTES = 256 * 2**20


def keeping_programs(command: Callable[..., None]) -> Callable[..., None]:
    """`command` with JAX's persistent cache in our cache folder, unless the user set one."""

    @wraps(command)
    def run(**keywords: Any) -> None:
        # Only now, so that the help is quick.
        from redress_jax.common.cache import cache_folder

        # Of several hosts only the first would write, and GPUs that compile wait for each other.
        if os.environ.get("JAX_COMPILATION_CACHE_DIR") or keywords.get("coordinator"):
            return command(**keywords)
        with _cache(cache_folder().absolute() / "compiled"):
            command(**keywords)

    return run


@contextmanager
def _cache(folder: Path) -> Iterator[None]:
    """JAX's own limit on size would look at every entry on every write, so it is held here."""
    # JAX reads these when it is imported, which a scorecard's prediction never does.
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    show, before = warnings.showwarning, _last_change(folder)

    def on_warning(message: Any, *rest: Any, **keywords: Any) -> None:
        found = re.match(r"Error (\w+) persistent compilation cache entry for '(\w+)", str(message))
        if found is None:
            show(message, *rest, **keywords)
        elif found[1] == "reading":  # A kill left it half written, and JAX never replaces one.
            with suppress(OSError):
                for path in folder.glob(f"{found[2]}-*"):
                    path.unlink()

    warnings.showwarning = on_warning
    try:
        yield
    finally:
        warnings.showwarning = show
        if _last_change(folder) != before:
            with suppress(OSError):  # Another command may be doing the same.
                _drop_oldest(folder)


def _last_change(folder: Path) -> int:
    with suppress(OSError):
        return folder.stat().st_mtime_ns
    return 0


def _drop_oldest(folder: Path) -> None:
    """Also within subfolders: on a GPU, XLA keeps the results of its autotuning in one."""
    files = {path: path.stat() for path in folder.rglob("*") if path.is_file()}
    newest_first = sorted(files, key=lambda path: -max(files[path].st_atime, files[path].st_mtime))
    total = 0
    for path in newest_first:
        total += files[path].st_size
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)
