"""The form in which every source of edges is read: a table with a row for each edge."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from redress_jax.files.people.ids import Ids
from redress_jax.files.tables.table import Table

EDGE_COLUMNS = ("source", "target", "weight")  # of a table made from a graph, a matrix or lists


@dataclass(frozen=True, eq=False)
class EdgeTable:
    """The rows, and what else their source says about the people and the graph."""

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
            positions = [self.table.cells[end].to_numpy() for end in ends]
            return np.column_stack(positions).astype(int)
        return np.column_stack([ids.locate(self.table, end) for end in ends])
