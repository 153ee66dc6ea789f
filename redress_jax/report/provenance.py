"""What a report was made from: the settings of the call, and the checksums of its inputs."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse as sp

from redress_jax.common.cache import fingerprint
from redress_jax.files.people.roles import MAX_GROUP_COLUMNS
from redress_jax.files.storage.claims import paths_among
from redress_jax.files.tables.arrays import from_tensor
from redress_jax.files.tables.frames import is_frame

FILES = ("nodes", "outputs", "before", "edges", "judgements")
ROLES = ("label", "group", "split")
NOT_SHOWN = ("out", "model", "person")  # They change no figure.
# Longer values would swamp the report's table of settings.
MAX_ITEMS = 50
MAX_CHARACTERS = 500


class Call:
    """The arguments of a verb. The verb makes one from `locals()`, as its first step."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self._arguments = dict(arguments)

    @property
    def input_files(self) -> tuple[Path, ...]:
        given = [self._arguments.get(name) for name in FILES]
        return paths_among(*given)

    def described(self) -> dict[str, str]:
        """Each argument that has a value, in words."""
        found = {}
        for name, value in self._arguments.items():
            is_given = value is not None and value is not False
            if is_given and name not in NOT_SHOWN:
                found[name] = _described(name, value)
        return found


def _of_path(path: Path) -> str:
    """A folder's checksum is that of its files, end to end. A pipe cannot be read again."""
    files = [file for file in [path, *sorted(path.rglob("*"))] if file.is_file()]
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: digest)
    return f"{path.name}, SHA-256 {digest.hexdigest()}" if files else path.name


def _described(name: str, value: Any) -> str:
    if name in FILES and isinstance(value, str | os.PathLike):
        return _of_path(Path(value))
    value = from_tensor(value)
    if sp.issparse(value):
        rows = sp.csr_array(value)
        return _in_memory(value.shape, rows.indptr, rows.indices, rows.data)
    if is_frame(value) and not isinstance(value, pd.DataFrame | pd.Series):
        value = nw.from_native(value, eager_only=True, allow_series=True).to_pandas()
    if isinstance(value, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(value)
        columns = [_hashable(column.to_numpy()) for _, column in frame.items()]
        return _in_memory(value.shape, *columns)
    if hasattr(value, "__array__") and np.ndim(value):
        return _in_memory(np.shape(value), _hashable(np.asarray(value)))
    if callable(value) or hasattr(value, "predict"):
        return getattr(value, "__name__", type(value).__name__)
    is_collection = isinstance(value, list | tuple | dict)
    # The values of people may be by id, and a report names nobody.
    is_personal = name in FILES or (name in ROLES and not _are_column_names(value))
    if is_collection and (is_personal or len(value) > MAX_ITEMS):
        return f"{len(value):,} values"
    return str(value)[:MAX_CHARACTERS]


def _are_column_names(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) <= MAX_GROUP_COLUMNS


def _in_memory(shape: tuple[int, ...], *arrays: np.ndarray) -> str:
    size = " x ".join(map(str, shape))
    return f"{size} in memory, with the checksum {fingerprint(*arrays)}"


def _hashable(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "biuf":
        return values
    texts = pd.Series(values.ravel()).astype(str)
    return pd.util.hash_pandas_object(texts, index=False).to_numpy()
