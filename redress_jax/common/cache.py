"""The user's cache folder: downloads, and arrays that are slow to compute."""

import hashlib
import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from redress_jax.common.atomic import replacing
from redress_jax.errors import InputError
from redress_jax.version import __version__


def cache_folder() -> Path:
    folder = os.environ.get("REDRESS_CACHE")
    if folder:
        return Path(folder)
    import pooch

    return Path(pooch.os_cache("redress-jax"))


def fingerprint(*parts: object) -> str:
    """A hash of arrays and settings, and of the package's version."""
    digest = hashlib.sha256(__version__.encode())
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()


def cached_array(name: str, key: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """The array stored under `name`, computed anew if it is absent, damaged or of another `key`."""
    path = cache_folder() / f"{name}.npz"
    damaged = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)
    with suppress(*damaged), path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        if stored["key"] == key:
            return stored["array"]
    array = compute()
    # A cache that cannot be written costs only time.
    with suppress(InputError), replacing(path) as scratch:
        np.savez(scratch, key=key, array=array)
    return array
