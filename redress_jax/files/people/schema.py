"""A model's schema: how each column is read and encoded, whoever else is in the table."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from redress_jax.errors import InputError
from redress_jax.files.people.labels import categorise
from redress_jax.files.tables import limits
from redress_jax.files.tables.parsing import Numbers, parse_dates, parse_numbers
from redress_jax.files.tables.table import Table, find_name, suggest
from redress_jax.files.tables.units import without_unit
from redress_jax.metrics.categories import Categories
from redress_jax.notices import warn
from redress_jax.words import listed

Weights = str | Mapping[str, float] | Iterable[str]
Scaled = Literal["number", "date", "duration"]
_SECONDS_IN = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
UNSEEN = "no category was learned for"
UNPROVIDED = "is a missing value, and training had none. Supply it, or train with `fill`."
FAR = 3  # widths of the usual range beyond its ends, which leaves room for a long tail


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

    def read_categories(self, table: Table) -> tuple[Categories, list[str]]:
        """Its values, spelled as in training; and a notice of any others."""
        table, name = self._within(table)
        found = categorise(table, name, known=self.categories)
        return found, unseen_notices(name, found.names, self.categories)

    def read_values(self, table: Table) -> np.ndarray:
        """With NaN for a missing one. Dates and durations are in seconds, in any stored unit."""
        is_newcomers = table.conventions != "inferred"
        table, name = self._within(table)
        stored = table.cells[name].type
        if self.kind == "date":
            values = parse_dates(table, name)[0]
        elif period := table.about(name).period:  # Format 1 took periods as their count.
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
        about, field = table.about(name), "dates" if self.kind == "date" else "decimal"
        changes: dict[str, Any] = {
            "traits": {name: replace(about, missing=(*about.missing, *self.missing))}
        }
        if not (table.conventions == "stated" and getattr(table, field)):
            # Numbers that a frame or a workbook holds among texts are always written with points.
            has_points = table.separator is None and self.convention == "comma"
            changes |= {field: self.convention, "conventions": "stated" if has_points else "stored"}
            changes["may_group"] = self.is_grouped
        return replace(table, **changes), name


@dataclass(frozen=True)
class Encoder:
    """Fitted preprocessing. `descriptions` says what was made of each candidate column."""

    columns: tuple[EncodedColumn, ...]
    fill: str | None
    descriptions: dict[str, str]
    notices: tuple[str, ...] = ()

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

    def transform(self, table: Table, *, is_strict: bool = False) -> tuple[np.ndarray, list[str]]:
        """Float32 features `[rows, features]`, and notices. Columns are found by name.

        If it `is_strict`, a missing value is refused unless `fill` provided for it.
        """
        limits.check_shape(f"{table.name}, once encoded,", len(table), len(self.sources))
        features = np.zeros((len(table), len(self.sources)), dtype=np.float32)
        notices: list[str] = []
        start = 0
        is_strict = is_strict and self.fill is None
        for column in self.columns:
            name = table.column(column.name, "a feature in training")
            if column.kind == "category":
                codes = self._category_codes(table, name, column, notices, is_strict)
                known = np.flatnonzero(codes >= 0)
                features[known, start + codes[known]] = 1
            else:
                features[:, start] = self._standardised(table, name, column, notices, is_strict)
            start += column.width
        return features, notices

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
        """Without the descriptions and notices, which may quote somebody's value."""
        return {"columns": list(map(asdict, self.columns)), "fill": self.fill}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Encoder":
        try:
            lists = ("categories", "missing", "usual")
            columns = tuple(
                EncodedColumn(**column | {name: tuple(column[name]) for name in lists})
                for column in content["columns"]
            )
            return cls(columns, content["fill"], {})
        except (KeyError, TypeError) as error:
            raise InputError(f"The saved preprocessing is damaged: {error!r}.") from error

    def _category_codes(
        self, table: Table, name: str, column: EncodedColumn, notices: list[str], is_strict: bool
    ) -> np.ndarray:
        found, unseen = column.read_categories(table)
        if is_strict:
            table.refuse(name, found.codes < 0, UNPROVIDED)
        if found.missing and "" not in column.categories:
            notices.append(_missing_notice(table, name, found.codes < 0, "in no category"))
        index = {category: code for code, category in enumerate(column.categories)}
        notices += unseen
        # The last entry serves the code -1 of empty cells.
        return np.array([index.get(value, -1) for value in (*found.names, "")])[found.codes]

    def _standardised(
        self, table: Table, name: str, column: EncodedColumn, notices: list[str], is_strict: bool
    ) -> np.ndarray:
        values = column.read_values(table)
        missing = np.isnan(values)
        if is_strict:
            table.refuse(name, missing, UNPROVIDED)
        if missing.any() and column.fill is None:
            notices.append(_missing_notice(table, name, missing, "as the mean in training"))
        elif missing.any():
            notices.append(f"Column {name!r}: filled {missing.sum():,} cell(s) ({self.fill}).")
        standardised = values - column.mean
        standardised[missing] = 0 if column.fill is None else column.fill - column.mean
        standardised /= column.scale
        is_far = (standardised > 1e30) | (standardised < -1e30)
        table.refuse(name, is_far, "is far outside the values in training.")
        return standardised


def warn_if_far(name: str, values: np.ndarray, usual: Any, table: Table | None = None) -> None:
    """Of values in another unit, or of a code for missing that training never met."""
    low, high = usual[0], usual[-1]
    is_far = np.abs(values - np.clip(values, low, high)) > FAR * (high - low)
    # One small value is ordinary. A negative value, or a batch of mostly small ones, is not.
    if low >= 0:
        is_small = values < low / 10
        is_far |= is_small if 2 * is_small.sum() > len(values) else values < 0
    if is_far.any() and high > low:
        first = int(is_far.argmax())
        shown = f"{values[first]:g}" if table is None else table.text(name)[first].as_py()
        where = f"row {first}" if table is None else table.where(first)
        warn(
            f"Column {name!r}: {is_far.sum():,} value(s) lie far outside those in training, first "
            f"{shown!r} in {where}. Check the unit, or name a code for 'not known' in `missing`."
        )


def without_strays(table: Table, name: str, numbers: Numbers, is_fitted: bool) -> np.ndarray:
    others = "" if is_fitted else ", or name the column in `categorical` or `drop`"
    table.refuse(
        name,
        numbers.words | (numbers.values > 1e150) | (numbers.values < -1e150),
        "is not a usable number, but the column holds numbers. If it means 'not known', pass it to "
        f"`missing`. Otherwise correct it{others}.",
    )
    return numbers.values


def by_column(
    keyword: str, given: Weights, names: list[str], descriptions: Mapping[str, str]
) -> dict[str, Any]:
    """A value for some of the columns `names`, from a mapping or a list such as "age=2,income"."""
    chosen = {}
    for wanted, value in weight_items(given, names):
        name = find_name(str(wanted), names) or find_name(feature_name(wanted), names)
        if name is None:
            dropped = find_name(wanted, descriptions)
            why = f"It was {descriptions[dropped]}." if dropped else suggest(wanted, names)
            raise InputError(f"`{keyword}`: {wanted!r} is not a feature column. {why}")
        chosen[name] = value
    return chosen


def column_weights(
    weights: Weights, names: list[str], descriptions: Mapping[str, str]
) -> dict[str, float]:
    chosen = {}
    for name, weight in by_column("oracle_columns", weights, names, descriptions).items():
        try:
            chosen[name] = float(weight)
        except ValueError:
            chosen[name] = np.nan
        if not 0 <= chosen[name] < np.inf:
            raise InputError(
                f"`oracle_columns`: the weight of {name!r} must be 0 or more, not {weight!r}."
            )
    if not any(chosen.values()):
        raise InputError("`oracle_columns` needs a column with a weight above 0.")
    return chosen


def feature_name(position: int | str) -> str:
    """What a column of a ready matrix is called."""
    return f"feature {position}"


def feature_position(name: str) -> int:
    return int(name.removeprefix("feature "))


def unseen_notices(column: str, found: Iterable[str], known: Collection[str]) -> list[str]:
    unseen = [value for value in found if value not in known]
    return [f"Column {column!r}: {UNSEEN} {listed(unseen)}."] if unseen else []


def _missing_notice(table: Table, name: str, missing: np.ndarray, treatment: str) -> str:
    return (
        f"Column {name!r}: {missing.sum():,} missing value(s) count {treatment}. "
        f"The first is in {table.where(int(missing.argmax()))}."
    )


def weight_items(weights: Weights, names: list[str]) -> Iterator[tuple[str, Any]]:
    """Each name with its weight. That of a column of lists stands for name_0, name_1 and so on."""
    items: Iterable[tuple[str, Any]]
    if isinstance(weights, Mapping):
        items = weights.items()
    else:
        parts = weights.split(",") if isinstance(weights, str) else map(str, weights)
        items = [
            (part, 1) if "=" not in part or find_name(part, names) else part.rpartition("=")[::2]
            for part in parts
        ]
    for wanted, weight in items:
        is_part = re.compile(rf"{re.escape(str(wanted).strip())}_\d+").fullmatch
        found = [] if find_name(wanted, names) else list(filter(is_part, names))
        yield from ((name, weight) for name in found or [wanted])
