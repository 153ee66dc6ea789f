"""Finding a named dataset's file, or downloading it once, and checking that it is the right one."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from redress_jax.common.cache import cache_folder
from redress_jax.errors import InputError

TIMEOUT_SECONDS = 8


class Remote(NamedTuple):
    name: str
    folder_url: str
    checksum: str  # "sha256:HEX", or "git-blob:HEX" where only git's id for the file is known

    @property
    def url(self) -> str:
        return f"{self.folder_url}/{self.name}"


def find_local(remote: Remote, data_dir: Path | None = None) -> Path | None:
    """The file in `data_dir` or REDRESS_DATA, or else in the cache."""
    if data_dir is not None and not data_dir.is_dir():
        raise InputError(f"The data folder {data_dir} does not exist.")
    folders = (data_dir, os.environ.get("REDRESS_DATA"), cache_folder())
    paths = (Path(folder) / remote.name for folder in folders if folder)
    return next((path for path in paths if path.is_file()), None)


def fetch(remote: Remote, data_dir: Path | None = None) -> Path:
    """The path of a checked copy of the file."""
    path = find_local(remote, data_dir)
    if path:
        _check(path, remote)
        return path
    import pooch

    path = cache_folder() / remote.name
    advice = (
        f"Get {remote.url} (checksum {remote.checksum}) and put it in {path.parent}, "
        "or name its folder with `data_dir` or REDRESS_DATA."
    )
    # Pooch knows no git ids. Such a file is checked like any that is found in the cache.
    known = remote.checksum if remote.checksum.startswith("sha256:") else None
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
    try:
        pooch.retrieve(remote.url, known, remote.name, path.parent, downloader=downloader)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot download {remote.name} ({_cause(error)}). {advice}") from error
    return fetch(remote, data_dir)


def _cause(error: OSError | ValueError) -> str:
    if not isinstance(error, OSError):
        return "what arrived is cut off, or has another checksum"
    status = getattr(getattr(error, "response", None), "status_code", None)
    return f"the host answered {status}" if status else error.strerror or type(error).__name__


def _check(path: Path, remote: Remote) -> None:
    kind = remote.checksum.partition(":")[0]
    try:
        header = f"blob {path.stat().st_size}\0".encode()
        digest = hashlib.sha1(header) if kind == "git-blob" else hashlib.sha256()
        with path.open("rb") as file:
            found = f"{kind}:{hashlib.file_digest(file, lambda: digest).hexdigest()}"
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if found != remote.checksum:
        raise InputError(
            f"{path} is cut off, or is not the published {remote.name}: its checksum is {found}, "
            f"not {remote.checksum}. Delete it, or replace it with {remote.url}."
        )
