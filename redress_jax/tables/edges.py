"""Lists of pairs of people: edges, pairs to score, and judgements of similarity."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from redress_jax.errors import InputError
from redress_jax.tables.dates import read_times
from redress_jax.tables.ids import Ids, id_texts
from redress_jax.tables.layout import Row
from redress_jax.tables.numerals import looks_numeric, read_numbers
from redress_jax.tables.reading import TableLike, read_table
from redress_jax.tables.table import ReadOptions, Table, fold, is_unnamed, listed, to_mask

_END_NAMES = (
    ("source", "target"),
    ("src", "dst"),
    ("from", "to"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("u", "v"),
    *((f"{stem}1", f"{stem}2") for stem in ("id", "id_", "node", "node_", "v", "user", "person")),
)
_VALUE_NAMES = {"weight", "time", "timestamp", "date", "rating", "similarity"}


@dataclass(frozen=True, eq=False)
class EdgeList:
    """`pairs` `[m, 2]` indexes `ids`, in file order, with repeats and self-loops kept."""

    pairs: np.ndarray
    ids: Ids
    weights: np.ndarray | None = None
    times: np.ndarray | None = None
    tick: float | None = None  # the seconds in one unit of `times`, if they count from 1970
    notices: tuple[str, ...] = ()


def read_edges(
    source: TableLike,
    ids: Ids | None,
    options: ReadOptions | None = None,
    *,
    weight: str | int | None = None,
    time: str | int | None = None,
    name: str = "the edge list",
) -> EdgeList:
    """Read a file, a data frame, an `[m, 2+]` or `[2, m]` array, or a SciPy adjacency matrix.

    `weight` and `time` are header names or positions from 1; a matrix's values are "weight".
    With `ids=None` the people are those in the file, in order of first appearance.
    """
    if scipy.sparse.issparse(source):
        ids = Ids.row_numbers(source.shape[0]) if ids is None else ids
        table = _matrix_table(source, len(ids), "the adjacency matrix")
        edges = read_edges(table, Ids.row_numbers(len(ids)), weight=weight, time=time)
        all_ones = (table.cells["weight"].to_numpy() == 1).all()
        return replace(edges, ids=ids, notices=() if all_ones else edges.notices)
    if not hasattr(source, "columns") and getattr(source, "ndim", None) == 2:
        shape = source.shape
        # PyTorch Geometric's edge_index has one column per edge.
        is_edge_index = shape[0] == 2 and shape[1] > 2 and weight is None and time is None
        source = np.asarray(source).T if is_edge_index else source
    table = _read_pairs_table(source, ids, options, name, (weight, time))
    weight_column = _value_column(table, weight, "`edge_weight`")
    time_column = _value_column(table, time, "`edge_time`")
    ends = _end_columns(table, {weight_column, time_column})
    if ids is None:
        ids = _ids_in_order_of_appearance(table, ends)
    pairs = np.stack([ids.locate(table, end) for end in ends], axis=1)

    weights = times = tick = None
    if weight_column is not None:
        weights = read_numbers(table, weight_column)
        table.refuse(weight_column, weights < 0, "is negative, and a weight cannot be.")
    if time_column is not None:
        times, tick = read_times(table, time_column)
    notices = list(table.notices)
    used = {*ends, weight_column, time_column}
    if unused := [name for name in table.columns if name not in used and not is_unnamed(name)]:
        notices.append(
            f"{table.name}: took {listed(ends)} as the two ends, and ignored the column(s) "
            f"{listed(unused)}."
        )
    return EdgeList(pairs, ids, weights, times, tick, tuple(notices))


def read_judgements(
    source: TableLike, ids: Ids, options: ReadOptions | None = None
) -> tuple[scipy.sparse.csr_array, list[str]]:
    """(id, id, similarity) rows as a symmetric sparse `[n, n]` matrix, and notices.

    A SciPy matrix, or an array of the shape `[n, n]` for n above 3, is read entry by entry.
    """
    count = len(ids)
    is_square = isinstance(source, np.ndarray) and source.shape == (count, count) and count > 3
    if scipy.sparse.issparse(source) or is_square:
        source, ids = _matrix_table(source, count, "the similarity matrix"), Ids.row_numbers(count)
    table = _read_pairs_table(source, ids, options, "the judgements")
    named = table.find("similarity")
    ends = _end_columns(table, {named})
    others = [name for name in table.columns if name not in ends and not is_unnamed(name)]
    if not others:
        raise InputError(f"{table.name} needs three columns: id, id and similarity.")
    column = named or others[0]
    values = read_numbers(table, column)
    table.refuse(column, (values < 0) | (values > 1), "is not a similarity from 0 to 1.")

    low, high = np.sort([ids.locate(table, end) for end in ends], axis=0)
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


def _matrix_table(matrix: TableLike, count: int, name: str) -> Table:
    if matrix.shape != (count, count):
        raise InputError(f"{name} has the shape {matrix.shape}, but there are {count:,} people.")
    entries = scipy.sparse.coo_array(matrix, dtype=float, copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    if not entries.nnz:
        raise InputError(f"{name} holds only zeros.")
    parts = {"source": entries.row, "target": entries.col, "weight": entries.data}
    cells = {title: pa.chunked_array([part]) for title, part in parts.items()}
    return Table(name, cells, entries.row, "row")


def _read_pairs_table(
    source: TableLike,
    ids: Ids | None,
    options: ReadOptions | None,
    name: str,
    expected: tuple[str | int | None, ...] = (),
) -> Table:
    """A line that has one of the `expected` names is a header."""
    comments: tuple[str, ...] = ("#", "%")
    if ids is not None and pc.any(pc.match_substring_regex(ids.texts, "^[#%]")).as_py():
        comments = ("# ", "% ")  # Hashtags are people here.
    doubts: list[str] = []
    is_header = partial(
        _is_header, ids=ids, expected={fold(str(n)) for n in expected if n}, doubts=doubts
    )
    table = read_table(source, options, name=name, is_header=is_header, comments=comments)
    return replace(table, notices=(*table.notices, *(f"{table.name}: {d}" for d in doubts)))


def _is_header(
    row: Row, below: list[Row], *, ids: Ids | None, expected: set[str], doubts: list[str]
) -> bool:
    if row[:3] == ["", "0", "1"]:  # pandas's index, then its names for an array's columns.
        return True
    if any(map(looks_numeric, row)):
        return False
    names = {fold(cell) for cell in row}
    if names & expected or any(names.issuperset(ends) for ends in _END_NAMES):
        return True
    if ids is not None and pc.any(pc.is_in(pa.array(row[:2]), value_set=ids.texts)).as_py():
        return False
    if not below or any(map(looks_numeric, below[0])):
        return True
    # Words above words: a header's names are nobody's id.
    # Without a list of ids, names that lack the digits of everything below give it away.
    has_digits = [any(map(str.isdigit, "".join(line[:2]))) for line in (row, *below)]
    is_header = ids is not None or (all(has_digits[1:]) and not has_digits[0])
    doubts.append(
        f"took the first line, {listed(row)}, for {'a header' if is_header else 'a pair'}. "
        "The header 'source,target' leaves no doubt."
    )
    return is_header


def _value_column(table: Table, wanted: str | int | None, flag: str) -> str | None:
    if wanted is None:
        return None
    wanted = str(wanted)
    if not wanted.isdecimal():
        return table.column(wanted, flag)
    if not 1 <= int(wanted) <= len(table.columns):
        raise InputError(f"{flag} {wanted}: {table.name} has columns 1 to {len(table.columns)}.")
    return table.columns[int(wanted) - 1]


def _end_columns(table: Table, taken: set[str | None]) -> tuple[str, str]:
    free = [name for name in table.columns if name not in taken and not is_unnamed(name)]
    folded = {fold(name): name for name in free}
    for first, second in _END_NAMES:
        if first in folded and second in folded:
            return folded[first], folded[second]
    free = [name for name in free if fold(name) not in _VALUE_NAMES]
    if len(free) < 2:
        raise InputError(
            f"{table.name} needs two columns of ids besides any weight or time, "
            f"but has the column(s) {listed(table.columns)}."
        )
    return free[0], free[1]


def _ids_in_order_of_appearance(table: Table, ends: tuple[str, str]) -> Ids:
    texts = [id_texts(table, end) for end in ends]
    for end, cells in zip(ends, texts, strict=True):
        table.refuse(end, to_mask(pc.equal(cells, "")), "is not an id.")
    both = pc.dictionary_encode(pa.concat_arrays([c for cells in texts for c in cells.chunks]))
    line_by_line = both.indices.to_numpy().reshape(2, -1).T.ravel()
    return Ids(both.dictionary.take(pc.unique(line_by_line)), "id", "the edge list")
