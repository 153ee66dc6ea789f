"""Any source of edges, as a table with a row for each edge.

`read_edge_table` tells what the source is, and reads plain lists itself. It hands graphs to
`from_networkx`, and whatever may be a matrix to `from_matrices`.

Throughout, `ids` are the people if a node table has named them, and `wanted` are the names or
positions of the columns that the user asked for besides the two ends, such as a weight.
"""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import scipy.sparse

from redress_jax.common import notices
from redress_jax.common.words import counted
from redress_jax.errors import InputError
from redress_jax.files.edges.comments import split_comments
from redress_jax.files.edges.edge_table import EDGE_COLUMNS, EdgeTable
from redress_jax.files.edges.from_matrices import (
    from_array,
    from_matrix,
    from_matrix_market,
    from_table,
)
from redress_jax.files.edges.from_networkx import from_graph, from_graph_file, from_networkx_list
from redress_jax.files.people.ids import Ids
from redress_jax.files.tables import arrays, frames, reading
from redress_jax.files.tables.delimited import read_delimited
from redress_jax.files.tables.header import Expected
from redress_jax.files.tables.layout import tidy
from redress_jax.files.tables.reading import OpenFile, TableLike, read_table
from redress_jax.files.tables.table import ReadOptions, Table

_NUMBERED_STEMS = ("id", "id_", "node", "node_", "v", "user", "person")
# The usual headings of an edge's two ends.
ENDPOINT_NAMES = (
    ("source", "target"),
    ("src", "dst"),
    ("from", "to"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("u", "v"),
    *((f"{stem}1", f"{stem}2") for stem in _NUMBERED_STEMS),
)
_NETWORKX_LINE = re.compile(rb"\s*+[^\n{]+([ \t,;|])\{(?:'.*)?\}[ \t]*(?:\n|$)")  # a b {'w': 2}
# The files of the KONECT collection state the kind of graph in their first comment.
_BIPARTITE = re.compile(rb"(?i)\bbip(artite)?\b")


def split_ends(edge_ends: Any) -> list[str]:
    """The two columns that `edge_ends` names, by name or by position from 1; none if it is None."""
    if edge_ends is None:
        return []
    parts = edge_ends if isinstance(edge_ends, list | tuple) else str(edge_ends).split(",")
    ends = [str(part).strip() for part in parts]
    if len(ends) != 2 or ends[0] == ends[1]:
        raise InputError(f"`edge_ends` takes two columns, as in 1,2, not {edge_ends!r}.")
    return ends


def read_edge_table(
    source: TableLike, ids: Ids | None, options: ReadOptions, name: str, wanted: list[str]
) -> EdgeTable:
    """From a path, a graph, a matrix, a table, an array or lists. Messages call it `name`."""
    source = arrays.from_tensor(source)
    if ids is not None:
        options = replace(options, no_header=False)  # That option is about the node table.
    is_path = isinstance(source, str | os.PathLike)
    if is_path and not Path(source).is_dir():
        with reading.open_file(source) as file:
            return _from_file(file, ids, options, wanted)
    # NetworkX is slow to import, and whoever has one of its graphs has imported it.
    if "networkx" in sys.modules and isinstance(source, sys.modules["networkx"].Graph):
        return from_graph("the graph", source, list(source), options)
    if scipy.sparse.issparse(source):
        return from_matrix("the matrix", source, ids, has_items=bool(options.bipartite))
    if type(source).__module__.startswith("networkx"):  # such as graph.edges
        source = list(source)
    if _holds_columns(source):
        source = _side_by_side(name, source)
    if is_path or isinstance(source, Table) or frames.is_frame(source):
        return from_table(read_table(source, options, name=name), ids, wanted)
    return from_array(name, source, ids, options, wanted)


def _from_file(
    file: OpenFile, ids: Ids | None, options: ReadOptions, wanted: list[str]
) -> EdgeTable:
    name = file.name
    if file.format in ("GraphML", "GML"):
        return from_graph_file(file, ids, options)
    if file.format == "Matrix Market":
        return from_matrix_market(file, ids)
    if file.format == "npy":
        return from_array(name, reading.read_npy(file), ids, options, wanted)
    expected = _expected_cells(ids, options, wanted)
    if file.format == "text":
        return _from_text(file, expected, ids, options, wanted)
    raw = reading.read_cells(file, options, expected)
    return from_table(tidy(name, raw, options), ids, wanted)


def _expected_cells(ids: Ids | None, options: ReadOptions, wanted: list[str]) -> Expected:
    """The headings and the ids by which a header can be told from a first edge."""
    headings = list(chain.from_iterable(ENDPOINT_NAMES))
    headings += wanted
    headings += split_ends(options.edge_ends)
    id_texts = None if ids is None else ids.texts
    return Expected(headings, id_texts, has_pairs=True)


def _from_text(
    file: OpenFile, expected: Expected, ids: Ids | None, options: ReadOptions, wanted: list[str]
) -> EdgeTable:
    name = file.name
    content, comments = split_comments(name, file.utf8(options.encoding), ids)
    if comments:
        notices.note(f"{name}: skipped {counted(len(comments), 'comment')}.")
    networkx_line = _NETWORKX_LINE.match(content)
    if networkx_line:
        separator = networkx_line[1].decode()
        return from_networkx_list(name, content, separator, options)

    raw = read_delimited(name, content, expected, options)
    del content  # It may take gigabytes.
    found = from_table(tidy(name, raw, options), ids, wanted)
    says_bipartite = bool(comments and _BIPARTITE.search(comments[0]))
    return replace(found, says_bipartite=says_bipartite)


def _holds_columns(source: Any) -> bool:
    """(sources, targets), perhaps with weights, is a tuple of lists. Edges are tuples in a list."""
    if not isinstance(source, tuple) or len(source) not in (2, 3):
        return False
    return all(_is_column(part) for part in source)


def _is_column(part: Any) -> bool:
    is_vector = getattr(part, "ndim", 0) == 1
    return is_vector or isinstance(part, list | range) or frames.is_frame(part)


def _side_by_side(name: str, parts: Sequence[Any]) -> pd.DataFrame:
    """(sources, targets), perhaps with weights, as one frame."""
    lengths = [len(part) for part in parts]
    if len(set(lengths)) > 1:
        raise InputError(f"As (sources, targets), {name} needs equal lengths, not {lengths}.")
    columns = [
        part if isinstance(part, pd.Series) else pd.Series(arrays.as_array(name, part))
        for part in parts
    ]
    if not all(column.index.equals(columns[0].index) for column in columns):
        raise InputError(f"The parts of {name} have different indexes. Pass one data frame.")
    frame = pd.concat(columns, axis=1, keys=EDGE_COLUMNS[: len(parts)])
    return frame.reset_index(drop=True)
