"""The groups that an audit reports on: read from columns, whatever their spelling, or as bands."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from redress_jax.common import notices
from redress_jax.common.words import listed
from redress_jax.errors import InputError
from redress_jax.files.people.labels import categorise, means_unknown, merge_spellings
from redress_jax.files.people.schema import without_strays
from redress_jax.files.tables.parsing import parse_numbers
from redress_jax.files.tables.table import Table, find_name
from redress_jax.metrics.categories import Categories

MAX_GROUPS = 1000  # Each takes a regression of its own.
MAX_NUMBERED_GROUPS = 10  # More different numbers are likelier an amount, such as age, than codes.

Bands = Mapping[str, Sequence[float]]
"""For a column of numbers, the values at which each next group begins."""


def read_bands(given: Any) -> Bands:
    """From a mapping, or from texts such as "age=40,62"."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        texts = given if isinstance(given, list | tuple) else [given]
        parts = [str(text).rpartition("=") for text in texts]
        given = {name: edges.split(",") for name, _, edges in parts}
    return {str(name): _checked_edges(name, edges) for name, edges in given.items()}


def read_groups(
    table: Table, column: str, bands: Bands | None = None, *, is_categorical: bool = False
) -> Categories:
    column = table.column(column, "`group`")
    bands = bands or {}
    banded = find_name(column, bands)
    if banded is not None:
        return _in_bands(table, column, bands[banded])
    groups = _merged(categorise(table, column))
    is_stated = is_categorical or table.about(column).is_category
    has_many = len(groups.names) > MAX_NUMBERED_GROUPS
    if has_many and not is_stated and parse_numbers(table, column).is_numeric:
        raise InputError(
            f"The group {column!r} has {len(groups.names):,} different numbers. If they are "
            f"amounts, say where each next group begins, as in `bands='{column}=40,62'`. If they "
            "are codes, name the column in `categorical`, or give them as text."
        )
    return groups


def check_group_count(count: int) -> None:
    if count > MAX_GROUPS:
        raise InputError(
            f"`group` has {count:,} different values, over the limit of {MAX_GROUPS:,}. "
            "Choose a column of categories, or put numbers into `bands`."
        )


def _checked_edges(name: Any, given: Any) -> list[float]:
    problem = InputError(
        "`bands` takes a column and the rising numbers at which each next group begins, as in "
        f"age=40,62 or {{'age': [40, 62]}}. For {name!r} it has {given!r}."
    )
    try:
        edges = [float(edge) for edge in np.atleast_1d(given)]
    except (TypeError, ValueError):
        raise problem from None
    if name == "" or not edges or not np.isfinite(edges).all():
        raise problem
    steps = np.diff(edges)
    if (steps <= 0).any():
        raise problem
    return edges


def _in_bands(table: Table, column: str, edges: Sequence[float]) -> Categories:
    numbers = parse_numbers(table, column)
    values = without_strays(table, column, numbers, is_fitted=True)
    is_known = ~np.isnan(values)
    are_whole = not numbers.has_fractions and all(edge.is_integer() for edge in edges)
    names = [f"under {edges[0]:.15g}"]
    for low, high in pairwise(edges):
        end = f"{high - 1:.15g}" if are_whole else f"under {high:.15g}"
        names.append(f"{low:.15g} to {end}")
    names.append(f"{edges[-1]:.15g} and over")
    bands = np.searchsorted(edges, values[is_known], side="right")
    filled, known_codes = np.unique(bands, return_inverse=True)
    codes = np.full(len(values), -1, np.int32)
    codes[is_known] = known_codes
    return Categories(column, codes, tuple(names[band] for band in filled))


def _merged(written: Categories) -> Categories:
    groups = merge_spellings(written)
    marks = [name for name in written.names if means_unknown(name)]
    respelled = [name for name in written.names if name not in (*groups.names, *marks)]
    if respelled:
        notices.note(
            f"Column {written.column!r}: spellings such as {respelled[0]!r} count as the usual one."
        )
    if marks:
        notices.note(f"Column {written.column!r}: people marked {listed(marks)} are in no group.")
    return groups
