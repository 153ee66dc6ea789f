"""Learning the schema from a table: what each column holds, and how it becomes features."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from redress_jax.common import notices
from redress_jax.common.words import listed
from redress_jax.errors import InputError
from redress_jax.files.people.column_keywords import Weights, weight_items
from redress_jax.files.people.labels import categorise, means_unknown, merge_spellings
from redress_jax.files.people.missing_codes import warn_of_codes
from redress_jax.files.people.non_features import why_no_feature
from redress_jax.files.people.schema import EncodedColumn, Encoder, without_strays
from redress_jax.files.tables.dates import holds_dates, parse_dates
from redress_jax.files.tables.parsing import Numbers, parse_numbers
from redress_jax.files.tables.table import Table
from redress_jax.files.tables.units import may_be_measured, shared_unit, without_unit
from redress_jax.metrics.anonymous import MIN_PEOPLE_PER_VALUE, anonymous_quantiles
from redress_jax.metrics.categories import Categories

MAX_CATEGORIES = 100  # The commonest get a feature each, so that a table stays narrow.
# Text with more values than this, most of which few people share, is no category.
FEW_TEXTS = 20
FILLS: dict[str, Callable[[np.ndarray], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "zero": lambda _: 0.0,
}
_REASONS_TOLD = 5  # An error with more would be too long to read.
_ROUNDING = 1e-14  # It leaves a constant such as 0.1 with a deviation of this share of its size.

Fitted = tuple[EncodedColumn | None, str]
"""A column's encoding, or None if it is dropped; and what was made of it, in words."""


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
    chosen: Weights | None = None,
    only_chosen: bool = False,
    anonymous: bool = False,
    groups: Sequence[Categories] = (),
) -> Encoder:
    """Learn how to encode every column but `exclude` (id, label, group, split) and `drop`.

    Means, scales and categories come from `rows` (indices or a mask) alone, if given. `chosen` are
    the columns that the user named for the oracle. With `only_chosen`, no other can refuse the
    table, and is dropped instead. An `anonymous` encoder holds no value that few people have.
    """
    if fill is not None and fill not in FILLS:
        raise InputError(f"`fill` is one of {listed(FILLS)}, not {fill!r}.")
    left_out = _covered(table, (name for name in exclude if name is not None))
    left_out |= _covered(table, drop, "`drop`")
    as_categories = _covered(table, categorical, "`categorical`")
    named = {table.find(name) for name, _ in weight_items(chosen or (), table.columns)}
    everybody = np.arange(len(table))
    rows = everybody if rows is None else everybody[rows]
    if not len(rows):
        raise InputError(f"No rows of {table.name} are left to fit the features on.")

    fitter = _Fitter(table, rows, fill, anonymous)
    columns = []
    descriptions = {}
    for name in table.columns:
        if name in left_out:
            continue
        is_named = name in named or table.about(name).title in named
        try:
            reason = why_no_feature(table, name, groups, is_named or name in as_categories)
            if reason:
                column, description = _dropped(reason)
            else:
                column, description = fitter.fit(name, name in as_categories)
        except InputError as error:
            if is_named or not only_chosen:
                raise
            column = None
            description = f"dropped, and nothing needs it. {error}".rstrip(".")
        descriptions[name] = description
        if column is None:
            fitter.remarks.append(f"Column {name!r} was {description}.")
        else:
            columns.append(replace(column, missing=table.about(name).missing))
    if not columns:
        lack = f"{table.name} has no usable feature column."
        raise NoFeaturesError(" ".join([lack, *fitter.remarks[:_REASONS_TOLD]]))
    notices.note(*fitter.remarks)
    return Encoder(tuple(columns), fill, descriptions)


def _covered(table: Table, names: Iterable[str], flag: str = "") -> set[str]:
    return {column for name in names for column in table.covered(name, flag)}


def _dropped(reason: str) -> Fitted:
    return None, f"dropped: {reason}"


@dataclass(frozen=True)
class _Fitter:
    """Fits the columns of one table, and gathers remarks on them.

    Those become notes, or if no column is left, the error's reasons.
    """

    table: Table
    rows: np.ndarray
    fill: str | None
    anonymous: bool
    remarks: list[str] = field(default_factory=list)

    def fit(self, name: str, as_category: bool) -> Fitted:
        table = self.table
        about = table.about(name)
        if about.is_index and not as_category:
            return _dropped("it is the index. If it holds the ids, pass it to `id`")
        if about.fault:
            raise InputError(about.fault)
        if as_category or about.is_category:
            return self._categories(name, as_category)
        if pa.types.is_duration(table.cells[name].type):
            column = EncodedColumn(name, "duration")
            return self._scale(column, column.read_values(table))
        numbers = parse_numbers(table, name)
        if numbers.is_numeric:
            return self._amounts(name, numbers)
        if holds_dates(table, name):
            seconds, order = parse_dates(table, name)
            return self._scale(EncodedColumn(name, "date", convention=order), seconds)
        has_many = len(table.cells[name].unique()) > FEW_TEXTS
        unit = shared_unit(table, name)
        if unit is not None:
            bare = parse_numbers(without_unit(table, name, unit), name)
            # A few texts such as 1A and 2A, or with one such as "10+ years", are categories.
            if has_many or (len(unit) > 1 and not bare.words.any()):
                return self._amounts(name, bare, unit)
        if has_many:
            self._refuse_unread_amounts(name)
        elif may_be_measured(table, name):
            self.remarks.append(
                f"Column {name!r} looks like amounts or ranges, but was read as categories, which "
                "are all equally far apart. Write plain numbers to keep their order."
            )
        return self._categories(name, as_category)

    def _amounts(self, name: str, numbers: Numbers, unit: str = "") -> Fitted:
        column = EncodedColumn(
            name, "number", convention=numbers.mark, is_grouped=numbers.is_grouped, unit=unit
        )
        return self._scale(column, without_strays(self.table, name, numbers, is_fitted=False))

    def _refuse_unread_amounts(self, name: str) -> None:
        if may_be_measured(self.table, name):
            examples = listed(filter(None, self.table.text(name).unique()[:3].to_pylist()))
            raise InputError(
                f"The column {name!r} of {self.table.name} looks like amounts or dates "
                f"({examples}), but cannot be read as such. Write amounts in one unit, and dates "
                "as 2024-01-31. Otherwise name the column in `drop` or `categorical`."
            )

    def _categories(self, name: str, is_stated: bool) -> Fitted:
        found = categorise(self.table, name)
        names = (*found.names, "")  # An empty cell, whose code is -1, is the last.
        counts = np.bincount(found.codes[self.rows] % len(names), minlength=len(names))
        distinct = np.count_nonzero(counts[:-1])
        filled = counts[:-1].sum()
        if not distinct:
            return _dropped("it is empty")
        all_differ = distinct == filled and filled > 2
        most_differ = distinct > max(filled / 2, FEW_TEXTS)
        is_like_name = all_differ or most_differ
        if is_like_name and not is_stated:
            self._refuse_unread_amounts(name)
            return _dropped(f"it has {distinct:,} different texts in {filled:,} rows, like a name")
        self._refuse_missing(name, found.codes < 0)
        if np.count_nonzero(counts) == 1:
            return _dropped("it is constant")
        is_shared = counts >= MIN_PEOPLE_PER_VALUE
        by_count = np.argsort(-counts, kind="stable")
        commonest = np.sort(by_count[:MAX_CATEGORIES])
        may_be_kept = is_shared if self.anonymous else counts > 0
        kept = [code for code in commonest if may_be_kept[code]]
        if not kept:
            return _dropped(f"none of its values is shared by {MIN_PEOPLE_PER_VALUE} people")
        # Reports are passed on, and a value may be somebody's name, so none is quoted.
        written = [value for value in found.names if not means_unknown(value)]
        if len(merge_spellings(found).names) < len(written):
            self.remarks.append(
                f"Column {name!r} has values that differ only in spelling: they count as two."
            )
        which = f"the {len(kept)} commonest of " if distinct > len(kept) else ""
        values = f"{which}{np.count_nonzero(counts):,} values"
        categories = tuple(names[code] for code in kept)
        column = EncodedColumn(name, "category", categories=categories)
        return column, f"text, one-hot encoded ({values})"

    def _scale(self, column: EncodedColumn, values: np.ndarray) -> Fitted:
        self._refuse_missing(column.name, np.isnan(values))
        values = np.sort(values[self.rows])  # So that the rows' order cannot change how sums round.
        is_missing = np.isnan(values)
        if is_missing.all():
            return _dropped("it is empty")
        known = values[: len(values) - is_missing.sum()]
        if column.kind == "number":
            warn_of_codes(column.name, known)
        filler = None if self.fill is None else float(FILLS[self.fill](known))
        if filler is not None:
            values[is_missing] = filler
        mean = float(values.mean())
        scale = float(values.std())
        if scale <= _ROUNDING * abs(mean):
            return _dropped("it is constant")
        if self.anonymous and self.fill == "median":
            filler = _shared_median(known)
        column = replace(column, mean=mean, scale=scale, fill=filler, usual=_usual_range(known))
        if column.kind == "date":
            return column, "date, standardised as a point in time"
        kind = f"{column.kind} in {column.unit!r}" if column.unit else column.kind
        return column, f"{kind}, standardised (mean {mean:.4g}, standard deviation {scale:.4g})"

    def _refuse_missing(self, name: str, is_missing: np.ndarray) -> None:
        if self.fill is None:
            fix = "Pass `fill` as mean, median or zero, or name the column in `drop`."
            self.table.refuse(name, is_missing, f"is a missing value. {fix}")


def _usual_range(ordered: np.ndarray) -> tuple[float, ...]:
    """About the least and the greatest value, without giving away anybody's own."""
    count = 2 * MIN_PEOPLE_PER_VALUE
    if len(ordered) < count:
        return ()
    ends = np.r_[ordered[:count], ordered[count:][-count:]]  # The others need no second sort.
    return tuple(anonymous_quantiles(ends, np.arange(2)).tolist())


def _shared_median(ordered: np.ndarray) -> float:
    """The mean of the middle people, since the median itself may be one person's value."""
    start = max(len(ordered) - MIN_PEOPLE_PER_VALUE, 0) // 2
    return float(ordered[start : start + MIN_PEOPLE_PER_VALUE].mean())
