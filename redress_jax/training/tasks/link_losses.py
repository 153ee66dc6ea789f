"""Losses on embeddings whose inner products score links.

`LinkLoss` is the mean cross-entropy over edges plus that over non-edges. Non-edges are
sampled in blocks. Each run of `width` nodes meets `width` others, taken from a
shuffled list at a random offset. Every pair is equally likely, so the estimate is unbiased; the
work is small dense products, about one entry per edge; and whether a true edge was drawn, and
must be left out, is one comparison.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array

from redress_jax.core.arrays import full_dot, map_rows, softplus, take
from redress_jax.core.graphs import pair_keys
from redress_jax.core.sharding import map_shards
from redress_jax.core.sparse import WIDTH, SparseRows
from redress_jax.training.scope import Scope

# How many edges and rivals each step of the ranking loss draws.
EDGES = 1024
RIVALS = 256
COMPARED = 2048  # people whom each step of `ListGapRatio` sets beside their peers
LIST_WEIGHT = 0.1  # of outscoring a node's own candidates, beside outscoring random pairs


class EdgeSlots(NamedTuple):
    """Each undirected edge once, and again in both directions."""

    upper: SparseRows
    both: SparseRows
    origin: Array  # for each slot of `both`, the same edge's slot in `upper`

    @staticmethod
    def from_adjacency(adjacency: sp.csr_array, capacity: int) -> "EdgeSlots":
        pattern = adjacency != 0
        upper = SparseRows.from_scipy(sp.triu(pattern), capacity=capacity // 2)
        both = SparseRows.from_scipy(pattern, capacity=capacity)
        (upper_slots, upper_keys), (slots, keys) = map(_filled_slots, (upper, both))
        origin = np.zeros(both.columns.size, np.int32)
        origin[slots] = upper_slots[np.searchsorted(upper_keys, keys)]
        return EdgeSlots(upper, both, jax.device_put(origin.reshape(-1, WIDTH)))


def _filled_slots(matrix: SparseRows) -> tuple[np.ndarray, np.ndarray]:
    """The slots in use, and the key of the pair in each."""
    columns = np.asarray(matrix.columns).ravel()
    slots = np.flatnonzero(columns < matrix.shape[1])
    pairs = np.column_stack([np.asarray(matrix.owner)[slots // WIDTH], columns[slots]])
    return slots, pair_keys(pairs, matrix.shape[1])


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class LinkLoss:
    edges: EdgeSlots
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
        capacity = max(capacity, adjacency.nnz)
        present = np.ones(size, bool) if present is None else present
        width = min(size, max(16, 8 * -(-capacity // (16 * size))))
        slots = width * -(-size // width)
        shuffled = np.random.default_rng(0).permutation(slots).astype(np.int32)
        people = int(present.sum())
        sampled = (people * (people - 1) - adjacency.nnz) * width / slots
        return LinkLoss(
            EdgeSlots.from_adjacency(adjacency, capacity),
            jax.device_put(present),
            jax.device_put(shuffled),
            jax.device_put(np.int32(np.argsort(shuffled))),
            edge_weight=2 * scale / max(adjacency.nnz, 1),
            non_edge_weight=scale / sampled if sampled else 0.0,
            width=width,
        )

    def __call__(self, embeddings: Array, key: Array) -> Array:
        size = len(embeddings)
        slots = len(self.shuffled)
        offset = jax.random.randint(key, (), 0, slots)
        embeddings = jnp.where(self.present[:, None], embeddings, 0)
        padded = jnp.pad(embeddings, ((0, slots - size), (0, 0)))
        present = jnp.pad(self.present, (0, slots - size))
        rows = jnp.arange(slots).reshape(-1, self.width)
        cols = jnp.roll(self.shuffled, offset).reshape(rows.shape)
        ours = padded.reshape(*rows.shape, -1)
        logits = jnp.einsum("bid,bjd->bij", ours, padded[cols], precision="highest")
        counts = present[rows][:, :, None] & present[cols][:, None, :]
        counts &= rows[:, :, None] != cols[:, None, :]
        non_edges = jnp.where(counts & ~self._edges_drawn(offset), softplus(logits), 0).sum()
        edges = _edge_loss(embeddings, self.edges)
        return self.edge_weight * edges + self.non_edge_weight * non_edges

    def _edges_drawn(self, offset: Array) -> Array:
        """Which entries of the sampled blocks are true edges."""
        slots = len(self.shuffled)
        edges = self.edges.both
        # Where each node stands among the columns; unused slots of `edges` stand nowhere.
        places = jnp.append((self.place[: edges.shape[1]] + offset) % slots, slots)
        rows = edges.owner[:, None]
        within = take(places, edges.columns) - rows // self.width * self.width
        is_drawn = (within >= 0) & (within < self.width)
        entries = jnp.zeros(slots * self.width, bool).at[
            jnp.where(is_drawn, rows * self.width + within, -1)
        ]
        marked = entries.set(True, mode="drop", wrap_negative_indices=False)
        return marked.reshape(-1, self.width, self.width)


def _edge_terms(embeddings: Array, *chunks: Array) -> tuple[Array, Array]:
    def terms(owner: Array, columns: Array, is_edge: Array) -> tuple[Array, Array]:
        logits = jnp.einsum(
            "cd,cwd->cw", embeddings[owner], embeddings[columns], precision="highest"
        )
        return is_edge * softplus(-logits), -jax.nn.sigmoid(-logits)

    # Small blocks keep the gathered rows in the cache.
    return map_rows(terms, 32 * WIDTH * embeddings.shape[1], *chunks)


def _edge_loss_and_slopes(
    embeddings: Array, edges: EdgeSlots
) -> tuple[Array, tuple[Array, SparseRows]]:
    upper = edges.upper
    losses, slopes = map_shards(_edge_terms, embeddings, upper.owner, upper.columns, upper.values)
    values = edges.both.values * take(slopes.ravel(), edges.origin)
    return losses.sum(), (embeddings, replace(edges.both, values=values))


@jax.custom_vjp
def _edge_loss(embeddings: Array, edges: EdgeSlots) -> Array:
    return _edge_loss_and_slopes(embeddings, edges)[0]


# The slopes form a symmetric matrix, so the gradient is one sparse product and needs no scatter.
_edge_loss.defvjp(_edge_loss_and_slopes, lambda saved, g: (g * (saved[1] @ saved[0]), None))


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
        is_real = self.scope.pool.includes(jnp.arange(len(embeddings)))[:, None]
        centred = jnp.where(is_real, embeddings - embeddings.mean(axis=0, where=is_real)[None], 0)
        mapped = full_dot(embeddings, full_dot(centred.T, centred.T) / is_real.sum())
        scales = jax.lax.rsqrt((embeddings * mapped).sum(axis=1, keepdims=True) + 1e-12)
        rows, lists, weights = self.scope.drawn_peers(embeddings, key, COMPARED)
        own = (scales * mapped)[rows]
        others = scales * embeddings
        with_peers = (weights * (own[:, None, :] * others[lists]).sum(axis=2)).sum()
        with_anybody = (own * others.mean(axis=0, where=is_real)[None]).sum(axis=1)
        return (1 - with_peers) / (1 - (weights.sum(axis=1) * with_anybody).sum() + 1e-6)
