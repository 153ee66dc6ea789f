"""Who is who: the ids of a node table, and finding them again in other files."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.tables.numerals import parse_numbers
from redress_jax.tables.table import Table, is_unnamed, to_mask
from redress_jax.tables.writing import escapings


@dataclass(frozen=True, eq=False)
class Ids:
    """One text per person. With no `column`, they are the row numbers from 0."""

    texts: pa.Array
    column: str | None = None
    origin: str | None = None  # what they were read from, if not a node table
    # The node table and its row index, for lining up values that have an index of their own.
    table: Table | None = field(default=None, repr=False)
    index: pd.Index | None = field(default=None, repr=False)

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

    def find(self, table: Table, column: str) -> np.ndarray:
        """The person that each cell names, or -1."""
        if self.column is None:
            numbers = parse_numbers(table, column).values
            valid = (numbers >= 0) & (numbers < len(self)) & (numbers == np.floor(numbers))
            return np.where(valid, numbers, -1).astype(np.int64)
        cells = id_texts(table, column)
        found = _positions(cells, self.texts)
        if (found < 0).any() and pc.any(pc.match_substring(cells, "'")).as_py():
            # Our own files mark formulas, and reading turns a carriage return into a line feed.
            texts = pc.replace_substring_regex(self.texts, r"\r\n?", "\n").to_pylist()
            marked = [_positions(cells, pa.array(way, pa.string())) for way in escapings(texts)]
            best = min(found, *marked[::-1], key=lambda rows: (rows < 0).sum())
            return np.where(best < 0, found, best)
        return found

    def locate(self, table: Table, column: str) -> np.ndarray:
        """The person that each cell names. An unknown id is refused."""
        found = self.find(table, column)
        origin = self.origin or f"the node table's column {self.column!r}"
        problem = (
            f"is not a row number from 0 to {len(self) - 1}. "
            "If the node table has a column of ids, name it with `id`."
            if self.column is None
            else f"is not an id in {origin}. "
            f"Ids must be typed the same way, such as {self.texts[0].as_py()!r}. If this person is "
            "missing there, add them or remove their rows here."
        )
        table.refuse(column, found < 0, problem)
        return found


def read_ids(table: Table, column: str | None = None) -> Ids:
    if column is None:
        return replace(Ids.row_numbers(len(table)), table=table, index=row_labels(table))
    column = table.column(column, "`id`")
    texts = id_texts(table, column).combine_chunks()
    table.refuse(column, to_mask(pc.equal(texts, "")), "is not an id. Everybody needs one.")
    refuse_repeats(table, column, pc.dictionary_encode(texts).indices.to_numpy())
    return Ids(texts, column, table=table, index=row_labels(table))


def row_labels(table: Table) -> pd.Index | None:
    """A frame's index, or the first column without a name in which pandas and R write theirs."""
    if table.index is not None or not is_unnamed(table.columns[0]):
        return table.index
    texts = table.text(table.columns[0])
    are_numbers = pc.all(pc.match_substring_regex(texts, r"^(0|[1-9]\d{0,17})$")).as_py()
    return pd.Index((texts.cast(pa.int64()) if are_numbers else texts).to_numpy())


def id_texts(table: Table, column: str) -> pa.ChunkedArray:
    """A column as ids. Whole floats, as an array of mixed columns holds, lose their ".0"."""
    cells = table.cells[column]
    if pa.types.is_decimal(cells.type):
        return pc.replace_substring_regex(table.text(column), r"\.0+$", "")
    if pa.types.is_floating(cells.type):
        values = cells.to_numpy()
        inexact = np.abs(values) > 2.0 ** (np.finfo(values.dtype).nmant + 1)
        table.refuse(column, inexact, "is a float too large to be exact. Store ids as text.")
        if (values == np.floor(values)).all():
            return cells.cast(pa.int64()).cast(pa.string())
    return table.text(column)


def refuse_repeats(table: Table, column: str, people: np.ndarray) -> None:
    _, first_rows, person = np.unique(people, return_index=True, return_inverse=True)
    repeated = first_rows[person] != np.arange(len(people))
    first = table.lines[first_rows[person[repeated.argmax()]]]
    table.refuse(column, repeated, f"repeats the id of {table.line_word} {first}.")


def _positions(cells: pa.ChunkedArray, known: pa.Array) -> np.ndarray:
    return pc.fill_null(pc.index_in(cells, value_set=known), -1).to_numpy().astype(np.int64)
