"""Losses on embeddings whose inner products score links.

`LinkLoss` is the mean cross-entropy over edges plus that over non-edges. Non-edges are
sampled in blocks. Each run of `width` nodes meets `width` others, taken from a
shuffled list at a random offset. Every pair is equally likely, so the estimate is unbiased, and the
work is small dense products with about one entry per edge.
"""

import math
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array

from redress_jax.core.arrays import full_dot, softplus
from redress_jax.training.scope import Scope
from redress_jax.training.tasks.link_edges import DenseEdges, SampledPairs, SparseEdges, pack_edges

LEAST_WIDTH = 16  # of a block of sampled pairs. Smaller products would be slow.
# How many edges and rivals each step of the ranking loss draws.
EDGES = 1024
RIVALS = 256
COMPARED = 2048  # people whom each step of `ListGapRatio` sets beside their peers
LIST_WEIGHT = 0.1  # of outscoring a node's own candidates, beside outscoring random pairs


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class LinkLoss:
    edges: DenseEdges | SparseEdges
    present: Array  # [n] boolean: the nodes that take part
    shuffled: Array  # all slots (nodes, then padding) in random order
    place: Array  # each slot's place in `shuffled`
    edge_weight: float  # one over the number of edges
    non_edge_weight: float  # one over the expected number of sampled non-edges
    width: int = field(metadata={"static": True})

    @staticmethod
    def from_adjacency(
        adjacency: sp.csr_array,
        *,
        scale: float = 1.0,
        present: np.ndarray | None = None,
        capacity: int = 0,
    ) -> "LinkLoss":
        """The loss times `scale`, among the nodes `present`. `capacity` is as in `packed_graph`."""
        size = adjacency.shape[0]
        most_entries = max(capacity, adjacency.nnz)
        present = np.ones(size, bool) if present is None else present
        # Each node meets as many others as there are edges per node, in whole vectors of 8.
        edges_per_node = most_entries / 2 / size
        width = min(size, max(LEAST_WIDTH, 8 * math.ceil(edges_per_node / 8)))
        slots = width * math.ceil(size / width)
        shuffled = np.random.default_rng(0).permutation(slots).astype(np.int32)
        people = int(present.sum())
        sampled = (people * (people - 1) - adjacency.nnz) * width / slots
        return LinkLoss(
            pack_edges(adjacency, capacity),
            jax.device_put(present),
            jax.device_put(shuffled),
            jax.device_put(np.int32(np.argsort(shuffled))),
            edge_weight=2 * scale / max(adjacency.nnz, 1),
            non_edge_weight=scale / sampled if sampled else 0.0,
            width=width,
        )

    def __call__(self, embeddings: Array, key: Array) -> Array:
        embeddings = jnp.where(self.present[:, None], embeddings, 0)
        non_edges = self._non_edge_loss(embeddings, self._sample(key))
        edges = self.edges.loss(embeddings)
        return self.edge_weight * edges + self.non_edge_weight * non_edges

    def _sample(self, key: Array) -> SampledPairs:
        slots = len(self.shuffled)
        offset = jax.random.randint(key, (), 0, slots)
        rows = jnp.arange(slots).reshape(-1, self.width)
        cols = jnp.roll(self.shuffled, offset).reshape(rows.shape)
        return SampledPairs(rows, cols, places=(self.place + offset) % slots)

    def _non_edge_loss(self, embeddings: Array, pairs: SampledPairs) -> Array:
        rows, cols, _ = pairs
        padding = rows.size - len(embeddings)
        padded = jnp.pad(embeddings, ((0, padding), (0, 0)))
        present = jnp.pad(self.present, (0, padding))
        ours = padded.reshape(*rows.shape, -1)
        logits = jnp.einsum("bid,bjd->bij", ours, padded[cols], precision="highest")
        are_present = present[rows][:, :, None] & present[cols][:, None, :]
        are_two = rows[:, :, None] != cols[:, None, :]
        is_non_edge = are_present & are_two & ~self.edges.among(pairs)
        return jnp.where(is_non_edge, softplus(logits), 0).sum()


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class KeptScoresLoss:
    """The relative squared change of all pairs' scores from an earlier model's, in linear time."""

    earlier: Array  # its embeddings
    present: Array  # as in `LinkLoss`

    def __call__(self, embeddings: Array, key: Array) -> Array:
        def overlap(left: Array, right: Array) -> Array:
            return jnp.square(full_dot(left.T * self.present[None, :], right.T)).sum()

        changed = overlap(embeddings, embeddings) - 2 * overlap(embeddings, self.earlier)
        return 1 + changed / jnp.maximum(overlap(self.earlier, self.earlier), 1e-30)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class EdgeRankingLoss:
    """Sampled edges should outscore random pairs, as AUC asks, and each node's other candidates.

    It serves embeddings that have no negative scores, which cross-entropy would need.
    """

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
class ListGapRatio:
    """How far peers' scores for everybody are from correlating, over that for random pairs.

    Two people's scores have the covariance z_i' C z_j, with C that of the embeddings. So no list of
    scores is ever formed.
    """

    scope: Scope

    def __call__(self, embeddings: Array, key: Array) -> Array:
        is_real = self.scope.eligible.includes(jnp.arange(len(embeddings)))[:, None]
        centred = jnp.where(is_real, embeddings - embeddings.mean(axis=0, where=is_real)[None], 0)
        mapped = full_dot(embeddings, full_dot(centred.T, centred.T) / is_real.sum())
        scales = jax.lax.rsqrt((embeddings * mapped).sum(axis=1, keepdims=True) + 1e-12)
        rows, lists, weights = self.scope.drawn_peers(embeddings, key, COMPARED)
        own = (scales * mapped)[rows]
        others = scales * embeddings
        with_peers = (weights * (own[:, None, :] * others[lists]).sum(axis=2)).sum()
        with_anybody = (own * others.mean(axis=0, where=is_real)[None]).sum(axis=1)
        return (1 - with_peers) / (1 - (weights.sum(axis=1) * with_anybody).sum() + 1e-6)
