"""Pairs of people: edges, pairs to score, and judgements of similarity."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from redress_jax.errors import InputError
from redress_jax.tables.dates import read_times
from redress_jax.tables.ends import end_columns, refuse_misplaced_ends, two_kinds_warnings
from redress_jax.tables.ids import Ids, id_texts
from redress_jax.tables.numerals import read_numbers
from redress_jax.tables.pair_sources import read_pairs
from redress_jax.tables.reading import TableLike
from redress_jax.tables.table import (
    EmptyTableError,
    ReadOptions,
    Table,
    is_unnamed,
    listed,
    to_mask,
)

_SERIAL_DAYS = (32_874, 51_136)  # the years 1990 to 2039


@dataclass(frozen=True, eq=False)
class EdgeList:
    """`pairs` `[m, 2]` indexes `ids`, in file order, with repeats and self-loops kept."""

    pairs: np.ndarray
    ids: Ids
    weights: np.ndarray | None = None
    times: np.ndarray | None = None
    tick: float | None = None  # the seconds in one unit of `times`, if they count from 1970
    notices: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def read_edges(
    source: TableLike,
    ids: Ids | None,
    options: ReadOptions | None = None,
    *,
    weight: str | int | None = None,
    time: str | int | None = None,
    name: str = "the edge list",
    may_be_empty: bool = False,
) -> EdgeList:
    """Read a list of pairs, a graph or an adjacency matrix, from a file or from memory.

    `weight` and `time` are header names or positions from 1; a matrix's values are "weight".
    With `ids=None` the people are those in the source, in order of first appearance.
    """
    values = [str(column) for column in (weight, time) if column is not None]
    try:
        found = read_pairs(source, ids, options or ReadOptions(), name, values)
    except EmptyTableError:
        if ids is None or not may_be_empty:
            raise
        weights, times = (None if column is None else np.zeros(0) for column in (weight, time))
        return EdgeList(np.zeros((0, 2), np.int64), ids, weights, times)
    table = found.table
    weight_column = _value_column(table, weight, "`edge_weight`")
    time_column = _value_column(table, time, "`edge_time`")
    ends = end_columns(table, {weight_column, time_column})
    refuse_misplaced_ends(table, ends, {weight_column, time_column}, ids)
    if ids is None:
        ids = _ids_in_order_of_appearance(table, ends) if found.nodes is None else found.nodes
    pairs = found.locate(ids, ends)

    weights = times = tick = None
    if weight_column is not None:
        weights = read_numbers(table, weight_column)
        table.refuse(weight_column, weights < 0, "is negative, and a weight cannot be.")
    notices = list(table.notices)
    if time_column is not None:
        times, tick = read_times(table, time_column)
        if tick is None and _SERIAL_DAYS[0] <= times.min() and times.max() < _SERIAL_DAYS[1]:
            notices.append(
                f"{table.name}: the times may be a spreadsheet's serial days, but were read as "
                "plain numbers. To have dates, write them as 2024-01-31."
            )
    used = {*ends, weight_column, time_column, *found.implied}
    if unused := [name for name in table.columns if name not in used and not is_unnamed(name)]:
        notices.append(
            f"{table.name}: took {listed(ends)} as the two ends, and ignored the column(s) "
            f"{listed(unused)}."
        )
    warnings = two_kinds_warnings(table, ends, pairs, ids, found.is_bipartite)
    return EdgeList(pairs, ids, weights, times, tick, tuple(notices), tuple(warnings))


def read_judgements(
    source: TableLike, ids: Ids, options: ReadOptions | None = None
) -> tuple[scipy.sparse.csr_array, list[str]]:
    """(id, id, similarity) rows or a matrix, as a symmetric sparse matrix; and notices."""
    count = len(ids)
    found = read_pairs(source, ids, options or ReadOptions(), "the judgements", ["similarity"])
    table = found.table
    named = table.find("similarity")
    ends = end_columns(table, {named})
    others = [name for name in table.columns if name not in ends and not is_unnamed(name)]
    if not others:
        raise InputError(f"{table.name} needs three columns: id, id and similarity.")
    column = table.column(named or others[0])
    values = read_numbers(table, column)
    table.refuse(column, (values < 0) | (values > 1), "is not a similarity from 0 to 1.")

    low, high = np.sort(found.locate(ids, ends), axis=1).T
    _, first, pair = np.unique(low * count + high, return_index=True, return_inverse=True)
    conflicts = np.abs(values - values[first[pair]]) > 1e-6
    earlier = first[pair[conflicts.argmax()]]
    table.refuse(
        column,
        conflicts,
        f"contradicts the {values[earlier]:g} that {table.line_word} {table.lines[earlier]} "
        "gives the same pair. A pair counts both ways: keep one value.",
    )
    first = first[(low[first] != high[first]) & (values[first] > 0)]
    upper = scipy.sparse.csr_array((values[first], (low[first], high[first])), (count, count))
    notices = list(table.notices)
    if unused := [name for name in others if name != column]:
        notices.append(f"{table.name}: ignored the column(s) {listed(unused)}.")
    return (upper + upper.T).tocsr(), notices


def _value_column(table: Table, wanted: str | int | None, flag: str) -> str | None:
    if wanted is None:
        return None
    wanted = str(wanted)
    if not wanted.isdecimal():
        return table.column(wanted, flag)
    if not 1 <= int(wanted) <= len(table.columns):
        raise InputError(f"{flag} {wanted}: {table.name} has columns 1 to {len(table.columns)}.")
    return table.column(table.columns[int(wanted) - 1])


def _ids_in_order_of_appearance(table: Table, ends: tuple[str, str]) -> Ids:
    texts = [id_texts(table, end) for end in ends]
    for end, cells in zip(ends, texts, strict=True):
        table.refuse(end, to_mask(pc.equal(cells, "")), "is not an id.")
    both = pc.dictionary_encode(pa.concat_arrays([c for cells in texts for c in cells.chunks]))
    line_by_line = both.indices.to_numpy().reshape(2, -1).T.ravel()
    return Ids(both.dictionary.take(pc.unique(line_by_line)), "id", "the edge list")
