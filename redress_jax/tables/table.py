"""A table in memory that remembers where each row came from, so that errors can point at it."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.errors import InputError


class EmptyTableError(InputError):
    """A source has no rows."""


@dataclass(frozen=True)
class ReadOptions:
    """Answers for files that are ambiguous. Other files ignore them, so one set serves all."""

    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None
    sheet: str | None = None
    no_header: bool = False  # of the file that names the people

    def __post_init__(self) -> None:
        if self.decimal not in (None, "point", "comma"):
            raise InputError(f"`decimal` is 'point' or 'comma', not {self.decimal!r}.")


@dataclass(frozen=True)
class ColumnTraits:
    """What a source says about a column, beyond its cells."""

    title: str | None = None  # its name there, if that covers several columns
    is_index: bool = False
    is_category: bool = False
    period: str | None = None  # the frequency of pandas periods, whose cells are their starts
    fault: str | None = None  # why it cannot be used, and the fix


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns: trimmed text without nulls, or the source's numbers, booleans or times."""

    name: str
    cells: dict[str, pa.ChunkedArray] = field(repr=False)
    lines: np.ndarray = field(repr=False)
    line_word: str = "line"
    has_header: bool = True
    separator: str | None = None
    decimal: str | None = None  # How to read 1,234 or 1.234; None if nothing says.
    notices: tuple[str, ...] = ()
    traits: dict[str, ColumnTraits] = field(default_factory=dict, repr=False)
    index: pd.Index | None = field(default=None, repr=False)  # that of a pandas frame

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def columns(self) -> list[str]:
        return list(self.cells)

    def find(self, name: str) -> str | None:
        return find_name(name, self.cells)

    def about(self, column: str) -> ColumnTraits:
        return self.traits.get(column, ColumnTraits())

    def covered(self, name: str, flag: str = "") -> list[str]:
        """The columns that the user means by `name`: several for a list or a repeated name."""
        title = find_name(name, {about.title for about in self.traits.values() if about.title})
        found = self.find(name)
        if title is not None and found in (None, title):
            return [column for column, about in self.traits.items() if about.title == title]
        if found is None:
            wanted = f"{name!r} ({flag})" if flag else repr(name)
            hint = suggest(name, self.cells)
            if not self.has_header:
                hint = f"It has no header, so its columns go by position, 1 to {len(self.cells)}."
            elif str(name).isdecimal() and self.index is None:
                hint += " If its first line is no header, pass `no_header`."
            raise InputError(f"{self.name} has no column {wanted}. {hint}")
        return [found]

    def column(self, name: str, flag: str = "") -> str:
        """The table's spelling of the one column that the user named with `flag`, for use."""
        first, *others = self.covered(name, flag)
        if fault := self.about(first).fault:
            raise InputError(fault)
        if others:
            raise InputError(f"{self.name}: the column {name!r} holds lists, not single values.")
        return first

    def text(self, column: str) -> pa.ChunkedArray:
        cells = self.cells[column]
        if pa.types.is_boolean(cells.type):  # Arrow would spell them in lower case.
            cells = pc.fill_null(pc.if_else(cells, "True", "False"), "")
        return cells if is_text(cells) else pc.fill_null(pc.cast(cells, pa.string()), "")

    def distinct(self, column: str) -> tuple[np.ndarray, list[str]]:
        """Each row's index into the column's distinct texts, and those texts."""
        encoded = pc.dictionary_encode(self.text(column).combine_chunks())
        # macOS stores an accent apart from its letter; both spellings are one value.
        texts = pc.utf8_normalize(encoded.dictionary, "NFC").to_pylist()
        merged, values = pd.factorize(np.array(texts, dtype=object))
        return merged[encoded.indices.to_numpy()], list(values)

    def where(self, row: int) -> str:
        return f"{self.name}, {self.line_word} {self.lines[row]}"

    def refuse(self, column: str, bad: np.ndarray, problem: str) -> None:
        """Raise for the first row marked `bad`, if any. `problem` continues "The value ..."."""
        rows = np.flatnonzero(bad)
        if len(rows):
            text = self.text(column)[int(rows[0])].as_py()
            value = repr(text[:60]) if text else "an empty cell"
            count = f" ({len(rows):,} rows are affected.)" if len(rows) > 1 else ""
            if rows.tolist() == [0] and self._starts_with_units():
                count = " The row looks like units or a second row of the header: remove it."
            raise InputError(f"{self.where(rows[0])}, column {column!r}: {value} {problem}{count}")

    def _starts_with_units(self) -> bool:
        """Whether a file's first row has no number where the next has one."""
        has_number = [
            any(re.match(r"-?\d", str(cells[row].as_py())) for cells in self.cells.values())
            for row in range(min(len(self), 2))
        ]
        return self.index is None and len(self.cells) > 2 and has_number == [False, True]


def is_text(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(cells.type))


def is_date(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type))


def to_mask(flags: pa.ChunkedArray | pa.Array) -> np.ndarray:
    return np.array(flags.to_numpy(zero_copy_only=False), dtype=bool)


def is_unnamed(column: str) -> bool:
    """Whether the header left this column blank, as pandas and R do for their row index."""
    return re.fullmatch(r"Unnamed: \d+", column) is not None


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip()


def find_name(name: str, known: Iterable[str]) -> str | None:
    """`name` itself, or else the only known name that differs from it just in letter case."""
    if name in known:
        return name
    matches = [other for other in known if fold(other) == fold(str(name))]
    return matches[0] if len(matches) == 1 else None


def suggest(name: str, known: Iterable[str]) -> str:
    folded = {fold(other): other for other in known}
    close = difflib.get_close_matches(fold(str(name)), folded, n=1)
    return f"Did you mean {folded[close[0]]!r}?" if close else f"There are: {listed(known, 12)}."


def listed(values: Iterable[str], most: int = 5) -> str:
    values = list(values)
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(repr(value[:60]) for value in values[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def spelling_notices(column: str, values: Iterable[str]) -> list[str]:
    """Point out values that are probably one value typed in two ways."""
    seen: dict[str, str] = {}
    for value in values:
        other = seen.setdefault(fold(value).rstrip("."), value)
        if other != value:
            return [f"Column {column!r} holds both {other!r} and {value!r}: they count as two."]
    return []
