"""Lists, dicts and the arrays of any library, as NumPy, SciPy or pandas objects."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse

from redress_jax.common import limits
from redress_jax.errors import InputError


def as_array(name: str, source: Any) -> np.ndarray:
    """A list, or an array of any library. Other types are refused, though NumPy would wrap them."""
    source = from_tensor(source)
    if scipy.sparse.issparse(source):
        columns = source.shape[-1] if source.ndim > 1 else 1
        limits.check_shape(name, source.shape[0], columns)
        source = source.toarray()
    dtype = None
    if isinstance(source, list | tuple | range):
        source = [_as_python(item) for item in source]
        dtype = object
    else:
        _refuse_other_types(name, source)
    if np.ma.is_masked(source):
        no_value = np.nan if source.dtype.kind == "f" else None
        source = np.where(source.mask, no_value, source.data)
    try:
        array = np.asarray(source, dtype=dtype)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot read {name} as an array: {error}") from error
    # Arrow knows neither JAX's bfloat16 and its like, nor another machine's byte order.
    if array.dtype.kind == "V" and "float" in array.dtype.name:
        return array.astype(np.float32)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _refuse_other_types(name: str, source: Any) -> None:
    kind = type(source)
    if nw.dependencies.is_into_lazyframe(source):
        fix = "Collect its rows first."
    elif not hasattr(kind, "__array__"):
        fix = "Pass a path, a data frame, an array or a SciPy matrix."
    else:
        return
    library = kind.__module__.partition(".")[0].removeprefix("builtins")
    what = f"{library} {kind.__name__}".strip()
    raise InputError(f"Cannot read a {what} as {name}. {fix}")


def _as_python(item: Any) -> Any:
    """An item of a list may itself be an array, of any library and of any dimension."""
    is_array = hasattr(item, "__array__") and not isinstance(item, np.generic)
    return np.asarray(from_tensor(item)).tolist() if is_array else item


def from_tensor(source: Any) -> Any:
    """A PyTorch tensor's NumPy or SciPy copy, known by its methods. Anything else stays."""
    if not all(hasattr(type(source), name) for name in ("detach", "to_sparse_coo")):
        return source
    tensor = source.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    if "sparse" not in str(tensor.layout):
        return tensor.numpy()
    entries = tensor.to_sparse_coo().coalesce()
    places = tuple(entries.indices().numpy())
    return scipy.sparse.coo_array((entries.values().numpy(), places), tuple(tensor.shape))


def from_records(source: Any) -> Any:
    """A dict of one person's values or of columns, or a list of dicts, as a data frame."""
    if isinstance(source, Mapping):
        has_columns = all(np.ndim(each) or isinstance(each, Mapping) for each in source.values())
        records = source if has_columns else [source]
    elif isinstance(source, list) and source and all(isinstance(row, Mapping) for row in source):
        records = source
    else:
        return source
    try:  # Objects stay objects, or a missing value would turn large whole numbers into floats.
        return pd.DataFrame(records, dtype=object)
    except ValueError as error:
        raise InputError(f"Cannot read a dict as the people's columns: {error}.") from error
