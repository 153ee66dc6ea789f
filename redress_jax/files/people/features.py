"""Learning the schema from a table: what each column holds, and how it becomes features."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from redress_jax.errors import InputError
from redress_jax.files.people.labels import categorise
from redress_jax.files.people.schema import (
    EncodedColumn,
    Encoder,
    Weights,
    weight_items,
    without_strays,
)
from redress_jax.files.tables.parsing import holds_dates, parse_dates, parse_numbers
from redress_jax.files.tables.table import Table, is_unnamed
from redress_jax.metrics.anonymous import MIN_PEOPLE_PER_VALUE, anonymous_quantiles
from redress_jax.notices import warn
from redress_jax.words import listed

MAX_CATEGORIES = 100
# What surveys and credit bureaus write for "not known", besides -1 to -9: 88, 999, -9998 and so on.
_CODES = [int("9" * n + last) for n in range(1, 10) for last in "6789"]
_CODES += [int(digit * n) for digit in "678" for n in range(2, 10)]
FILLS: dict[str, Callable[[np.ndarray], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "zero": lambda _: 0.0,
}


class NoFeaturesError(InputError):
    """Every column has another role, or says nothing."""


def fit_encoder(
    table: Table,
    *,
    exclude: Iterable[str | None] = (),
    drop: Iterable[str] = (),
    categorical: Iterable[str] = (),
    fill: str | None = None,
    rows: np.ndarray | None = None,
    needed: Weights | None = None,
    anonymous: bool = False,
) -> Encoder:
    """Learn how to encode every column but `exclude` (id, label, group, split) and `drop`.

    Means, scales and categories come from `rows` (indices or a mask) alone, if given. If only
    the oracle's columns are `needed`, any other that cannot be encoded is dropped. An
    `anonymous` encoder holds no value that few people have.
    """
    if fill is not None and fill not in FILLS:
        raise InputError(f"`fill` is one of {listed(FILLS)}, not {fill!r}.")
    left_out = _covered(table, (name for name in exclude if name is not None))
    left_out |= _covered(table, drop, "`drop`")
    as_categories = _covered(table, categorical, "`categorical`")
    wanted = table.columns if needed is None else dict(weight_items(needed, table.columns))
    in_use = {table.find(name) for name in wanted}
    rows = np.arange(len(table))[slice(None) if rows is None else rows]
    if not len(rows):
        raise InputError(f"No rows of {table.name} are left to fit the features on.")

    columns, descriptions = [], {}
    notices: list[str] = []
    for name in table.columns:
        if name in left_out:
            continue
        try:
            column, description = _fit_column(
                table, name, rows, fill, name in as_categories, notices, anonymous
            )
        except InputError as error:
            if name in in_use or table.about(name).title in in_use:
                raise
            column, description = None, f"dropped, and nothing needs it. {error}".rstrip(".")
        if anonymous and column and fill == "median" and column.kind != "category":
            column = replace(column, fill=_shared_median(table, column, rows))
        descriptions[name] = description
        if column is None:
            notices.append(f"Column {name!r} was {description}.")
        else:
            columns.append(replace(column, missing=table.about(name).missing))
    if not columns:
        raise NoFeaturesError(
            " ".join([f"{table.name} has no usable feature column.", *notices[:5]])
        )
    return Encoder(tuple(columns), fill, descriptions, tuple(notices))


def _shared_median(table: Table, column: EncodedColumn, rows: np.ndarray) -> float:
    """The mean of the middle people, since the median itself may be one person's value."""
    values = column.read_values(table)[rows]
    known = np.sort(values[~np.isnan(values)])
    start = max(len(known) - MIN_PEOPLE_PER_VALUE, 0) // 2
    return float(known[start : start + MIN_PEOPLE_PER_VALUE].mean())


def _covered(table: Table, names: Iterable[str], flag: str = "") -> set[str]:
    return {column for name in names for column in table.covered(name, flag)}


def _fit_column(
    table: Table,
    name: str,
    rows: np.ndarray,
    fill: str | None,
    as_text: bool,
    notices: list[str],
    anonymous: bool,
) -> tuple[EncodedColumn | None, str]:
    if is_unnamed(name):
        return None, "dropped: it has no name, like a row index"
    about = table.about(name)
    if about.is_index and not as_text:
        return None, "dropped: it is the index. If it holds the ids, pass it to `id`"
    if about.fault:
        raise InputError(about.fault)
    if not (as_text or about.is_category):
        if pa.types.is_duration(table.cells[name].type):
            column = EncodedColumn(name, "duration")
            return _fit_scale(table, column, column.read_values(table), rows, fill)
        if (numbers := parse_numbers(table, name)).is_numeric:
            column = EncodedColumn(
                name, "number", convention=numbers.mark, is_grouped=numbers.is_grouped
            )
            values = without_strays(table, name, numbers, is_fitted=False)
            return _fit_scale(table, column, values, rows, fill)
        if holds_dates(table, name):
            seconds, order = parse_dates(table, name)
            column = EncodedColumn(name, "date", convention=order)
            return _fit_scale(table, column, seconds, rows, fill)

    found = categorise(table, name)
    names = (*found.names, "")
    counts = np.bincount(found.codes[rows] % len(names), minlength=len(names))
    distinct, filled = np.count_nonzero(counts[:-1]), counts[:-1].sum()
    if not distinct:
        return None, "dropped: it is empty"
    if not as_text and (distinct == filled > 2 or distinct > max(filled / 2, 20)):
        return None, f"dropped: it has {distinct:,} different texts in {filled:,} rows, like a name"
    if fill is None:
        _refuse_missing(table, name, found.codes < 0)
    if np.count_nonzero(counts) == 1:
        return None, "dropped: it is constant"
    notices.extend(found.notices)
    commonest = np.sort(np.argsort(-counts, kind="stable")[:MAX_CATEGORIES])
    least = MIN_PEOPLE_PER_VALUE if anonymous else 1
    categories = tuple(names[code] for code in commonest if counts[code] >= least)
    if not categories:
        return None, f"dropped: none of its values is shared by {least} people"
    which = f"the {len(categories)} commonest of " if distinct > len(categories) else ""
    description = f"text, one-hot encoded ({which}{np.count_nonzero(counts):,} values: "
    column = EncodedColumn(name, "category", categories=categories)
    return column, f"{description}{listed(categories)})"


def _fit_scale(
    table: Table, column: EncodedColumn, values: np.ndarray, rows: np.ndarray, fill: str | None
) -> tuple[EncodedColumn | None, str]:
    name, kind = column.name, column.kind
    if fill is None:
        _refuse_missing(table, name, np.isnan(values))
    values = np.sort(values[rows])  # So that the rows' order cannot change how sums round.
    missing = np.isnan(values)
    if missing.all():
        return None, "dropped: it is empty"
    known = values[: len(values) - missing.sum()]
    if kind == "number" and (codes := _likely_codes(known)):
        warn(
            f"Column {name!r}: {codes} may mean 'not known', but counted as amounts. If so, pass "
            f"`missing='{name}={codes}'`."
        )
    if len(known) >= (count := 2 * MIN_PEOPLE_PER_VALUE):
        ends = np.r_[known[:count], known[count:][-count:]]  # The others need no second sort.
        column = replace(column, usual=tuple(anonymous_quantiles(ends, np.arange(2)).tolist()))
    filler = None if fill is None else float(FILLS[fill](known))
    if filler is not None:
        values[missing] = filler
    mean, scale = float(values.mean()), float(values.std())
    # Rounding leaves a constant such as 0.1 with a tiny deviation.
    if scale <= 1e-14 * abs(mean):
        return None, "dropped: it is constant"
    description = (
        f"{kind}, standardised (mean {mean:.4g}, standard deviation {scale:.4g})"
        if kind != "date"
        else "date, standardised as a point in time"
    )
    return replace(column, mean=mean, scale=scale, fill=filler), description


def _likely_codes(ordered: np.ndarray) -> str:
    """Those of the usual codes that stand apart from the other values, with commas between."""
    tried = np.sort(np.r_[-9:0, _CODES, np.negative(_CODES)])
    starts, stops = (np.searchsorted(ordered, tried, side) for side in ("left", "right"))
    codes, counts = tried[stops > starts], (stops - starts)[stops > starts]
    others = np.concatenate(np.split(ordered, np.column_stack([starts, stops]).ravel())[::2])
    if not len(codes) or np.count_nonzero(others[1:] != others[:-1]) < 4:
        return ""
    low, high = others[[0, -1]]
    is_apart = np.abs(codes - np.clip(codes, low, high)) > (high - low) / 2
    # Negative codes stand beside amounts that cannot be negative. On a scale that runs through 0,
    # there would be a -1, and it would be about as common as 1.
    ones = np.searchsorted(ordered, 1, "right") - np.searchsorted(ordered, 1)
    if low >= 0 and (-1 not in codes or counts[codes == -1][0] > 3 * ones + 2):
        is_apart |= codes < 0
    else:
        is_apart &= np.abs(codes) > 9
    return ",".join(map(str, codes[is_apart]))


def _refuse_missing(table: Table, name: str, missing: np.ndarray) -> None:
    table.refuse(
        name,
        missing,
        "is a missing value. Pass `fill` as mean, median or zero, or name the column in `drop`.",
    )
