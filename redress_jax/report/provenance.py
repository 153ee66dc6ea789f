"""What a report was made from: the settings of the call, and the checksums of its inputs."""

import hashlib
import inspect
import os
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse as sp

from redress_jax.common.cache import fingerprint
from redress_jax.files.people.roles import MAX_GROUP_COLUMNS
from redress_jax.files.storage.claims import paths_among
from redress_jax.files.tables.arrays import from_tensor
from redress_jax.files.tables.frames import is_frame

Keywords = ParamSpec("Keywords")
Result = TypeVar("Result")

FILES = ("nodes", "outputs", "before", "edges", "judgements")
ROLES = ("label", "group", "split")
MOST_SHOWN = 50  # items of a list
NOT_SHOWN = ("out", "model", "person")  # They change no figure.
_CALL: ContextVar[dict[str, Any] | None] = ContextVar("call", default=None)


def recorded(verb: Callable[Keywords, Result]) -> Callable[Keywords, Result]:
    """Lets the report that a verb makes name the verb's arguments."""

    @wraps(verb)
    def call(*arguments: Keywords.args, **keywords: Keywords.kwargs) -> Result:
        bound = inspect.signature(verb).bind(*arguments, **keywords)
        bound.apply_defaults()
        token = _CALL.set(bound.arguments)
        try:
            return verb(*arguments, **keywords)
        finally:
            _CALL.reset(token)

    return call


def input_files() -> tuple[Path, ...]:
    """Those that the running verb was given."""
    return paths_among(*map((_CALL.get() or {}).get, FILES))


def provenance() -> dict[str, str]:
    """Each argument of the running verb that has a value, in words."""
    given = (_CALL.get() or {}).items()
    return {
        name: _described(name, value)
        for name, value in given
        if value is not None and value is not False and name not in NOT_SHOWN
    }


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
    if sp.issparse(value := from_tensor(value)):
        rows = sp.csr_array(value)
        return _in_memory(value.shape, rows.indptr, rows.indices, rows.data)
    if is_frame(value) and not isinstance(value, pd.DataFrame | pd.Series):
        value = nw.from_native(value, eager_only=True, allow_series=True).to_pandas()
    if isinstance(value, pd.DataFrame | pd.Series):
        columns = (column for _, column in pd.DataFrame(value).items())
        return _in_memory(value.shape, *(_hashable(column.to_numpy()) for column in columns))
    if hasattr(value, "__array__") and np.ndim(value):
        return _in_memory(np.shape(value), _hashable(np.asarray(value)))
    if callable(value) or hasattr(value, "predict"):
        return getattr(value, "__name__", type(value).__name__)
    is_collection = isinstance(value, list | tuple | dict)
    # The values of people may be by id, and a report names nobody.
    is_personal = name in FILES or (name in ROLES and not _are_column_names(value))
    if is_collection and (is_personal or len(value) > MOST_SHOWN):
        return f"{len(value):,} values"
    return str(value)[:500]


def _are_column_names(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) <= MAX_GROUP_COLUMNS


def _in_memory(shape: tuple[int, ...], *arrays: np.ndarray) -> str:
    return f"{' x '.join(map(str, shape))} in memory, with the checksum {fingerprint(*arrays)}"


def _hashable(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "biuf":
        return values
    return pd.util.hash_pandas_object(pd.Series(values.ravel()).astype(str), index=False).to_numpy()
