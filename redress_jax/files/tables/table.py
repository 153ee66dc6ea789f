"""A table in memory that remembers where each row came from, so that errors can point at it."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.common.words import QUOTED_LENGTH, fold, listed
from redress_jax.errors import InputError

DECIMAL_MARKS = ("point", "comma")
DATE_ORDERS = ("month-first", "day-first")


class EmptyTableError(InputError):
    """A source has no rows."""


@dataclass(frozen=True)
class ReadOptions:
    """The user's answers for ambiguous files. One set serves all files of a call."""

    decimal: str | None = None  # "point" or "comma"
    encoding: str | None = None
    sheet: str | None = None
    no_header: bool = False  # applies only to the file that names the people
    dates: str | None = None  # "day-first" or "month-first"
    missing: Any = None  # the node table's codes for "not known", as `with_codes` takes them
    edge_ends: Any = None  # the two columns of people in a list of pairs
    output_id: str | int | None = None  # the outputs' column of ids, if it has another name
    bipartite: bool | None = None  # whether edges link people with items; None if they must show it
    # For a model's newcomers: the columns in training, with any categories. Nothing is then
    # inferred from the rows, so that nobody changes how somebody else is read.
    known: Mapping[str, Collection[str]] | None = None

    def __post_init__(self) -> None:
        for name, choices in (("decimal", DECIMAL_MARKS), ("dates", DATE_ORDERS)):
            given = getattr(self, name)
            if given not in (None, *choices):
                raise InputError(f"`{name}` is {choices[0]!r} or {choices[1]!r}, not {given!r}.")


@dataclass(frozen=True)
class ColumnTraits:
    """What a source says about a column, beyond its cells."""

    # The name that several columns share in the source: that of a column of lists, or a duplicate.
    title: str | None = None
    is_index: bool = False
    is_category: bool = False
    # The frequency of pandas periods. Models of format 1 need it to turn them back into counts.
    period: str | None = None
    # The error to raise if the column is used. A column that nobody uses may hold anything.
    fault: str | None = None
    missing: tuple[str, ...] = ()  # the user's codes for "not known"


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns: trimmed text without nulls, or the source's numbers, booleans or times."""

    name: str
    cells: dict[str, pa.ChunkedArray] = field(repr=False)
    lines: np.ndarray = field(repr=False)  # each row's number in the source
    line_word: str = "line"  # what messages call that number: "line", "row" or "edge"
    has_header: bool = True
    separator: str | None = None
    decimal: str | None = None  # as in `ReadOptions`, if the user or the cells have settled it
    dates: str | None = None
    # Whether each column's cells outvote those two. If not, a cell that is written another way is
    # refused: always where they are a model's stored ones, and else if it makes others doubtful.
    conventions: Literal["inferred", "stated", "stored"] = "inferred"
    # False if the model's training file grouped no thousands, so that 1,234 here is ambiguous.
    may_group: bool = True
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
        """The columns that the user means by `name`: several for lists or a duplicate name."""
        shared_titles = {about.title for about in self.traits.values() if about.title}
        title = find_name(name, shared_titles)
        found = self.find(name)
        if title is not None and found in (None, title):
            return [column for column, about in self.traits.items() if about.title == title]
        if found is not None:
            return [found]
        wanted = f"{name!r} ({flag})" if flag else repr(name)
        hint = suggest(name, self.cells)
        if not self.has_header:
            hint = f"It has no header, so its columns go by position, 1 to {len(self.cells)}."
        elif str(name).isdecimal() and self.index is None:
            hint += " If its first line is no header, pass `no_header`."
        raise InputError(f"{self.name} has no column {wanted}. {hint}")

    def column(self, name: str, flag: str = "") -> str:
        """The table's spelling of the one usable column that the user named with `flag`."""
        first, *others = self.covered(name, flag)
        fault = self.about(first).fault
        if fault:
            raise InputError(fault)
        if others:
            raise InputError(f"{self.name}: the column {name!r} holds lists, not single values.")
        return first

    def column_at(self, wanted: str | int, flag: str) -> str:
        """The column that the user gave by its name, or by its position from 1."""
        if not str(wanted).isdecimal():
            return self.column(str(wanted), flag)
        if not 1 <= int(wanted) <= len(self.cells):
            raise InputError(f"{flag} {wanted}: {self.name} has columns 1 to {len(self.cells)}.")
        return self.column(self.columns[int(wanted) - 1])

    def take(self, rows: np.ndarray) -> "Table":
        cells = {name: column.take(rows) for name, column in self.cells.items()}
        index = None if self.index is None else self.index[rows]
        return replace(self, cells=cells, lines=self.lines[rows], index=index)

    def text(self, column: str) -> pa.ChunkedArray:
        """A column of any type as text, with "" for a missing value."""
        cells = self.cells[column]
        if pa.types.is_boolean(cells.type):  # Arrow would spell them in lower case.
            return pc.if_else(cells, "True", "False").fill_null("")
        return cells if is_text(cells) else cells.cast(pa.string()).fill_null("")

    def distinct(self, column: str) -> tuple[np.ndarray, list[str]]:
        """Each row's index into the column's distinct texts, and those texts."""
        rows, written = factorize(self.text(column))
        # macOS stores an accent apart from its letter. Both spellings are one value.
        given = self.without_codes(column, written).to_pylist()
        composed = [unicodedata.normalize("NFC", text) for text in given]
        texts = pa.array(composed, pa.string()).dictionary_encode()
        return texts.indices.to_numpy()[rows], texts.dictionary.to_pylist()

    def without_codes(self, column: str, texts: pa.Array) -> pa.Array:
        """`texts` from a column, with "" for its codes for missing. -9 also stands for -9.0."""
        codes = self.about(column).missing
        if not codes:
            return texts
        spellings = [code.lower() + end for code in codes for end in ("", ".0", ",0", ".00", ",00")]
        is_code = pc.is_in(pc.utf8_lower(texts), pa.array(spellings))
        return pc.if_else(is_code, "", texts)

    def where(self, row: int) -> str:
        return f"{self.name}, {self.line_word} {self.lines[row]}"

    def refuse(self, column: str, bad: np.ndarray, problem: str) -> None:
        """Raise for the first row marked `bad`, if any. `problem` continues "The value ..."."""
        rows = np.flatnonzero(bad)
        if not len(rows):
            return
        text = self.text(column)[int(rows[0])].as_py()
        value = repr(text[:QUOTED_LENGTH]) if text else "an empty cell"
        message = f"{self.where(rows[0])}, column {column!r}: {value} {problem}"
        if len(rows) > 1:
            message += f" ({len(rows):,} rows are affected.)"
        elif rows[0] == 0:
            message += self.second_header_hint()
        raise InputError(message)

    def second_header_hint(self) -> str:
        """The end of an error message if a file's first row may belong to its header, or ""."""
        if not self.has_header or self.index is not None or len(self) < 2:
            return ""
        first = [str(cells[0]) for cells in self.cells.values()]
        second = [str(cells[1]) for cells in self.cells.values()]
        tops_numbers = _has_number(second) and not _has_number(first)
        begins_as_header = first[0] in ("", self.columns[0])
        if not (tops_numbers or begins_as_header):
            return ""
        line = f"{self.line_word} {self.lines[0]}"
        return f" If {line} holds units or a second row of the header, remove it."


def _has_number(cells: list[str]) -> bool:
    return any(re.match(r"-?\d", cell) for cell in cells)


def is_text(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(cells.type))


def is_date(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type))


def to_mask(flags: pa.ChunkedArray | pa.Array) -> np.ndarray:
    return np.array(flags.to_numpy(zero_copy_only=False), dtype=bool)


def matching(texts: pa.ChunkedArray | pa.Array, pattern: str) -> np.ndarray:
    """Which texts contain the regular expression."""
    return to_mask(pc.match_substring_regex(texts, pattern))


def rewritten(texts: pa.Array, rewrites: Iterable[tuple[str, str]]) -> pa.Array:
    """After each regular expression in turn has given way to its replacement."""
    for pattern, replacement in rewrites:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def factorize(cells: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Each row's index into the distinct values, and those values in order of appearance."""
    encoded = cells.combine_chunks().dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary


def is_unnamed(column: str) -> bool:
    """Whether the header left this column blank, as pandas and R do for their row index."""
    return re.fullmatch(r"Unnamed: \d+", column) is not None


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
