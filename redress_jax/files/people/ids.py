"""Who is who: the people's ids, and finding the person whom a cell names."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.errors import InputError
from redress_jax.files.tables.dates import holds_dates
from redress_jax.files.tables.parsing import parse_numbers
from redress_jax.files.tables.reading import read_table
from redress_jax.files.tables.table import Table, factorize, is_unnamed, matching, to_mask
from redress_jax.files.tables.writing import escape_formulas

# A key with a few repeats is a faulty key, and not another kind of column.
_DISTINCT_IN_KEY = 0.9
_FIRST_ROWS = 1000  # They rule out most columns as keys, without a pass over all rows.
MAX_ASKED = 1000  # More people would make a page on them too large to open.


@dataclass(frozen=True, eq=False)
class Ids:
    """One text per person. With no `column`, they are the row numbers from 0."""

    texts: pa.Array
    column: str | None = None
    origin: str | None = None  # what they were read from, if not a node table
    # The node table and its row index, for lining up values that have an index of their own.
    table: Table | None = field(default=None, repr=False)
    index: pd.Index | None = field(default=None, repr=False)
    has_gaps: bool = False  # whether some rows were left out, so that a row number is no position

    @classmethod
    def row_numbers(cls, count: int) -> "Ids":
        return cls(pa.array(np.arange(count)).cast(pa.string()))

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def values(self) -> np.ndarray:
        """The ids as an array of `str`. It is built on each access."""
        return self.texts.to_numpy(zero_copy_only=False)

    @property
    def heading(self) -> str:
        """The name of the id column in files that we write."""
        return self.column or "id"

    def take(self, rows: np.ndarray, table: Table | None) -> "Ids":
        """The ids of some people, whose node `table` that is. Row numbers stay what they were."""
        return replace(self, texts=self.texts.take(rows), table=table, index=None, has_gaps=True)

    def find(self, table: Table, column: str) -> np.ndarray:
        """The person that each cell names, or -1."""
        if self.column is None and not self.has_gaps:
            numbers = parse_numbers(table, column).values
            is_row = (numbers >= 0) & (numbers < len(self)) & (numbers == np.floor(numbers))
            return np.where(is_row, numbers, -1).astype(np.int64)
        cells = id_texts(table, column)
        found = _positions(cells, self.texts)
        if (found >= 0).all() or not matching(cells, "'").any():
            return found
        # This may be a file of our own, where ids that look like formulas have apostrophes.
        # Reading it has also turned carriage returns into line feeds.
        texts = pc.replace_substring_regex(self.texts, r"\r\n?", "\n").to_pylist()
        candidates = [found]
        for again in (True, False):
            escaped = pa.array(escape_formulas(texts, again=again))
            candidates.append(_positions(cells, escaped))
        best = min(candidates, key=lambda people: (people < 0).sum())
        return np.where(best < 0, found, best)

    def locate(self, table: Table, column: str) -> np.ndarray:
        """The person that each cell names. An unknown id is refused."""
        found = self.find(table, column)
        if self.column is not None:
            origin = self.origin or f"the node table's column {self.column!r}"
            problem = (
                f"is not an id in {origin}. Ids must be typed the same way, such as "
                f"{self.texts[0].as_py()!r}. If this person is missing there, add them or remove "
                "their rows here."
            )
            table.refuse(column, found < 0, problem)
            return found
        problem = (
            f"is not a row number from 0 to {len(self) - 1}. "
            "If the node table has a column of ids, name it with `id`."
        )
        table.refuse(column, found < 0, problem)
        key = self.column_holding(pa.chunked_array([self.texts.take(found)]))
        if key is not None:
            raise InputError(
                f"{table.name} may name people by their row or by the node table's column {key!r}. "
                f"Pass `id={key!r}`, or add a column of row numbers from 0 and pass that."
            )
        return found

    def column_holding(self, keys: pa.ChunkedArray) -> str | None:
        """A column of the node table, other than these ids, in which `keys` could name people."""
        if self.table is None or not len(keys):
            return None
        for column in self.table.columns:
            if not could_be_key(self.table, column):
                continue
            texts = id_texts(self.table, column)
            is_other = texts.combine_chunks() != self.texts
            if is_other and pc.all(pc.is_in(keys, texts)).as_py():
                return column
        return None


def could_be_key(table: Table, column: str) -> bool:
    """Whether a column has words or whole numbers that tell nearly all of its rows apart."""
    for cells in (table.cells[column][:_FIRST_ROWS], table.cells[column]):
        if len(cells.unique()) <= _DISTINCT_IN_KEY * len(cells):
            return False
    return not (parse_numbers(table, column).has_fractions or holds_dates(table, column))


def read_ids(table: Table, column: str | None = None) -> Ids:
    """The ids in a node table's `column`, or else its row numbers."""
    if column is None:
        return replace(Ids.row_numbers(len(table)), table=table, index=row_index(table))
    column = table.column(column, "`id`")
    texts = id_texts(table, column)
    table.refuse(column, to_mask(pc.equal(texts, "")), "is not an id. Everybody needs one.")
    people, distinct = factorize(texts)
    refuse_repeats(table, column, people)
    return Ids(distinct, column, table=table, index=row_index(table))


def id_texts(table: Table, column: str) -> pa.ChunkedArray:
    """A column as ids. Whole floats, as an array of mixed columns holds, lose their ".0"."""
    cells = table.cells[column]
    if pa.types.is_decimal(cells.type):
        return pc.replace_substring_regex(table.text(column), r"\.0+$", "")
    if pa.types.is_floating(cells.type):
        values = cells.to_numpy()
        largest_exact = 2.0 ** (np.finfo(values.dtype).nmant + 1)
        inexact = np.abs(values) > largest_exact
        table.refuse(column, inexact, "is a float too large to be exact. Store ids as text.")
        if (values == np.floor(values)).all():
            return cells.cast(pa.int64()).cast(pa.string())
    return table.text(column)


def row_index(table: Table) -> pd.Index | None:
    """A frame's index, or the first column without a name in which pandas and R write theirs."""
    if table.index is not None or not is_unnamed(table.columns[0]):
        return table.index
    texts = table.text(table.columns[0])
    are_numbers = matching(texts, r"^(0|[1-9]\d{0,17})$").all()
    return pd.Index((texts.cast(pa.int64()) if are_numbers else texts).to_numpy())


def refuse_repeats(table: Table, column: str, people: np.ndarray) -> None:
    repeated = pd.Index(people).duplicated()
    first = np.argmax(people == people[repeated.argmax()])
    table.refuse(column, repeated, f"repeats the id of {table.line_word} {table.lines[first]}.")


def _positions(cells: pa.ChunkedArray, known: pa.Array) -> np.ndarray:
    return pc.index_in(cells, value_set=known).fill_null(-1).to_numpy().astype(np.int64)


def find_people(ids: Ids, wanted: Any) -> list[int]:
    """The rows of one id or several."""
    if wanted is None:
        return []
    is_several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    texts = list(dict.fromkeys(str(one) for one in (wanted if is_several else [wanted])))
    if len(texts) > MAX_ASKED:
        raise InputError(f"`person` takes up to {MAX_ASKED:,} ids, not {len(texts):,}.")
    if not texts:
        return []
    # The second column keeps an empty id from passing for a blank row.
    table = read_table(pd.DataFrame({"id": texts, "place": range(len(texts))}), name="`person`")
    rows = ids.find(table, "id")
    if (rows < 0).any():
        known = f"a row number from 0 to {len(ids) - 1:,}"
        if ids.column:
            known = f"an id in the column {ids.column!r}"
        raise InputError(f"`person` must be {known}, but is {texts[rows.argmin()][:60]!r}.")
    return rows.tolist()
