"""A model's scores, probabilities or embeddings, lined up with the node table."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from redress_jax.errors import InputError
from redress_jax.files.atomic import check_file_path, replacing
from redress_jax.tables.ids import Ids, refuse_repeats
from redress_jax.tables.numerals import looks_numeric, parse_numbers, read_numbers
from redress_jax.tables.reading import TableLike, read_table
from redress_jax.tables.table import ReadOptions, Table, is_unnamed, listed
from redress_jax.tables.writing import check_table_path, write_table

PREDICTION = "prediction"
PROBABILITY = "probability_"


@dataclass(frozen=True, eq=False)
class Outputs:
    """Float64 `values` `[people, columns]` in the node table's order."""

    values: np.ndarray
    columns: tuple[str, ...]
    ids: Ids
    table: Table
    people: np.ndarray  # The person in each row of `table`.
    id_column: str | None
    notices: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def kind(self) -> Literal["score", "probabilities", "embedding"]:
        if len(self.columns) == 1:
            return "score"
        # Wide enough for probabilities rounded to two decimals.
        tolerance = min(0.0051 * len(self.columns), 0.05)
        sum_to_one = np.abs(self.values.sum(axis=1) - 1).max() <= tolerance
        return "probabilities" if sum_to_one and self.values.min() >= 0 else "embedding"

    @property
    def classes(self) -> tuple[str, ...] | None:
        """The class of each column, if all are named `probability_<class>`."""
        if not all(map(_names_probability, self.columns)):
            return None
        return tuple(name[len(PROBABILITY) :] for name in self.columns)

    def to_frame(self, values: np.ndarray, predictions: np.ndarray | None = None) -> pd.DataFrame:
        """The original table, in its own order, with `values` and any `predictions` in place."""
        values = np.asarray(values).reshape(self.values.shape)[self.people]
        columns = dict.fromkeys(self.table.columns) | dict(zip(self.columns, values.T, strict=True))
        if self.id_column is not None:
            columns[self.id_column] = self.ids.values[self.people]
        if predictions is not None:
            columns[self.table.column(PREDICTION)] = predictions[self.people]
        for name, cells in self.table.cells.items():
            if columns[name] is None:
                columns[name] = cells.to_pandas(integer_object_nulls=True)
        return pd.DataFrame(columns)


def read_outputs(
    source: TableLike,
    ids: Ids,
    options: ReadOptions | None = None,
    *,
    columns: Sequence[str] | None = None,
    exclude: Iterable[str | None] = (),
) -> Outputs:
    """Join outputs to people by id, or by row order if there is no id column.

    Without `columns` they are the `probability_<class>` columns, or else all numeric columns but
    the id and `exclude` (such as the label and the group, which may be absent).
    """
    table = read_table(source, options, name="the outputs")
    # A first line "0" or "0,1" may be data or pandas's header: the number of people settles it.
    header_was_data = len(table) == len(ids) - 1 and table.columns[:2] == ["0", "1"]
    data_was_header = len(table) == len(ids) + 1 and table.columns == ["1"]
    if (header_was_data or data_was_header) and isinstance(source, str | os.PathLike):
        table = read_table(
            source, options, is_header=lambda row, _: data_was_header and row == ["0"]
        )
    notices = list(table.notices)
    warnings: list[str] = []
    chosen = [table.column(name, "`output_columns`") for name in columns or ()]
    id_column = _id_column(table, ids, chosen)
    _refuse_second_header(table, len(ids), id_column)
    if id_column is not None:
        people = ids.locate(table, id_column)
        refuse_repeats(table, id_column, people)
        if len(people) < len(ids):
            absent = listed(np.delete(ids.values, people))
            raise InputError(f"{table.name} has no row for the id(s) {absent} of the node table.")
    elif len(table) == len(ids):
        people = np.arange(len(ids))
        if ids.column is not None:
            # Bare numbers can only go by order, but a table may have had ids under another name.
            remarks = warnings if table.has_header else notices
            remarks.append(
                f"There is no column {ids.column!r} in {table.name}: rows went by order."
            )
    else:
        raise InputError(
            f"{table.name} has {len(table):,} rows for {len(ids):,} people. Without a column "
            f"{ids.heading!r}, it needs one row per person, in the node table's order."
        )
    if not chosen:
        taken = {id_column, *(table.find(name) for name in exclude if name is not None)}
        free = [name for name in table.columns if name not in taken and not is_unnamed(name)]
        chosen = [name for name in free if _names_probability(name)]
        if not chosen:
            chosen = [name for name in free if parse_numbers(table, name).is_numeric]
            if not chosen:
                raise InputError(f"{table.name} has no column of numbers to take as outputs.")
            if table.has_header and len(free) > 1:
                notices.append(
                    f"{table.name}: took {listed(chosen)} as the outputs. "
                    "Choose others with `output_columns`."
                )
    chosen = list(dict.fromkeys(chosen))
    values = np.empty((len(ids), len(chosen)))
    for index, name in enumerate(chosen):
        values[people, index] = read_numbers(table, name)
    return Outputs(
        values, tuple(chosen), ids, table, people, id_column, tuple(notices), tuple(warnings)
    )


def check_outputs_path(path: Path) -> None:
    """Refuse now what `write_outputs` would refuse later."""
    (check_file_path if path.suffix.lower() == ".npy" else check_table_path)(path)


def write_outputs(
    path: str | os.PathLike[str], given: Outputs, frame: pd.DataFrame, values: np.ndarray
) -> None:
    """Write `frame`, from `given.to_frame`; or as .npy, `values` in the node table's order."""
    if Path(path).suffix.lower() != ".npy":
        write_table(path, frame, header=given.table.has_header)
        return
    with replacing(Path(path)) as scratch, scratch.open("wb") as file:
        np.save(file, values, allow_pickle=False)


def probability_columns(classes: Sequence[str], chances: np.ndarray) -> dict[str, np.ndarray]:
    """The likeliest class and each class's probability, as `read_outputs` expects them."""
    likeliest = np.array(classes, dtype=object)[chances.argmax(axis=1)]
    per_class = {PROBABILITY + name: chances[:, i] for i, name in enumerate(classes)}
    return {PREDICTION: likeliest, **per_class}


def _names_probability(column: str) -> bool:
    return column.lower().startswith(PROBABILITY)


def _refuse_second_header(table: Table, people: int, id_column: str | None) -> None:
    """A spare first row with no number or no id belongs to the header."""
    if not table.has_header or not 0 < len(table) - people <= 2:
        return
    first = {name: table.text(name)[0].as_py() for name in table.columns}
    lacks_id = id_column is not None and first[id_column] in ("", id_column)
    if lacks_id or not any(map(looks_numeric, first.values())):
        raise InputError(
            f"{table.where(0)} ({listed(first.values())}) looks like units or a second row of the "
            "header. Keep one row of column names, with the outputs right below it."
        )


def _id_column(table: Table, ids: Ids, chosen: list[str]) -> str | None:
    if not table.has_header:
        return None
    if named := table.find(ids.heading) or table.find("id"):
        return named
    # Ids under another name must not pass for outputs, nor be ignored for row order.
    for name in table.columns if len(table.columns) > 1 else ():
        if name in chosen or (name != table.columns[0] and parse_numbers(table, name).is_numeric):
            continue
        found = ids.find(table, name)
        counts_rows = table.text(name).combine_chunks() == Ids.row_numbers(len(table)).texts
        if is_unnamed(name) and counts_rows:
            continue
        if len(np.unique(found[found >= 0])) > max(0.9 * len(table), 2):
            # R numbers its rows from 1, which would nearly pass for our row numbers.
            if is_unnamed(name) and (found < 0).any():
                continue
            return name
    return None
