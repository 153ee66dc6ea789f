"""A link loss that cares only for the order of the scores.

An embedding whose length is popularity has no negative scores, which cross-entropy needs.
"""

from dataclasses import dataclass

import jax
import numpy as np
import scipy.sparse as sp
from jax import Array

from redress_jax.core.arrays import full_dot, softplus
from redress_jax.fit.step import Loss

EDGES, RIVALS = 1024, 256

LIST_WEIGHT = 0.1


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class EdgeRankingLoss:
    """Sampled edges should outscore random pairs, as AUC asks, and each node's other candidates."""

    edges: Array  # [m, 2], in both directions, and then any padding
    count: Array  # of the real edges
    size: Array  # the number of real nodes, which come first

    @staticmethod
    def from_adjacency(adjacency: sp.csr_array, size: int, capacity: int) -> "EdgeRankingLoss":
        edges = np.column_stack(adjacency.nonzero()).astype(np.int32)
        padded = np.pad(edges, ((0, max(capacity - len(edges), 0)), (0, 0)))
        return EdgeRankingLoss(*jax.device_put((padded, np.int32(len(edges)), np.int32(size))))

    def __call__(self, embeddings: Array, key: Array) -> Array:
        for_edges, for_pairs = jax.random.split(key)
        drawn = embeddings[self.edges[jax.random.randint(for_edges, (EDGES,), 0, self.count)]]
        scores = (drawn[:, 0] * drawn[:, 1]).sum(axis=1)
        left, right = embeddings[jax.random.randint(for_pairs, (2, RIVALS), 0, self.size)]
        against_pairs = softplus(full_dot(left, right).reshape(EDGES, -1) - scores[:, None])
        # The softmax looks at a node's best rivals, as a list of recommendations does.
        rivals = jax.nn.logsumexp(full_dot(drawn[:, 0], right), axis=1)
        return against_pairs.mean() + LIST_WEIGHT * softplus(rivals - scores).mean()


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class WithoutCommonPart:
    """A term on all but the first column of `peer`'s embeddings.

    That column is the same share of everybody's direction. It changes no ranking by cosine, but
    it flattens the cosines, which a term would take for unfairness.
    """

    term: Loss

    def __call__(self, embeddings: Array, key: Array) -> Array:
        return self.term(embeddings[:, 1:], key)
