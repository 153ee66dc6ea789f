"""Edge lists, NetworkX graphs and adjacency matrices, each as a table with a row for each edge.

Throughout, `ids` are the people if a node table has named them, and `wanted` are the names or
positions of the columns that the user asked for besides the two ends, such as a weight.
"""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from redress_jax.errors import InputError
from redress_jax.files.people.ids import Ids
from redress_jax.files.tables import frames, limits, reading
from redress_jax.files.tables.delimited import read_delimited
from redress_jax.files.tables.layout import HeaderGuess, Row, tidy
from redress_jax.files.tables.parsing import looks_numeric, parse_numbers
from redress_jax.files.tables.reading import OpenFile, TableLike, read_table
from redress_jax.files.tables.table import EmptyTableError, ReadOptions, Table, matching
from redress_jax.words import counted, fold, listed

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
_COMMENT_SAMPLE = 10_000  # Lines enough to have met most people, and few enough for Python.


@dataclass(frozen=True, eq=False)
class EdgeTable:
    table: Table
    nodes: Ids | None = None  # A graph or a matrix also knows the people who have no edge.
    by_position: bool = False  # The ends are rows of the node table, whatever its ids.
    is_binary_matrix: bool = False  # Its column of weights holds only ones.
    says_bipartite: bool = False

    def locate(self, ids: Ids, ends: Sequence[str]) -> np.ndarray:
        """The two people of each row."""
        if self.by_position:
            return np.column_stack([self.table.cells[end].to_numpy() for end in ends]).astype(int)
        return np.column_stack([ids.locate(self.table, end) for end in ends])

    def with_notices(self, notices: Sequence[str]) -> "EdgeTable":
        return replace(self, table=replace(self.table, notices=(*notices, *self.table.notices)))


def read_edge_table(
    source: TableLike, ids: Ids | None, options: ReadOptions, name: str, wanted: list[str]
) -> EdgeTable:
    source = frames.from_tensor(source)
    if ids is not None:
        options = replace(options, no_header=False)  # That option is about the node table.
    if isinstance(source, str | os.PathLike):
        with reading.open_file(source) as file:
            return _from_file(file, ids, options, wanted).with_notices(file.notices)
    # NetworkX is slow to import, and whoever has one of its graphs has imported it.
    if "networkx" in sys.modules and isinstance(source, sys.modules["networkx"].Graph):
        return _from_graph("the graph", source, list(source), options)
    if scipy.sparse.issparse(source):
        return _from_matrix("the matrix", source, ids)
    if type(source).__module__.startswith("networkx"):  # such as graph.edges
        source = list(source)
    if isinstance(source, list | tuple) and _holds_columns(source, wanted):
        source = _side_by_side(name, source)
    if isinstance(source, Table) or frames.is_frame(source):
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
    is_header = partial(_guess_header, ids=ids, wanted=wanted, no_header=options.no_header)
    comments: list[bytes] = []
    if file.format == "text":
        content, comments = _split_comments(file.utf8(options.encoding), ids)
        if comments:
            count, first = counted(len(comments), "comment"), comments[0].decode()[:60]
            file.notices.append(f"{name}: skipped {count}, from {first!r} on.")
        if line := _NETWORKX_LINE.match(content):
            return _from_networkx_list(name, content, line[1].decode(), options)
        raw = read_delimited(name, content, is_header, options, edges=True)
        del content  # It may take gigabytes.
    else:
        raw = reading.read_cells(file, options, is_header)
    # The files of the KONECT collection state the kind of graph in their first line.
    says_bipartite = bool(comments and re.search(rb"(?i)\bbip(artite)?\b", comments[0]))
    found = _from_table(tidy(name, raw, options), ids, wanted)
    return replace(found, says_bipartite=says_bipartite)


def _guess_header(
    row: Row, below: list[Row], *, ids: Ids | None, wanted: list[str], no_header: bool
) -> HeaderGuess:
    """Whether the first row of an edge list is a header. A header's names are nobody's ids."""
    if no_header:
        return HeaderGuess(False)
    # pandas leaves the corner blank, both above an array's columns and in a labelled matrix.
    if row[:3] == ["", "0", "1"] or (not row[0] and below and row[1:2] == below[0][:1]):
        return HeaderGuess(True)
    if any(map(looks_numeric, row)):
        return HeaderGuess(False)
    names = {fold(cell) for cell in row}
    if names & set(map(fold, wanted)) or any(map(names.issuperset, ENDPOINT_NAMES)):
        return HeaderGuess(True)
    if ids is not None and pc.any(pc.is_in(pa.array(row[:2]), value_set=ids.texts)).as_py():
        return HeaderGuess(False)
    if not below or any(map(looks_numeric, below[0])):
        return HeaderGuess(bool(below))
    # Without known ids, words above words are a header if they alone have no digits.
    has_digits = [any(map(str.isdigit, "".join(line[:2]))) for line in (row, *below)]
    is_header = ids is not None or (all(has_digits[1:]) and not has_digits[0])
    return HeaderGuess(
        is_header,
        f"took the first line, {listed(row)}, for {'a header' if is_header else 'a pair'}. "
        "The header 'source,target' leaves no doubt.",
    )


def _split_comments(content: bytes, ids: Ids | None) -> tuple[bytes, list[bytes]]:
    """`content` with its comment lines left blank, and those comments.

    Comments start with # or %. Where ids do so too, a comment needs a space after its mark.
    """
    if b"#" not in content and b"%" not in content:
        return content, []
    content = b"\n" + content
    comments = list(_marked_lines(content))
    tagged = [line for line in comments if _TAG.match(line[1])]
    if tagged and (matching(ids.texts, "^[#%]").any() if ids else _tags_are_ids(tagged, content)):
        # Tagged lines of another width are still comments, but only above the first edge.
        width = len(_cells(tagged[-1][1]))
        first_edge = next(line.start() for line in tagged if len(_cells(line[1])) == width)
        comments = [one for one in comments if one.start() < first_edge or not _TAG.match(one[1])]
    starts = [1, *(line.end() for line in comments)]
    stops = [*(line.start(1) for line in comments), len(content)]
    view = memoryview(content)
    kept = b"".join(view[start:stop] for start, stop in zip(starts, stops, strict=True))
    return kept, [line[1] for line in comments]


def _marked_lines(content: bytes) -> Iterator[re.Match[bytes]]:
    """The lines that start with # or %, unless they continue a quoted cell."""
    quotes, position = 0, 0
    for line in re.finditer(rb"\n[ \t]*([#%].*)", content):
        quotes += content.count(b'"', position, line.start())
        position = line.start() if quotes % 2 else line.end()
        if quotes % 2 == 0:
            yield line


def _tags_are_ids(tagged: list[re.Match[bytes]], content: bytes) -> bool:
    """Whether lines such as "#jazz,ann" are edges, and not remarks or edges commented out."""
    plain = list(islice(re.finditer(rb"(?m)^[ \t]*[^\s#%].*", content), _COMMENT_SAMPLE))
    plain_rows = [_cells(line[0]) for line in plain]
    tagged_rows = [_cells(line[0]) for line in tagged[:_COMMENT_SAMPLE]]
    if not plain or any(_TAG.match(row[1]) for row in plain_rows + tagged_rows if len(row) > 1):
        return True
    people = {cell for row in plain_rows for cell in row[:2]}
    are_numbered = all(row[0].isdigit() for row in plain_rows[1:] or plain_rows)
    uses = Counter(row[0] for row in tagged_rows)
    for line, row in zip(tagged, tagged_rows, strict=False):
        is_commented_out = row[0][1:] in people or (are_numbered and row[0][1:].isdigit())
        if len(row) != len(plain_rows[-1]) or len(row) < 2 or is_commented_out:
            continue
        # A remark mostly stands above the edges, starts as no other line does, and names nobody.
        is_among_edges = line.start() > plain[0].start() and (row[1].isdigit() or not are_numbered)
        if is_among_edges or uses[row[0]] > 1 or (row[1] in people and not are_numbered):
            return True
    return False


def _cells(line: bytes) -> list[bytes]:
    line = line.strip()
    return re.split(rb" *[\t,;|] *" if re.search(rb"[\t,;|]", line) else rb" +", line)


def _from_graph(name: str, graph: Any, node_names: list[Any], options: ReadOptions) -> EdgeTable:
    """A NetworkX graph. The attributes of its edges become columns."""
    texts = pc.utf8_trim_whitespace(frames.as_texts(node_names).combine_chunks())
    if len(texts.unique()) < len(texts):
        raise InputError(f"{name} has nodes that are spelled alike, such as 1 and '1'. Rename one.")
    edges, place = list(graph.edges(data=True)), {node: row for row, node in enumerate(graph)}
    if not edges:
        raise EmptyTableError(f"{name} has no edges.")
    frame = pd.DataFrame([attributes for _, _, attributes in edges], index=range(len(edges)))
    for side, end in enumerate(_COLUMNS[:2]):
        frame = frame.rename(columns={end: f"edge {end}"})
        frame.insert(side, end, texts.take([place[edge[side]] for edge in edges]).to_pandas())
    raw = frames.read_frame(name, frame)
    raw.lines, raw.line_word = raw.lines + 1, "edge"
    return EdgeTable(tidy(name, raw, options), Ids(texts, "id", name))


def _from_graph_file(file: OpenFile, ids: Ids | None, options: ReadOptions) -> EdgeTable:
    import networkx as nx

    limits.check_bytes(file.name, file.size, limits.MAX_PYTHON_BYTES, _AS_EDGE_LIST)
    # A node's name may be its key (None here) or an attribute. GML's keys are mostly just numbers.
    if file.format == "GraphML":
        graph, keys = nx.read_graphml(file.stream), [None, "name", "label"]
    else:
        text = file.utf8(options.encoding).decode()
        graph, keys = nx.parse_gml(text, label=None), ["label", "name", None]
    namings = [list(dict(graph.nodes(data=key)).values() if key else graph) for key in keys]
    namings = [one for one in namings if None not in one and len(set(map(str, one))) == len(one)]
    known = set() if ids is None else set(ids.values)
    best = max(namings, key=lambda names: sum(frames.cell_text(one) in known for one in names))
    return _from_graph(file.name, graph, best, options)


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


def _from_matrix(name: str, matrix: Any, ids: Ids | None, labels: Ids | None = None) -> EdgeTable:
    """The entries that are not 0. Without `labels`, rows and columns are the people in order."""
    count = matrix.shape[0] if ids is None or labels is not None else len(ids)
    if matrix.shape != (count, count):
        raise InputError(
            f"{name} has the shape {matrix.shape}, but a matrix needs a row and a column for each "
            f"of the {count:,} people."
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
        return _from_matrix(file.name, matrix, ids, Ids(numbers, "id", file.name))
    file.notices.append(f"{file.name}: its rows are the people in order.")
    return _from_matrix(file.name, matrix, ids)


def _holds_columns(source: Sequence[Any], wanted: list[str]) -> bool:
    """Whether this is (sources, targets), perhaps with weights, and not two or three edges."""
    if len(source) not in (2, 3) or any(isinstance(part, str | dict) for part in source):
        return False
    if not all(hasattr(part, "__len__") and getattr(part, "ndim", 1) == 1 for part in source):
        return False
    if max(map(len, source)) > 4 or all(map(frames.is_frame, source)):
        return True
    # Up to four items could also be an edge with a weight and a time. By custom, edges are tuples
    # in a list, and columns are lists in a tuple.
    if len(source) == 3:
        return False
    too_long_for_edges = len(source[0]) > 2 and not wanted
    if any(isinstance(part, tuple) for part in source):
        return isinstance(source, tuple) and too_long_for_edges
    return isinstance(source, tuple) or too_long_for_edges


def _side_by_side(name: str, parts: Sequence[Any]) -> pd.DataFrame:
    lengths = [len(part) for part in parts]
    if len(set(lengths)) > 1:
        raise InputError(f"As (sources, targets), {name} needs equal lengths, not {lengths}.")
    columns = [
        part if isinstance(part, pd.Series) else pd.Series(frames.as_array(name, part))
        for part in parts
    ]
    if not all(column.index.equals(columns[0].index) for column in columns):
        raise InputError(f"The parts of {name} have different indexes. Pass one data frame.")
    return pd.concat(columns, axis=1, keys=_COLUMNS[: len(parts)]).reset_index(drop=True)


def _from_array(
    name: str, source: Any, ids: Ids | None, options: ReadOptions, wanted: list[str]
) -> EdgeTable:
    """An array or a list: a matrix, a row for each edge, or PyTorch Geometric's edge index."""
    array = frames.as_array(name, source)
    if array.ndim == 2:
        rows, columns = array.shape
        if rows == columns:
            numbers = np.array(array.tolist()) if array.dtype == object else array
            if numbers.dtype.kind in "biuf" and _is_matrix(numbers, ids, wanted):
                return _from_matrix(name, numbers, ids)
        elif rows == 2 and not isinstance(source, list | tuple):
            are_two_edges = wanted and columns <= _MAX_EDGE_COLUMNS
            array = array if are_two_edges else array.T
        if _is_too_wide(*array.shape):
            raise _shape_error(name, *array.shape)
    return _from_table(read_table(array, options, name=name), ids, wanted)


def _from_table(table: Table, ids: Ids | None, wanted: list[str]) -> EdgeTable:
    """A table is a list of edges, or a matrix with the same labels on both sides or with none."""
    rows, columns = len(table), len(table.columns)
    is_numbered = all(map(str.isdecimal, table.columns))
    if labels := _matrix_labels(table, ids):
        # The labels 0, 1, 2 and so on are only pandas's default, unless the people have such ids.
        is_default = labels == list(map(str, range(rows))) and not _are_ids(labels, ids)
        nodes = None if is_default else Ids(pa.array(labels), "id", table.name)
        found = _from_matrix(table.name, _as_numbers(table, labels), ids, nodes)
        return found.with_notices(table.notices)
    if is_numbered and rows == columns:
        square = _as_numbers(table, table.columns)
        if not np.isnan(square).any() and _is_matrix(square, ids, wanted):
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
        rows, columns = table.text(columns[0]).to_pylist(), columns[1:]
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


def _is_matrix(square: np.ndarray, ids: Ids | None, wanted: list[str]) -> bool:
    """Whether a square of numbers is a matrix, and not a few edges with further columns."""
    size = len(square)
    if size > _MAX_EDGE_COLUMNS:
        return True
    if size < 3 or any(map(str.isdecimal, wanted)):
        return False
    is_symmetric = np.array_equal(square, square.T)
    if size == 3:  # Three weighted edges are common enough to need more evidence.
        return is_symmetric and (ids is None or len(ids) == 3)
    return is_symmetric or square.max() <= 1 or not square.diagonal().any()


def _is_too_wide(rows: int, columns: int) -> bool:
    return columns > max(rows, _MAX_EDGE_COLUMNS)


def _shape_error(name: str, rows: int, columns: int) -> InputError:
    return InputError(
        f"{name} has the shape ({rows}, {columns}), which is neither a row for each pair nor a "
        "square matrix of the people."
    )
