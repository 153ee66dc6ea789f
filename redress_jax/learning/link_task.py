"""Link prediction: a split that leaks nothing, and its utility."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from redress_jax.errors import InputError
from redress_jax.learning.graph import pair_keys, undirected
from redress_jax.learning.link_loss import LinkLoss
from redress_jax.learning.node_task import split_indices
from redress_jax.learning.utility import Utility, accuracy, auc

SHARES = (0.925, 0.025, 0.05)


@dataclass(frozen=True)
class LinkTask:
    adjacency: sp.csr_array  # the training edges alone
    edges: dict[str, np.ndarray]  # held-out pairs [m, 2], for "validation" and "test"
    non_edges: dict[str, np.ndarray]
    measure: str = "auc"  # or "accuracy"

    def loss(self, scale: float = 1.0) -> LinkLoss:
        return LinkLoss.from_adjacency(self.adjacency, scale=scale)

    def utility(self, embeddings: np.ndarray, part: str) -> Utility:
        pairs = np.vstack([self.edges[part], self.non_edges[part]])
        scores = link_scores(embeddings, pairs)
        is_edge = np.arange(len(pairs)) < len(self.edges[part])
        if self.measure == "accuracy":
            # Half of the pairs are edges, and scores after a ReLU are never below 0.
            return accuracy(
                np.column_stack([np.full_like(scores, np.median(scores)), scores]), is_edge
            )
        return auc(scores, is_edge)


def link_scores(embeddings: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The logit of each pair: the inner product of its embeddings."""
    return np.einsum("ij,ij->i", embeddings[pairs[:, 0]], embeddings[pairs[:, 1]], dtype=np.float64)


def split_links(
    adjacency: sp.csr_array,
    rng: np.random.Generator,
    measure: str = "auc",
    shares: tuple[float, float, float] = SHARES,
) -> LinkTask:
    """Hold out edges of a symmetric `adjacency`, each with one non-edge."""
    size = adjacency.shape[0]
    upper = sp.triu(adjacency, k=1, format="coo")
    pairs = np.column_stack([upper.row, upper.col])
    _count_non_edges(size, len(pairs), 1)
    parts = split_indices(len(pairs), shares, rng, "edges")
    train, validation, test = parts.values()
    non_edges = sample_non_edges(pairs, size, len(validation) + len(test), rng)
    return LinkTask(
        undirected(pairs[train], size, upper.data[train]),
        {"validation": pairs[validation], "test": pairs[test]},
        {"validation": non_edges[: len(validation)], "test": non_edges[len(validation) :]},
        measure,
    )


def sample_non_edges(
    edges: np.ndarray, size: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` distinct unordered pairs, drawn uniformly from those that are not in `edges`.

    Pairs are numbered and the free numbers drawn directly, so a dense graph takes no longer.
    """
    low, high = np.divmod(np.unique(pair_keys(edges[edges[:, 0] != edges[:, 1]], size)), size)
    row_starts = np.concatenate([[0], np.cumsum(np.arange(size - 1, 0, -1))])
    taken = row_starts[low] + high - low - 1
    drawn = rng.choice(_count_non_edges(size, len(taken), count), count, replace=False)
    numbers = drawn + np.searchsorted(taken - np.arange(len(taken)), drawn, side="right")
    rows = np.searchsorted(row_starts, numbers, side="right") - 1
    return np.column_stack([rows, numbers - row_starts[rows] + rows + 1])


def _count_non_edges(size: int, edges: int, needed: int) -> int:
    free = size * (size - 1) // 2 - edges
    if free < needed:
        raise InputError(
            f"Link prediction needs {needed} unlinked pair(s) to sample, but {size} nodes with "
            f"{edges} edges leave {free or 'no'} non-edges."
        )
    return free
