"""Edges from NetworkX: its graphs, the GraphML and GML files that it reads, and its edge lists.

NetworkX is slow to import, so each function that needs it imports it.
"""

import re
from typing import Any

import pandas as pd
import pyarrow.compute as pc

from redress_jax.common import limits
from redress_jax.errors import InputError
from redress_jax.files.edges.edge_table import EDGE_COLUMNS, EdgeTable
from redress_jax.files.people.ids import Ids
from redress_jax.files.tables import frames
from redress_jax.files.tables.layout import tidy
from redress_jax.files.tables.reading import OpenFile
from redress_jax.files.tables.table import EmptyTableError, ReadOptions

_AS_EDGE_LIST = "Save the graph as a plain edge list."  # the advice for a file that is too large


def from_graph(name: str, graph: Any, node_names: list[Any], options: ReadOptions) -> EdgeTable:
    """A NetworkX graph. The attributes of its edges become columns."""
    texts = frames.as_texts(node_names).combine_chunks()
    texts = pc.utf8_trim_whitespace(texts)
    if len(texts.unique()) < len(texts):
        raise InputError(f"{name} has nodes that are spelled alike, such as 1 and '1'. Rename one.")
    edges = list(graph.edges(data=True))
    if not edges:
        raise EmptyTableError(f"{name} has no edges.")
    rows = {node: row for row, node in enumerate(graph)}
    attributes = [own for _, _, own in edges]
    frame = pd.DataFrame(attributes, index=range(len(edges)))
    for side, end in enumerate(EDGE_COLUMNS[:2]):
        frame = frame.rename(columns={end: f"edge {end}"})  # An attribute may have an end's name.
        end_rows = [rows[edge[side]] for edge in edges]
        frame.insert(side, end, texts.take(end_rows).to_pandas())
    raw = frames.read_frame(name, frame)
    # Messages count the edges from 1.
    raw.lines = raw.lines + 1
    raw.line_word = "edge"
    nodes = Ids(texts, column="id", origin=name)
    return EdgeTable(tidy(name, raw, options), nodes)


def from_graph_file(file: OpenFile, ids: Ids | None, options: ReadOptions) -> EdgeTable:
    """A GraphML or a GML file."""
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
    return from_graph(file.name, graph, _node_names(graph, keys, ids), options)


def _node_names(graph: Any, keys: list[str | None], ids: Ids | None) -> list[Any]:
    """The first of `keys` that names every node apart, and one that fits `ids` if there is one."""
    namings = []
    for key in keys:
        names = [name for _, name in graph.nodes(data=key)] if key else list(graph)
        are_distinct = len({str(name) for name in names}) == len(names)
        if None not in names and are_distinct:
            namings.append(names)
    known_ids = set() if ids is None else set(ids.values)
    for names in namings:
        if {frames.cell_text(name) for name in names} <= known_ids:
            return names
    return namings[0]


def from_networkx_list(
    name: str, content: bytes, separator: str, options: ReadOptions
) -> EdgeTable:
    """What NetworkX's `write_edgelist` writes: two ids and a dict on each line."""
    import networkx as nx

    limits.check_bytes(name, len(content), limits.MAX_PYTHON_BYTES, _AS_EDGE_LIST)
    # NetworkX writes NumPy's numbers as np.float64(0.5), which it cannot read back.
    text = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", content.decode())
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    delimiter = None if separator == " " else separator  # None allows any run of spaces.
    graph = nx.parse_edgelist(
        lines, comments=None, delimiter=delimiter, create_using=nx.MultiDiGraph
    )
    if graph.number_of_edges() != len(lines):  # NetworkX skips such a line without a word.
        raise InputError(f"{name} has a line with only one id. Remove it.")
    return from_graph(name, graph, list(graph), options)
