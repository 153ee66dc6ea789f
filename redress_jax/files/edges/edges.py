"""Pairs of people: edges with their weights and times, and judgements of similarity."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from redress_jax.errors import InputError
from redress_jax.files.edges.edge_sources import ENDPOINT_NAMES, read_edge_table, split_ends
from redress_jax.files.people.ids import Ids, id_texts
from redress_jax.files.tables.parsing import holds_dates, parse_numbers, read_numbers, read_times
from redress_jax.files.tables.reading import TableLike
from redress_jax.files.tables.table import (
    EmptyTableError,
    ReadOptions,
    Table,
    factorize,
    is_unnamed,
    to_mask,
)
from redress_jax.words import fold, listed

_SERIAL_DAYS = (32_874, 51_136)  # the years 1990 to 2039, as a spreadsheet counts their days
_VALUE_NAMES = {"weight", "time", "timestamp", "date", "rating", "similarity"}
_ITEM_NAMES = re.compile(
    "item|product|movie|film|book|song|track|artist|album|video|game|article|paper|page|post(?!er)"
    "|course|job|business|venue|event|group|project|recipe|isbn|asin|sku"
)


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
    written: dict[str, Any] = field(default_factory=dict)  # the `ReadOptions` for more such files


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
    wanted = [str(column) for column in (weight, time) if column is not None]
    options = options or ReadOptions()
    try:
        found = read_edge_table(source, ids, options, name, wanted)
    except EmptyTableError:
        if ids is None or not may_be_empty:
            raise
        weights, times = (None if column is None else np.zeros(0) for column in (weight, time))
        alone = ("There are no edges, so everybody counts as having no neighbour.",)
        return EdgeList(np.zeros((0, 2), np.int64), ids, weights, times, warnings=alone)
    table = found.table
    weight_column = _value_column(table, weight, "`edge_weight`")
    time_column = _value_column(table, time, "`edge_time`")
    ends, unused = _find_ends(table, {weight_column, time_column}, ids, options.edge_ends)
    if ids is None:
        ids = _ids_in_order_of_appearance(table, ends) if found.nodes is None else found.nodes
    pairs = found.locate(ids, ends)

    weights = times = tick = order = None
    notices = list(table.notices)
    if weight_column is not None:
        weights = read_numbers(table, weight_column)
        table.refuse(weight_column, weights < 0, "is negative, and a weight cannot be.")
    if time_column is not None:
        times, tick, order = read_times(table, time_column)
        if tick is None and _SERIAL_DAYS[0] <= times.min() and times.max() < _SERIAL_DAYS[1]:
            notices.append(
                f"{table.name}: the times may be a spreadsheet's serial days, but were read as "
                "plain numbers. To have dates, write them as 2024-01-31."
            )
    if unused and not found.is_binary_matrix:
        notices.append(
            f"{table.name}: took {listed(ends)} as the two ends, and ignored the column(s) "
            f"{listed(unused)}."
        )
    warnings = _bipartite_warnings(table, ends, pairs, ids, found.says_bipartite)
    known = dict.fromkeys(ends if table.has_header else (), ())
    written: dict[str, Any] = {"decimal": table.decimal, "dates": order, "known": known}
    if options.edge_ends is not None:
        written["edge_ends"] = split_ends(options.edge_ends)
    return EdgeList(pairs, ids, weights, times, tick, tuple(notices), warnings, written)


def read_judgements(
    source: TableLike, ids: Ids, options: ReadOptions | None = None
) -> tuple[scipy.sparse.csr_array, list[str]]:
    """(id, id, similarity) rows or a matrix, as a symmetric sparse matrix; and notices."""
    pairs, values, notices = read_judged_pairs(source, ids, options)
    upper = scipy.sparse.csr_array((values[values > 0], pairs[values > 0].T), (len(ids),) * 2)
    return (upper + upper.T).tocsr(), notices


def read_judged_pairs(
    source: TableLike, ids: Ids, options: ReadOptions | None = None
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Each judged pair once, with its similarity, which may be 0; and notices."""
    found = read_edge_table(source, ids, options or ReadOptions(), "the judgements", ["similarity"])
    table, count = found.table, len(ids)
    listed_columns = [name for name in table.columns if not is_unnamed(name)]
    if len(listed_columns) < 3:
        raise InputError(f"{table.name} needs three columns: id, id and similarity.")
    column = table.column(table.find("similarity") or table.find("weight") or listed_columns[2])
    ends, unused = _find_ends(table, {column}, ids, None)
    values = read_numbers(table, column)
    table.refuse(column, (values < 0) | (values > 1), "is not a similarity from 0 to 1.")

    low, high = np.sort(found.locate(ids, ends), axis=1).T
    _, first_rows, pair = np.unique(low * count + high, return_index=True, return_inverse=True)
    conflicts = np.abs(values - values[first_rows[pair]]) > 1e-6  # more than float32's rounding
    earlier = first_rows[pair[conflicts.argmax()]]
    table.refuse(
        column,
        conflicts,
        f"contradicts the {values[earlier]:g} that {table.line_word} {table.lines[earlier]} "
        "gives the same pair. A pair counts both ways: keep one value.",
    )
    rows = first_rows[(low != high)[first_rows]]
    notices = list(table.notices)
    if unused:
        notices.append(f"{table.name}: ignored the column(s) {listed(unused)}.")
    return np.column_stack([low, high])[rows], values[rows], notices


def _value_column(table: Table, wanted: str | int | None, flag: str) -> str | None:
    return None if wanted is None else table.column_at(wanted, flag)


def _find_ends(
    table: Table, taken: Collection[str | None], ids: Ids | None, stated: Any
) -> tuple[list[str], list[str]]:
    """The two columns of people, and the columns that are left unused."""
    free = [name for name in table.columns if name not in taken and not is_unnamed(name)]
    folded = {fold(name): name for name in free}
    named = [names for names in ENDPOINT_NAMES if set(names) <= set(folded)]
    if named:
        ends = [folded[name] for name in named[0]]
    elif stated is not None:
        ends = [table.column_at(name, "`edge_ends`") for name in split_ends(stated)]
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
            f"Which two of the columns {listed(possible)} of {table.name} are the people? Name "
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


def _are_named(ends: list[str]) -> bool:
    return tuple(map(fold, ends)) in ENDPOINT_NAMES


def _ids_in_order_of_appearance(table: Table, ends: list[str]) -> Ids:
    sources, targets = (id_texts(table, end) for end in ends)
    for end, texts in zip(ends, (sources, targets), strict=True):
        table.refuse(end, to_mask(pc.equal(texts, "")), "is not an id.")
    people, names = factorize(pa.chunked_array([*sources.chunks, *targets.chunks]))
    line_by_line = people.reshape(2, -1).T.ravel()
    return Ids(names.take(pc.unique(line_by_line)), "id", "the edge list")


def _bipartite_warnings(
    table: Table, ends: list[str], pairs: np.ndarray, ids: Ids, says_bipartite: bool
) -> tuple[str, ...]:
    """Users and items are often numbered apart. User 1 and item 1 would then become one node."""
    names_items = [_ITEM_NAMES.search(fold(end)) is not None for end in ends]
    is_stated = says_bipartite or names_items[0] != names_items[1]
    self_loops = np.count_nonzero(pairs[:, 0] == pairs[:, 1])
    if not is_stated and (not self_loops or _are_named(ends)):
        return ()
    is_source, is_target = (np.bincount(end, minlength=len(ids)) > 0 for end in pairs.T)
    shared = np.flatnonzero(is_source & is_target)
    fewer, more = sorted((is_source.sum(), is_target.sum()))
    # With two numberings, the clearly shorter one lies wholly within the longer, and there are
    # about as many self-loops as chance gives.
    is_evident = len(shared) == fewer < 0.8 * more and self_loops <= 3 * (1 + len(pairs) / more)
    if not len(shared) or not (is_stated or is_evident):
        return ()
    return (
        f"{table.name} seems bipartite: its columns {ends[0]!r} and {ends[1]!r} hold two kinds of "
        f"node, but {len(shared):,} ids, such as {ids.texts[int(shared[0])].as_py()!r}, stand in "
        "both and were each read as one node. If they are not the same, give one column's ids a "
        "prefix, as in item-1.",
    )
