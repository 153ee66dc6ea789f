"""The user's codes for "not known", such as -9, as the keyword `missing` gives them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from redress_jax.common.spelling import canonical
from redress_jax.files.tables.frames import cell_text
from redress_jax.files.tables.table import ColumnTraits, Table


def with_codes(table: Table, missing: Any) -> Table:
    """`missing` has values for all columns, texts such as "debt=-7,-8", or a dict by column."""
    if missing is None:
        return table
    traits = dict(table.traits)
    for name, values in _by_column(missing):
        codes = {canonical(code.strip()) for code in _as_texts(values)}
        columns = table.columns if name == "" else table.covered(str(name), "`missing`")
        for column in columns:
            about = traits.get(column, ColumnTraits())
            traits[column] = replace(about, missing=tuple(sorted(codes.union(about.missing))))
    return replace(table, traits=traits)


def _by_column(missing: Any) -> list[tuple[Any, Any]]:
    """Each name with its values. The empty name stands for all columns."""
    if isinstance(missing, Mapping):
        return list(missing.items())
    found: list[tuple[Any, Any]] = []
    for item in _as_texts(missing):
        name, _, values = item.rpartition("=")
        found.append((name, values.split(",")))
    return found


def _as_texts(values: Any) -> list[str]:
    is_several = isinstance(values, Iterable) and not isinstance(values, str)
    return [cell_text(value) for value in (values if is_several else [values])]
