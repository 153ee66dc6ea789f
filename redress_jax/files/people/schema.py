"""A model's schema: how each column is read and encoded, whoever else is in the table."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from redress_jax.common import limits, notices
from redress_jax.common.words import listed
from redress_jax.errors import InputError
from redress_jax.files.people.column_keywords import Weights, column_weights
from redress_jax.files.people.labels import categorise
from redress_jax.files.tables.dates import parse_dates
from redress_jax.files.tables.parsing import Numbers, parse_numbers
from redress_jax.files.tables.table import Table
from redress_jax.files.tables.units import without_unit
from redress_jax.metrics.categories import Categories

Scaled = Literal["number", "date", "duration"]
_SECONDS_IN = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
UNSEEN = "no category was learned for"
UNPROVIDED = "is a missing value, and training had none. Supply it, or train with `fill`."
FAR = 3  # widths of the usual range beyond its ends, which allows for a long tail
_LARGEST_NUMBER = 1e150  # Beyond it, a variance overflows.
_LARGEST_FEATURE = 1e30  # Features are float32, and a model still has to multiply them.


@dataclass(frozen=True)
class EncodedColumn:
    name: str
    kind: Scaled | Literal["category"]
    mean: float = 0.0
    scale: float = 1.0
    fill: float | None = None
    categories: tuple[str, ...] = ()
    convention: str | None = None  # its decimal mark or its order of dates, if training showed it
    is_grouped: bool = False  # whether training had thousands separators
    missing: tuple[str, ...] = ()  # the user's codes for "not known"
    usual: tuple[float, ...] = ()  # about its least and its greatest value
    unit: str = ""  # that its numbers were written with

    @property
    def width(self) -> int:
        return len(self.categories) if self.kind == "category" else 1

    def read_categories(self, table: Table) -> Categories:
        """Its values, spelled as in training."""
        table, name = self._within(table)
        return categorise(table, name, known=self.categories)

    def read_values(self, table: Table) -> np.ndarray:
        """With NaN for a missing one. Dates and durations are in seconds, in any stored unit."""
        is_newcomers = table.conventions != "inferred"
        table, name = self._within(table)
        stored = table.cells[name].type
        period = table.about(name).period
        if self.kind == "date":
            values = parse_dates(table, name)[0]
        elif period:  # Format 1 took periods as their count.
            periods = pd.PeriodIndex(table.cells[name].to_pandas(), freq=period)
            values = np.where(periods.isna(), np.nan, periods.asi8)
        else:
            values = without_strays(table, name, parse_numbers(table, name), is_newcomers)
        if self.kind == "duration" and pa.types.is_duration(stored):
            values = values * _SECONDS_IN[stored.unit]
        if is_newcomers and self.usual:
            warn_if_far(name, values, self.usual, table)
        return values

    def _within(self, table: Table) -> tuple[Table, str]:
        """The table under this column's conventions, unless the user states others; its name."""
        name = table.column(self.name, "a feature in training")
        if self.unit:
            table = without_unit(table, name, self.unit)
        about = table.about(name)
        about = replace(about, missing=(*about.missing, *self.missing))
        table = replace(table, traits={name: about})
        stated = table.dates if self.kind == "date" else table.decimal
        if table.conventions == "stated" and stated:
            return table, name
        if self.kind == "date":
            table = replace(table, dates=self.convention)
        else:
            table = replace(table, decimal=self.convention)
        # Numbers that a frame or a workbook holds among texts are always written with points.
        has_points = table.separator is None and self.convention == "comma"
        table = replace(table, conventions="stated" if has_points else "stored")
        return replace(table, may_group=self.is_grouped), name


@dataclass(frozen=True)
class Encoder:
    """Fitted preprocessing. `descriptions` says what was made of each candidate column."""

    columns: tuple[EncodedColumn, ...]
    fill: str | None
    descriptions: dict[str, str]

    @property
    def sources(self) -> list[str]:
        """For each feature, the column that it was made from."""
        return [column.name for column in self.columns for _ in range(column.width)]

    @property
    def known(self) -> dict[str, tuple[str, ...]]:
        """For `ReadOptions`."""
        return {column.name: column.categories for column in self.columns}

    def column(self, name: str) -> EncodedColumn:
        return next(column for column in self.columns if column.name == name)

    def transform(self, table: Table, *, is_strict: bool = False) -> np.ndarray:
        """Float32 features `[rows, features]`. Columns are found by name.

        If it `is_strict`, a missing value is refused unless `fill` provided for it.
        """
        width = len(self.sources)
        limits.check_shape(f"{table.name}, once encoded,", len(table), width)
        features = np.zeros((len(table), width), dtype=np.float32)
        is_strict = is_strict and self.fill is None
        start = 0
        for column in self.columns:
            name = table.column(column.name, "a feature in training")
            if column.kind == "category":
                codes = self._category_codes(table, name, column, is_strict)
                known = np.flatnonzero(codes >= 0)
                features[known, start + codes[known]] = 1
            else:
                features[:, start] = self._standardised(table, name, column, is_strict)
            start += column.width
        return features

    def plain_values(self, table: Table, column: EncodedColumn) -> np.ndarray:
        """A column in its own units, or as codes of categories, with NaN where a value is missing.

        A mean or a median is a guess, and is not filled in. `fill='zero'` states a value, and is.
        """
        if column.kind == "category":
            codes = categorise(table, table.column(column.name)).codes
            return np.where(codes < 0, np.nan, codes)
        values = column.read_values(table)
        return np.nan_to_num(values) if self.fill == "zero" else values

    def oracle_features(self, features: np.ndarray, weights: Weights | None) -> np.ndarray:
        """The chosen columns' features for a cosine oracle, as in "age=2,income".

        A column of weight 2 counts as two copies of it would.
        """
        if weights is None:
            return features
        chosen = self.column_weights(weights)
        per_feature = np.array([chosen.get(source, 0.0) for source in self.sources])
        if (per_feature == 1).all():  # A copy may take gigabytes.
            return features
        used = per_feature > 0
        return features[:, used] * np.sqrt(per_feature[used]).astype(features.dtype)

    def column_weights(self, weights: Weights) -> dict[str, float]:
        """`weights` checked, with the table's spelling of each name."""
        return column_weights(weights, [column.name for column in self.columns], self.descriptions)

    def to_json(self) -> dict[str, Any]:
        """Without the descriptions, which may quote somebody's value."""
        return {"columns": [asdict(column) for column in self.columns], "fill": self.fill}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Encoder":
        try:
            columns = []
            for stored in content["columns"]:
                tuples = {name: tuple(stored[name]) for name in ("categories", "missing", "usual")}
                columns.append(EncodedColumn(**stored | tuples))
            return cls(tuple(columns), content["fill"], descriptions={})
        except (KeyError, TypeError) as error:
            raise InputError(f"The saved preprocessing is damaged: {error!r}.") from error

    def _category_codes(
        self, table: Table, name: str, column: EncodedColumn, is_strict: bool
    ) -> np.ndarray:
        found = column.read_categories(table)
        is_missing = found.codes < 0
        if is_strict:
            table.refuse(name, is_missing, UNPROVIDED)
        if found.missing and "" not in column.categories:
            _note_missing(table, name, is_missing, "in no category")
        note_unseen(name, found.names, column.categories)
        index = {category: code for code, category in enumerate(column.categories)}
        # The last entry serves the code -1 of empty cells.
        by_code = [index.get(value, -1) for value in (*found.names, "")]
        return np.array(by_code)[found.codes]

    def _standardised(
        self, table: Table, name: str, column: EncodedColumn, is_strict: bool
    ) -> np.ndarray:
        values = column.read_values(table)
        missing = np.isnan(values)
        if is_strict:
            table.refuse(name, missing, UNPROVIDED)
        if missing.any() and column.fill is None:
            _note_missing(table, name, missing, "as the mean in training")
        elif missing.any():
            notices.note(f"Column {name!r}: filled {missing.sum():,} cell(s) ({self.fill}).")
        standardised = values - column.mean
        standardised[missing] = 0 if column.fill is None else column.fill - column.mean
        standardised /= column.scale
        is_far = np.abs(standardised) > _LARGEST_FEATURE
        table.refuse(name, is_far, "is far outside the values in training.")
        return standardised


def warn_if_far(name: str, values: np.ndarray, usual: Any, table: Table | None = None) -> None:
    """Of values in another unit, or of a code for missing that training never met."""
    low = usual[0]
    high = usual[-1]
    is_far = np.abs(values - np.clip(values, low, high)) > FAR * (high - low)
    # One small value is ordinary. A negative value, or a batch of mostly small ones, is not.
    if low >= 0:
        is_small = values < low / 10
        are_most_small = 2 * is_small.sum() > len(values)
        is_far |= is_small if are_most_small else values < 0
    if is_far.any() and high > low:
        first = int(is_far.argmax())
        shown = f"{values[first]:g}" if table is None else table.text(name)[first].as_py()
        where = f"row {first}" if table is None else table.where(first)
        notices.warn(
            f"Column {name!r}: {is_far.sum():,} value(s) lie far outside those in training, first "
            f"{shown!r} in {where}. Check the unit, or name a code for 'not known' in `missing`."
        )


def without_strays(table: Table, name: str, numbers: Numbers, is_fitted: bool) -> np.ndarray:
    others = "" if is_fitted else ", or name the column in `categorical` or `drop`"
    table.refuse(
        name,
        numbers.words | (np.abs(numbers.values) > _LARGEST_NUMBER),
        "is not a usable number, but the column holds numbers. If it means 'not known', pass it to "
        f"`missing`. Otherwise correct it{others}.",
    )
    return numbers.values


def note_unseen(column: str, found: Iterable[str], known: Collection[str]) -> None:
    unseen = [value for value in found if value not in known]
    if unseen:
        notices.note(f"Column {column!r}: {UNSEEN} {listed(unseen)}.")


def _note_missing(table: Table, name: str, missing: np.ndarray, treatment: str) -> None:
    first = int(missing.argmax())
    notices.note(
        f"Column {name!r}: {missing.sum():,} missing value(s) count {treatment}. "
        f"The first is in {table.where(first)}."
    )
