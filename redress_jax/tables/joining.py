"""Finding the person in each row of a table of outputs: by id, by index, or else by order."""

from typing import NamedTuple

import numpy as np

from redress_jax.errors import InputError
from redress_jax.tables.alignment import people_by_index
from redress_jax.tables.frames import is_plain_numbering
from redress_jax.tables.ids import Ids, refuse_repeats, row_labels
from redress_jax.tables.numerals import looks_numeric, parse_numbers
from redress_jax.tables.table import Table, is_text, is_unnamed, listed


class Joined(NamedTuple):
    people: np.ndarray  # the person in each row
    id_column: str | None = None
    notices: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def join_rows(table: Table, ids: Ids, chosen: list[str]) -> Joined:
    """The `chosen` columns are outputs, and so hold no ids."""
    # Where the node table has an index of its own, that of the outputs is no row number.
    has_labels = ids.index is not None and not is_plain_numbering(ids.index)
    id_column = _id_column(table, ids, chosen, skip_index=has_labels and ids.column is None)
    _refuse_second_header(table, len(ids), id_column)
    if id_column is not None:
        people = ids.locate(table, table.column(id_column))
        refuse_repeats(table, id_column, people)
        if len(people) < len(ids):
            absent = listed(np.delete(ids.values, people))
            raise InputError(f"{table.name} has no row for the id(s) {absent} of the node table.")
        notice = f"{table.name}: took the first column for the ids."
        is_evident = table.has_header and not is_unnamed(id_column)
        return Joined(people, id_column, () if is_evident else (notice,))
    if len(table) != len(ids):
        raise InputError(
            f"{table.name} has {len(table):,} rows for {len(ids):,} people. Without a column "
            f"{ids.heading!r}, it needs one row per person, in the node table's order."
        )
    by_index = people_by_index(row_labels(table) if has_labels else table.index, ids, table.name)
    if by_index is not None:
        return Joined(by_index)
    if ids.column is None:
        return Joined(np.arange(len(ids)))
    # Bare numbers can only go by order, but a table may have had ids under another name.
    remark = (f"There is no column {ids.column!r} in {table.name}: rows went by order.",)
    if table.has_header:
        return Joined(np.arange(len(ids)), warnings=remark)
    return Joined(np.arange(len(ids)), notices=remark)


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


def _id_column(table: Table, ids: Ids, chosen: list[str], *, skip_index: bool) -> str | None:
    if table.has_header and (named := table.find(ids.heading) or table.find("id")):
        return named
    # Ids under another name must not pass for outputs, nor be ignored for row order.
    for name in table.columns if len(table.columns) > 1 else ():
        is_index = is_unnamed(name) or table.about(name).is_index
        if name in chosen or (is_index and skip_index):
            continue
        is_numeric = parse_numbers(table, name).is_numeric
        if is_numeric and not is_index and name != table.columns[0]:
            continue
        if is_numeric and not table.has_header and not is_text(table.cells[name]):
            continue  # An array of numbers is all outputs.
        counts_rows = table.text(name).combine_chunks() == Ids.row_numbers(len(table)).texts
        if is_unnamed(name) and counts_rows:
            continue
        found = ids.find(table, name)
        if len(np.unique(found[found >= 0])) > max(0.9 * len(table), 2):
            # R numbers its rows from 1, which would nearly pass for our row numbers.
            if is_unnamed(name) and (found < 0).any():
                continue
            return name
    return None
