"""Edge lists, NetworkX graphs and adjacency matrices, each as a table with a row for each edge.

Throughout, `ids` are the people if a node table has named them, and `wanted` are the names or
positions of the columns that the user asked for besides the two ends, such as a weight.
"""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from redress_jax.errors import InputError
from redress_jax.files.people.ids import Ids
from redress_jax.files.tables import arrays, frames, limits, reading
from redress_jax.files.tables.delimited import read_delimited
from redress_jax.files.tables.header import Expected
from redress_jax.files.tables.layout import tidy
from redress_jax.files.tables.parsing import parse_numbers
from redress_jax.files.tables.reading import OpenFile, TableLike, read_table
from redress_jax.files.tables.table import EmptyTableError, ReadOptions, Table, matching
from redress_jax.words import counted

ENDPOINT_NAMES = (
    ("source", "target"),
    ("src", "dst"),
    ("from", "to"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("u", "v"),
    *((f"{stem}1", f"{stem}2") for stem in ("id", "id_", "node", "node_", "v", "user", "person")),
)
_COLUMNS = ("source", "target", "weight")  # of the tables that are made here
# Two ends and a few attributes. A wider array without a header is a matrix or an edge index.
_MAX_EDGE_COLUMNS = 8
_NETWORKX_LINE = re.compile(rb"\s*+[^\n{]+([ \t,;|])\{(?:'.*)?\}[ \t]*(?:\n|$)")  # a b {'w': 2}
_AS_EDGE_LIST = "Save the graph as a plain edge list."
_TAG = re.compile(rb"[#%][^\s#%]")  # an id such as #jazz, or a comment with no space after its mark


@dataclass(frozen=True, eq=False)
class EdgeTable:
    table: Table
    nodes: Ids | None = None  # A graph or a matrix also knows the people who have no edge.
    by_position: bool = False  # The ends are rows of the node table, whatever its ids.
    is_binary_matrix: bool = False  # Its column of weights holds only ones.
    says_bipartite: bool = False

    @property
    def people(self) -> Ids | None:
        """Of people and items: a matrix has a row for each person, and a graph mixes both."""
        return self.nodes if self.by_position else None

    def locate(self, ids: Ids, ends: Sequence[str]) -> np.ndarray:
        """The two people of each row."""
        if self.by_position:
            return np.column_stack([self.table.cells[end].to_numpy() for end in ends]).astype(int)
        return np.column_stack([ids.locate(self.table, end) for end in ends])

    def with_notices(self, notices: Sequence[str]) -> "EdgeTable":
        return replace(self, table=replace(self.table, notices=(*notices, *self.table.notices)))


def split_ends(edge_ends: Any) -> list[str]:
    """The two columns that `edge_ends` names, by name or by position from 1; none if it is None."""
    if edge_ends is None:
        return []
    parts = edge_ends if isinstance(edge_ends, list | tuple) else str(edge_ends).split(",")
    ends = [str(part).strip() for part in parts]
    if len(set(ends)) != 2 or len(ends) != 2:
        raise InputError(f"`edge_ends` takes two columns, as in 1,2, not {edge_ends!r}.")
    return ends


def read_edge_table(
    source: TableLike, ids: Ids | None, options: ReadOptions, name: str, wanted: list[str]
) -> EdgeTable:
    source = arrays.from_tensor(source)
    if ids is not None:
        options = replace(options, no_header=False)  # That option is about the node table.
    is_path = isinstance(source, str | os.PathLike)
    if is_path and not Path(source).is_dir():
        with reading.open_file(source) as file:
            return _from_file(file, ids, options, wanted).with_notices(file.notices)
    # NetworkX is slow to import, and whoever has one of its graphs has imported it.
    if "networkx" in sys.modules and isinstance(source, sys.modules["networkx"].Graph):
        return _from_graph("the graph", source, list(source), options)
    if scipy.sparse.issparse(source):
        return _from_matrix("the matrix", source, ids, has_items=bool(options.bipartite))
    if type(source).__module__.startswith("networkx"):  # such as graph.edges
        source = list(source)
    if _holds_columns(source):
        source = _side_by_side(name, source)
    if is_path or isinstance(source, Table) or frames.is_frame(source):
        return _from_table(read_table(source, options, name=name), ids, wanted)
    return _from_array(name, source, ids, options, wanted)


def _from_file(
    file: OpenFile, ids: Ids | None, options: ReadOptions, wanted: list[str]
) -> EdgeTable:
    name = file.name
    if file.format in ("GraphML", "GML"):
        return _from_graph_file(file, ids, options)
    if file.format == "Matrix Market":
        return _from_matrix_market(file, ids)
    if file.format == "npy":
        return _from_array(name, reading.read_npy(file), ids, options, wanted)
    names = [*chain.from_iterable(ENDPOINT_NAMES), *wanted, *split_ends(options.edge_ends)]
    expected = Expected(names, None if ids is None else ids.texts, has_pairs=True)
    comments: list[bytes] = []
    if file.format == "text":
        content, comments = _split_comments(name, file.utf8(options.encoding), ids)
        if comments:
            file.notices.append(f"{name}: skipped {counted(len(comments), 'comment')}.")
        line = _NETWORKX_LINE.match(content)
        if line:
            return _from_networkx_list(name, content, line[1].decode(), options)
        raw = read_delimited(name, content, expected, options)
        del content  # It may take gigabytes.
    else:
        raw = reading.read_cells(file, options, expected)
    # The files of the KONECT collection state the kind of graph in their first line.
    says_bipartite = bool(comments and re.search(rb"(?i)\bbip(artite)?\b", comments[0]))
    found = _from_table(tidy(name, raw, options), ids, wanted)
    return replace(found, says_bipartite=says_bipartite)


def _split_comments(name: str, content: bytes, ids: Ids | None) -> tuple[bytes, list[bytes]]:
    """`content` with its comment lines left blank, and those comments.

    Comments start with # or %. Where ids do so too, a comment needs a space after its mark.
    """
    if b"#" not in content and b"%" not in content:
        return content, []
    content = b"\n" + content
    comments = list(_marked_lines(content))
    tagged = [line for line in comments if _TAG.match(line[1])]
    if tagged and ids is None:
        _refuse_tags_among_words(name, tagged[0][1], content)
    elif tagged and ids is not None and matching(ids.texts, "^[#%]").any():
        comments = [line for line in comments if not _TAG.match(line[1])]
    starts = [1, *(line.end() for line in comments)]
    stops = [*(line.start(1) for line in comments), len(content)]
    view = memoryview(content)
    kept = b"".join(view[start:stop] for start, stop in zip(starts, stops, strict=True))
    return kept, [line[1] for line in comments]


def _marked_lines(content: bytes) -> Iterator[re.Match[bytes]]:
    """The lines that start with # or %, unless they continue a quoted cell."""
    quotes = 0
    position = 0
    for line in re.finditer(rb"\n[ \t]*([#%].*)", content):
        quotes += content.count(b'"', position, line.start())
        position = line.start() if quotes % 2 else line.end()
        if quotes % 2 == 0:
            yield line


def _refuse_tags_among_words(name: str, tagged: bytes, content: bytes) -> None:
    """Among ids that are numbers, a line such as "#jazz 7" is a comment. Otherwise it is open."""
    is_numbered = re.search(rb"\n[ \t]*\d+[ \t,;|]", content) is not None
    if not is_numbered:
        raise InputError(
            f"{name}: is the line {tagged.decode()[:60]!r} a comment, or an edge? Put a space "
            "after the mark of a comment. For ids that start with # or %, put them in quotes, or "
            "pass the people as `nodes`."
        )


def _from_graph(name: str, graph: Any, node_names: list[Any], options: ReadOptions) -> EdgeTable:
    """A NetworkX graph. The attributes of its edges become columns."""
    texts = pc.utf8_trim_whitespace(frames.as_texts(node_names).combine_chunks())
    if len(texts.unique()) < len(texts):
        raise InputError(f"{name} has nodes that are spelled alike, such as 1 and '1'. Rename one.")
    edges = list(graph.edges(data=True))
    place = {node: row for row, node in enumerate(graph)}
    if not edges:
        raise EmptyTableError(f"{name} has no edges.")
    frame = pd.DataFrame([attributes for _, _, attributes in edges], index=range(len(edges)))
    for side, end in enumerate(_COLUMNS[:2]):
        frame = frame.rename(columns={end: f"edge {end}"})
        frame.insert(side, end, texts.take([place[edge[side]] for edge in edges]).to_pandas())
    raw = frames.read_frame(name, frame)
    raw.lines = raw.lines + 1
    raw.line_word = "edge"
    return EdgeTable(tidy(name, raw, options), Ids(texts, "id", name))


def _from_graph_file(file: OpenFile, ids: Ids | None, options: ReadOptions) -> EdgeTable:
    import networkx as nx

    limits.check_bytes(file.name, file.size, limits.MAX_PYTHON_BYTES, _AS_EDGE_LIST)
    # A node's name may be its key (None here) or an attribute. GML's keys are mostly just numbers.
    if file.format == "GraphML":
        graph = nx.read_graphml(file.stream)
        keys = [None, "name", "label"]
    else:
        text = file.utf8(options.encoding).decode()
        graph = nx.parse_gml(text, label=None)
        keys = ["label", "name", None]
    namings = [list(dict(graph.nodes(data=key)).values() if key else graph) for key in keys]
    namings = [one for one in namings if None not in one and len(set(map(str, one))) == len(one)]
    known = set() if ids is None else set(ids.values)
    fitting = [names for names in namings if set(map(frames.cell_text, names)) <= known]
    return _from_graph(file.name, graph, (fitting or namings)[0], options)


def _from_networkx_list(
    name: str, content: bytes, separator: str, options: ReadOptions
) -> EdgeTable:
    """What NetworkX's `write_edgelist` writes: two ids and a dict on each line."""
    import networkx as nx

    limits.check_bytes(name, len(content), limits.MAX_PYTHON_BYTES, _AS_EDGE_LIST)
    # NetworkX writes NumPy's numbers as np.float64(0.5), which it cannot read back.
    text = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", content.decode())
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    graph = nx.parse_edgelist(lines, None, separator.strip(" ") or None, nx.MultiDiGraph)
    if graph.number_of_edges() != len(lines):  # NetworkX skips such a line without a word.
        raise InputError(f"{name} has a line with only one id. Remove it.")
    return _from_graph(name, graph, list(graph), options)


def _from_matrix(
    name: str, matrix: Any, ids: Ids | None, labels: Ids | None = None, *, has_items: bool = False
) -> EdgeTable:
    """The entries that are not 0. Without `labels`, rows and columns are the people in order."""
    count = matrix.shape[0] if ids is None or labels is not None else len(ids)
    if matrix.shape != (count, matrix.shape[-1] if has_items else count):
        raise InputError(
            f"{name} has the shape {matrix.shape}, but a matrix needs a row and a column for each "
            f"of the {count:,} people. For people by items, pass a SciPy matrix and `bipartite`."
        )
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {matrix.dtype}.")
    if matrix.dtype == np.float16:  # SciPy's matrices cannot hold it.
        matrix = matrix.astype(np.float32)
    entries = scipy.sparse.coo_array(matrix, dtype=float, copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    if not entries.nnz:
        raise EmptyTableError(f"{name} holds only zeros.")
    ends = entries.coords if labels is None else map(labels.texts.take, entries.coords)
    columns = pa.table([*ends, entries.data], _COLUMNS)
    table = Table(name, {title: columns[title] for title in _COLUMNS}, entries.row, "row")
    table.refuse("weight", np.isnan(entries.data), "is not a number. Write 0 for no link.")
    nodes = Ids.row_numbers(count) if labels is None and ids is None else labels
    is_binary = bool((entries.data == 1).all())
    return EdgeTable(table, nodes, by_position=labels is None, is_binary_matrix=is_binary)


def _from_matrix_market(file: OpenFile, ids: Ids | None) -> EdgeTable:
    """Matrix Market counts from 1. Those numbers are the ids, unless the people have others."""
    matrix = reading.read_matrix_market(file)
    numbers = pa.array(np.arange(matrix.shape[0]) + 1).cast(pa.string())
    if ids is None or pc.all(pc.is_in(numbers, ids.texts)).as_py():
        if ids is not None and numbers != ids.texts:
            file.notices.append(f"{file.name}: its numbers from 1 are the people's ids.")
        return _from_matrix(file.name, matrix, ids, Ids(numbers, "id", file.name))
    file.notices.append(f"{file.name}: its rows are the people in order.")
    return _from_matrix(file.name, matrix, ids)


def _holds_columns(source: Any) -> bool:
    """(sources, targets), perhaps with weights, is a tuple of lists. Edges are tuples in a list."""
    if not isinstance(source, tuple) or len(source) not in (2, 3):
        return False
    return all(
        isinstance(part, list | range) or frames.is_frame(part) or getattr(part, "ndim", 0) == 1
        for part in source
    )


def _side_by_side(name: str, parts: Sequence[Any]) -> pd.DataFrame:
    lengths = [len(part) for part in parts]
    if len(set(lengths)) > 1:
        raise InputError(f"As (sources, targets), {name} needs equal lengths, not {lengths}.")
    columns = [
        part if isinstance(part, pd.Series) else pd.Series(arrays.as_array(name, part))
        for part in parts
    ]
    if not all(column.index.equals(columns[0].index) for column in columns):
        raise InputError(f"The parts of {name} have different indexes. Pass one data frame.")
    return pd.concat(columns, axis=1, keys=_COLUMNS[: len(parts)]).reset_index(drop=True)


def _from_array(
    name: str, source: Any, ids: Ids | None, options: ReadOptions, wanted: list[str]
) -> EdgeTable:
    """An array or a list: a matrix, a row for each edge, or PyTorch Geometric's edge index."""
    array = arrays.as_array(name, source)
    if array.ndim == 2:
        rows, columns = array.shape
        if rows == columns:
            numbers = np.array(array.tolist()) if array.dtype == object else array
            if numbers.dtype.kind in "biuf" and _is_matrix(name, numbers, wanted):
                return _from_matrix(name, numbers, ids)
        elif rows == 2 and not isinstance(source, list | tuple):
            are_two_edges = wanted and columns <= _MAX_EDGE_COLUMNS
            array = array if are_two_edges else array.T
        if _is_too_wide(*array.shape):
            raise _shape_error(name, *array.shape)
    return _from_table(read_table(array, options, name=name), ids, wanted)


def _from_table(table: Table, ids: Ids | None, wanted: list[str]) -> EdgeTable:
    """A table is a list of edges, or a matrix with the same labels on both sides or with none."""
    rows = len(table)
    columns = len(table.columns)
    is_numbered = all(map(str.isdecimal, table.columns))
    labels = _matrix_labels(table, ids)
    if labels:
        # The labels 0, 1, 2 and so on are only pandas's default, unless the people have such ids.
        is_default = labels == list(map(str, range(rows))) and not _are_ids(labels, ids)
        nodes = None if is_default else Ids(pa.array(labels), "id", table.name)
        found = _from_matrix(table.name, _as_numbers(table, labels), ids, nodes)
        return found.with_notices(table.notices)
    if is_numbered and rows == columns:
        square = _as_numbers(table, table.columns)
        if not np.isnan(square).any() and _is_matrix(table.name, square, wanted):
            return _from_matrix(table.name, square, ids).with_notices(table.notices)
    # Read as edges, a rectangle of zeros and ones (users by items) would link only people 0 and 1.
    may_be_matrix = is_numbered and columns > 3 and rows > 4
    is_rectangle = may_be_matrix and np.isin(_as_numbers(table, table.columns[:2]), (0, 1)).all()
    if is_rectangle or (not table.has_header and _is_too_wide(rows, columns)):
        raise _shape_error(table.name, rows, columns)
    return EdgeTable(table)


def _matrix_labels(table: Table, ids: Ids | None) -> list[str]:
    """The rows' labels, if the columns have the same. With only a header, that must hold ids."""
    columns = table.columns
    if not table.has_header or len(table) < 2:
        return []
    if len(columns) == len(table) + 1:
        rows = table.text(columns[0]).to_pylist()
        columns = columns[1:]
    elif len(columns) != len(table):
        return []
    elif table.index is not None and not frames.is_default_index(table.index):
        rows = list(map(str, table.index))
    else:
        rows = columns if _are_ids(columns, ids) else []
    return rows if sorted(rows) == sorted(columns) else []


def _are_ids(labels: list[str], ids: Ids | None) -> bool:
    return ids is not None and ids.column is not None and set(labels) <= set(ids.values)


def _as_numbers(table: Table, columns: list[str]) -> np.ndarray:
    def entries(column: str) -> np.ndarray:
        if pa.types.is_boolean(table.cells[column].type):
            return table.cells[column].cast(pa.float64()).to_numpy()
        return parse_numbers(table, column).values

    return np.column_stack([entries(column) for column in columns])


def _is_matrix(name: str, square: np.ndarray, wanted: list[str]) -> bool:
    """Whether a square of numbers is a matrix, and not a few edges with further columns."""
    names_column = any(map(str.isdecimal, wanted)) and len(square) <= _MAX_EDGE_COLUMNS
    if len(square) < 3 or names_column:
        return False
    if len(square) == 3 and np.array_equal(square, square.T):
        raise InputError(
            f"{name} could be a matrix of three people, or three pairs with a value each. Pass a "
            "SciPy matrix, or a table with the columns 'source' and 'target'."
        )
    return len(square) > 3


def _is_too_wide(rows: int, columns: int) -> bool:
    return columns > max(rows, _MAX_EDGE_COLUMNS)


def _shape_error(name: str, rows: int, columns: int) -> InputError:
    return InputError(
        f"{name} has the shape ({rows}, {columns}), which is neither a row for each pair nor a "
        "square matrix of the people."
    )
