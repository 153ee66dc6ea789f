"""NetworkX graphs, their files, and adjacency matrices, as tables of pairs."""

import re
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from redress_jax.errors import InputError
from redress_jax.tables import frames, limits
from redress_jax.tables.ids import Ids
from redress_jax.tables.layout import tidy
from redress_jax.tables.opening import OpenFile
from redress_jax.tables.table import EmptyTableError, ReadOptions, Table

ENDS = ("source", "target")
# As in: ann bob {'weight': 2}
_LINE_WITH_ATTRIBUTES = re.compile(rb"\s*+[^\n{]+([ \t,;|])\{(?:'.*)?\}[ \t]*(?:\n|$)")


@dataclass(frozen=True, eq=False)
class PairTable:
    table: Table
    nodes: Ids | None = None  # of a graph or a matrix, with those that have no edge
    by_position: bool = False  # The ends are rows of the node table, whatever its ids.
    implied: tuple[str, ...] = ()  # columns that say nothing
    is_bipartite: bool = False  # by the file's own account

    def locate(self, ids: Ids, ends: tuple[str, str]) -> np.ndarray:
        """The two people of each row."""
        if self.by_position:
            return np.column_stack([self.table.cells[end].to_numpy() for end in ends]).astype(int)
        return np.column_stack([ids.locate(self.table, end) for end in ends])

    def noting(self, *notices: str) -> "PairTable":
        return replace(self, table=replace(self.table, notices=(*notices, *self.table.notices)))


def is_graph(source: Any) -> bool:
    networkx = sys.modules.get("networkx")
    return networkx is not None and isinstance(source, networkx.Graph)


def graph_pairs(
    name: str, graph: Any, options: ReadOptions, names: list[Any] | None = None
) -> PairTable:
    """The edges' attributes become columns. `names` replace the nodes' own."""
    texts = frames.as_texts(list(graph) if names is None else names).combine_chunks()
    texts = pc.utf8_trim_whitespace(texts)
    if len(pc.unique(texts)) < len(texts):
        raise InputError(f"{name} has nodes that are spelled alike, such as 1 and '1'. Rename one.")
    edges, place = list(graph.edges(data=True)), {node: row for row, node in enumerate(graph)}
    if not edges:
        raise EmptyTableError(f"{name} has no edges.")
    attributes = pd.DataFrame([edge[2] for edge in edges], index=range(len(edges)))
    frame = attributes.rename(columns={end: f"edge {end}" for end in ENDS})
    for side, end in enumerate(ENDS):
        frame.insert(side, end, texts.take([place[edge[side]] for edge in edges]).to_pandas())
    grid = frames.read_frame(name, frame)
    grid.lines, grid.line_word = grid.lines + 1, "edge"
    return PairTable(tidy(name, grid, options), Ids(texts, "id", name))


def read_graph_file(file: OpenFile, ids: Ids | None, options: ReadOptions) -> PairTable:
    """GraphML or GML."""
    import networkx as nx

    _check_size(file.name, file.size)
    try:
        if file.format == "GraphML":
            graph = nx.read_graphml(file.stream)
        else:
            graph = nx.parse_gml(file.utf8(options.encoding).decode(), label=None)
    except (nx.NetworkXException, AttributeError) as error:
        raise InputError(f"Cannot read {file.name} as {file.format}: {error}.") from error
    # NetworkX and igraph number the nodes of a GML file, and keep their names in an attribute.
    keys = ("label", "name", None) if file.format == "GML" else (None, "name", "label")
    namings = [
        list(graph) if key is None else [v for _, v in graph.nodes(data=key)] for key in keys
    ]
    namings = [one for one in namings if None not in one and len(set(map(str, one))) == len(one)]
    if ids is not None:
        known = set(ids.values)
        namings.sort(key=lambda one: -sum(frames.cell_text(node) in known for node in one))
    return graph_pairs(file.name, graph, options, namings[0])


def has_attributes(content: bytes) -> bool:
    """Whether this is an edge list as NetworkX writes it."""
    return _LINE_WITH_ATTRIBUTES.match(content) is not None


def read_attributed_list(name: str, content: bytes, options: ReadOptions) -> PairTable:
    import networkx as nx

    _check_size(name, len(content))
    first = _LINE_WITH_ATTRIBUTES.match(content)
    assert first is not None
    # NetworkX writes NumPy's numbers as np.float64(0.5), which it cannot read back.
    text = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", content.decode())
    separator = first[1].decode().strip(" ") or None
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    try:
        graph = nx.parse_edgelist(lines, None, separator, nx.MultiDiGraph)
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot read {name} as a NetworkX edge list: {error}") from error
    if graph.number_of_edges() != len(lines):  # NetworkX passes over such lines.
        raise InputError(f"{name} has a line with only one id. Remove it.")
    return graph_pairs(name, graph, options)


def matrix_pairs(name: str, matrix: Any, ids: Ids | None, labels: Ids | None = None) -> PairTable:
    """The entries that are not 0. Without `labels`, rows and columns are the people in order."""
    count = matrix.shape[0] if ids is None or labels is not None else len(ids)
    if matrix.shape != (count, count):
        raise InputError(
            f"{name} has the shape {matrix.shape}, but a matrix needs a row and a column for each "
            f"of the {count:,} people."
        )
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {matrix.dtype}.")
    matrix = matrix.astype(np.float32) if matrix.dtype == np.float16 else matrix
    entries = scipy.sparse.coo_array(matrix, dtype=float, copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    if not entries.nnz:
        raise EmptyTableError(f"{name} holds only zeros.")
    parts = [entries.row, entries.col]
    parts = parts if labels is None else [labels.texts.take(part) for part in parts]
    cells = dict(zip((*ENDS, "weight"), (*parts, entries.data), strict=True))
    table = Table(name, {k: pa.chunked_array([v]) for k, v in cells.items()}, entries.row, "row")
    table.refuse("weight", np.isnan(entries.data), "is not a number. Write 0 for no link.")
    nodes = Ids.row_numbers(count) if labels is None and ids is None else labels
    return PairTable(table, nodes, labels is None, ("weight",) * bool((entries.data == 1).all()))


def market_pairs(name: str, matrix: Any, ids: Ids | None) -> PairTable:
    """Matrix Market counts from 1. Those numbers are the ids, unless the people have others."""
    numbers = Ids(pa.array(np.arange(matrix.shape[0]) + 1).cast(pa.string()), "id", name)
    if ids is None or pc.all(pc.is_in(numbers.texts, ids.texts)).as_py():
        return matrix_pairs(name, matrix, ids, numbers)
    return matrix_pairs(name, matrix, ids).noting(f"{name}: its rows are the people in order.")


def _check_size(name: str, size: int) -> None:
    limits.check_bytes(name, size, limits.MAX_GRAPH_BYTES, "Save the graph as a plain edge list.")
