"""Pairs of people: edges with their weights and times, and judgements of similarity.

`edge_sources` turns any source into a table. This module finds the two ends among its columns,
looks the people up, and reads the columns of values.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from redress_jax.common import notices
from redress_jax.common.words import fold, listed
from redress_jax.errors import InputError
from redress_jax.files.edges.edge_sources import ENDPOINT_NAMES, read_edge_table, split_ends
from redress_jax.files.edges.edge_table import EdgeTable
from redress_jax.files.edges.sides import is_two_sided
from redress_jax.files.people.ids import Ids, id_texts
from redress_jax.files.tables.dates import holds_dates, read_times
from redress_jax.files.tables.parsing import parse_numbers, read_numbers
from redress_jax.files.tables.reading import TableLike
from redress_jax.files.tables.table import (
    EmptyTableError,
    ReadOptions,
    Table,
    factorize,
    is_unnamed,
    to_mask,
)

_SERIAL_DAYS = (32_874, 51_136)  # the years 1990 to 2039, as a spreadsheet counts their days
_VALUE_NAMES = {"weight", "time", "timestamp", "date", "rating", "similarity"}
_FLOAT32_ROUNDING = 1e-6  # Two judgements of a pair that differ by less are the same.


@dataclass(frozen=True, eq=False)
class EdgeList:
    """`pairs` `[m, 2]` indexes `ids` and `targets`, in file order, with repeats and self-loops."""

    pairs: np.ndarray
    ids: Ids
    weights: np.ndarray | None = None
    times: np.ndarray | None = None
    tick: float | None = None  # the seconds in one unit of `times`, if they count from 1970
    notes: tuple[str, ...] = ()  # on how they were read, for a later error to repeat
    written: dict[str, Any] = field(default_factory=dict)  # the `ReadOptions` for more such files
    items: Ids | None = None  # if the targets are no people, and have ids of their own

    @property
    def is_two_sided(self) -> bool:
        return self.items is not None

    @property
    def targets(self) -> Ids:
        return self.ids if self.items is None else self.items

    def take(self, rows: np.ndarray | slice) -> "EdgeList":
        """Only these edges, among the same people."""
        weights = None if self.weights is None else self.weights[rows]
        times = None if self.times is None else self.times[rows]
        return replace(self, pairs=self.pairs[rows], weights=weights, times=times)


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
    With `ids=None` the people are those in the source, in order of first appearance. So are items.
    """
    wanted = [str(column) for column in (weight, time) if column is not None]
    options = options or ReadOptions()
    try:
        with notices.collecting() as told:
            found = read_edge_table(source, ids, options, name, wanted)
            edges = _edges_in(found, ids, options, weight, time)
    except EmptyTableError:
        if ids is None or not may_be_empty or options.bipartite:
            raise
        notices.warn("There are no edges, so everybody counts as having no neighbour.")
        return EdgeList(
            pairs=np.zeros((0, 2), np.int64),
            ids=ids,
            weights=None if weight is None else np.zeros(0),
            times=None if time is None else np.zeros(0),
        )
    notices.note(*told.notes)
    notices.warn(*told.warnings)
    return replace(edges, notes=tuple(told.notes))


def _edges_in(
    found: EdgeTable,
    ids: Ids | None,
    options: ReadOptions,
    weight: str | int | None,
    time: str | int | None,
) -> EdgeList:
    table = found.table
    weight_column = _value_column(table, weight, "`edge_weight`")
    time_column = _value_column(table, time, "`edge_time`")
    if options.bipartite and options.known and all(map(table.find, options.known)):
        # A model's people and items go by the names that they had in training.
        options = replace(options, edge_ends=list(options.known))
    at_both_ends = None if options.bipartite else ids
    taken = {weight_column, time_column}
    ends, unused = _find_ends(table, taken, at_both_ends, options.edge_ends)
    edges = _located(found, ends, ids, options)

    if weight_column is not None:
        edges = replace(edges, weights=_read_weights(table, weight_column))
    date_order = None
    if time_column is not None:
        times, tick, date_order = read_times(table, time_column)
        edges = replace(edges, times=times, tick=tick)
        if tick is None:
            _note_serial_days(table, times)
    if unused and not found.is_binary_matrix:
        notices.note(
            f"{table.name}: took {listed(ends)} as the two ends, and ignored the column(s) "
            f"{listed(unused)}."
        )

    headings = ends if table.has_header else []
    written: dict[str, Any] = {
        "decimal": table.decimal,
        "dates": date_order,
        "known": dict.fromkeys(headings, ()),
    }
    if options.edge_ends is not None:
        written["edge_ends"] = split_ends(options.edge_ends)
    if edges.is_two_sided:
        written["bipartite"] = True
    return replace(edges, written=written)


def _located(found: EdgeTable, ends: list[str], ids: Ids | None, options: ReadOptions) -> EdgeList:
    """The pairs alone, with the people and any items that they number."""
    table = found.table
    if not is_two_sided(found, ends, ids, options):
        ids = ids or found.nodes or _ids_in_order_of_appearance(table, ends)
        return EdgeList(found.locate(ids, ends), ids)

    person_end, item_end = ends
    ids = ids or found.people or _ids_in_order_of_appearance(table, [person_end])
    items = _ids_in_order_of_appearance(table, [item_end])
    sources = found.locate(ids, [person_end])
    targets = items.locate(table, item_end)
    if options.bipartite is None:
        notices.note(
            f"{table.name}: no id stands at both ends, so {person_end!r} holds people and "
            f"{item_end!r} items. If both hold people, pass `bipartite=False`."
        )
    return EdgeList(np.column_stack([sources, targets]), ids, items=items)


def _read_weights(table: Table, column: str) -> np.ndarray:
    weights = read_numbers(table, column)
    table.refuse(column, weights < 0, "is negative, and a weight cannot be.")
    zeros = np.count_nonzero(weights == 0)
    if zeros:
        notices.note(
            f"{table.name}: {zeros:,} rows have a weight of 0, and "
            "count as no edge. Such pairs may be recommended."
        )
    return weights


def _note_serial_days(table: Table, times: np.ndarray) -> None:
    first_day, last_day = _SERIAL_DAYS
    if first_day <= times.min() and times.max() < last_day:
        notices.note(
            f"{table.name}: the times may be a spreadsheet's serial days, but were read as "
            "plain numbers. To have dates, write them as 2024-01-31."
        )


def read_judgements(
    source: TableLike, ids: Ids, options: ReadOptions | None = None
) -> scipy.sparse.csr_array:
    """(id, id, similarity) rows or a matrix, as a symmetric sparse matrix."""
    pairs, values = read_judged_pairs(source, ids, options)
    is_similar = values > 0
    shape = (len(ids), len(ids))
    upper = scipy.sparse.csr_array((values[is_similar], pairs[is_similar].T), shape)
    return (upper + upper.T).tocsr()


def read_judged_pairs(
    source: TableLike, ids: Ids, options: ReadOptions | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each judged pair once, with its similarity, which may be 0."""
    options = options or ReadOptions()
    found = read_edge_table(source, ids, options, "the judgements", ["similarity"])
    table = found.table
    column = _similarity_column(table)
    ends, unused = _find_ends(table, {column}, ids, None)
    values = read_numbers(table, column)
    is_outside = (values < 0) | (values > 1)
    table.refuse(column, is_outside, "is not a similarity from 0 to 1.")

    pairs = np.sort(found.locate(ids, ends), axis=1)
    low, high = pairs.T
    keys = low * len(ids) + high
    _, first_rows, pair_of_row = np.unique(keys, return_index=True, return_inverse=True)
    _refuse_conflicts(table, column, values, first_rows[pair_of_row])
    if unused:
        notices.note(f"{table.name}: ignored the column(s) {listed(unused)}.")
    is_two_people = low != high
    rows = first_rows[is_two_people[first_rows]]
    return pairs[rows], values[rows]


def _similarity_column(table: Table) -> str:
    named = [name for name in table.columns if not is_unnamed(name)]
    if len(named) < 3:
        raise InputError(f"{table.name} needs three columns: id, id and similarity.")
    return table.column(table.find("similarity") or table.find("weight") or named[2])


def _refuse_conflicts(table: Table, column: str, values: np.ndarray, firsts: np.ndarray) -> None:
    """`firsts` has, for each row, the first row that judges the same pair."""
    conflicts = np.abs(values - values[firsts]) > _FLOAT32_ROUNDING
    earlier = firsts[conflicts.argmax()]
    table.refuse(
        column,
        conflicts,
        f"contradicts the {values[earlier]:g} that {table.line_word} {table.lines[earlier]} "
        "gives the same pair. A pair counts both ways: keep one value.",
    )


def _value_column(table: Table, wanted: str | int | None, flag: str) -> str | None:
    return None if wanted is None else table.column_at(wanted, flag)


def _find_ends(
    table: Table, taken: Collection[str | None], ids: Ids | None, stated: Any
) -> tuple[list[str], list[str]]:
    """The two columns of people, and the columns that are left unused."""
    free = [name for name in table.columns if name not in taken and not is_unnamed(name)]
    folded = {fold(name): name for name in free}
    named = [names for names in ENDPOINT_NAMES if set(names) <= set(folded)]
    wanted = split_ends(stated)
    # The option serves all files of a call, so another file may go by its own header.
    if wanted and (not named or all(map(table.find, wanted))):
        ends = [table.column_at(name, "`edge_ends`") for name in wanted]
    elif named:
        ends = [folded[name] for name in named[0]]
    else:
        ends = _only_ends(table, free, ids)
    ends = [table.column(name) for name in ends]
    return ends, [name for name in free if name not in ends]


def _only_ends(table: Table, free: list[str], ids: Ids | None) -> list[str]:
    """The two columns that could hold people, if no third could."""
    candidates = [name for name in free if fold(name) not in _VALUE_NAMES]
    if len(candidates) < 2:
        raise InputError(
            f"{table.name} needs two columns of ids besides any weight or time, "
            f"but has the column(s) {listed(table.columns)}."
        )
    if len(candidates) == 2:
        return candidates
    possible = [name for name in candidates if _could_hold_people(table, name, ids)]
    if len(possible) > 2:
        raise InputError(
            f"Which two of the columns {listed(possible)} of {table.name} are the ends? Name "
            "both in `edge_ends`, with a comma between them, or head them 'source' and 'target'."
        )
    # With fewer than two, looking up the first columns will say what is wrong with them.
    return possible if len(possible) == 2 else candidates[:2]


def _could_hold_people(table: Table, column: str, ids: Ids | None) -> bool:
    if table.about(column).is_index:
        return False
    if ids is not None:
        return bool((ids.find(table, column) >= 0).mean() > 0.5)
    return not (parse_numbers(table, column).has_fractions or holds_dates(table, column))


def _ids_in_order_of_appearance(table: Table, ends: list[str]) -> Ids:
    columns = [id_texts(table, end) for end in ends]
    chunks = []
    for end, texts in zip(ends, columns, strict=True):
        is_empty = to_mask(pc.equal(texts, ""))
        table.refuse(end, is_empty, "is not an id.")
        chunks += texts.chunks
    people, names = factorize(pa.chunked_array(chunks))
    line_by_line = people.reshape(len(ends), -1).T.ravel()
    in_order = names.take(pc.unique(line_by_line))
    return Ids(in_order, column="id", origin="the edge list")
