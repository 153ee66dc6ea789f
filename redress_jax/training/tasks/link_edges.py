"""The edges of the link loss, in the two layouts of `core/layout.py`. Both give the same values.

Each has `loss`, the cross-entropy summed over the undirected edges, and `among`, which tells which
of the sampled pairs are edges.
"""

from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array

from redress_jax.core.arrays import full_dot, map_rows, softplus, take
from redress_jax.core.graphs import pair_keys
from redress_jax.core.layout import fits_accelerator
from redress_jax.core.sharding import map_shards
from redress_jax.core.sparse import WIDTH, SparseRows

# A block of edges takes this share of the usual size, which keeps its gathered rows in the cache.
EDGE_BLOCK_SHARE = 1 / 32


class SampledPairs(NamedTuple):
    """Blocks of pairs, in which each run of `width` slots meets `width` other slots."""

    rows: Array  # [blocks, width]: all slots in order, which are the nodes and then padding
    cols: Array  # [blocks, width]: all slots, shuffled
    places: Array  # [slots]: where each slot stands in the flattened `cols`


def pack_edges(adjacency: sp.csr_array, capacity: int) -> "DenseEdges | SparseEdges":
    """`capacity` is as in `packed_graph`."""
    pattern = adjacency != 0
    if fits_accelerator(*adjacency.shape) and not capacity:
        return DenseEdges(jax.device_put(pattern.toarray()))
    return SparseEdges.of(pattern, max(capacity, adjacency.nnz))


class DenseEdges(NamedTuple):
    is_edge: Array  # [n, n]

    def loss(self, embeddings: Array) -> Array:
        def row_losses(own: Array, is_edge: Array) -> Array:
            logits = full_dot(own, embeddings)
            return jnp.where(is_edge, softplus(-logits), 0).sum(axis=1)

        both_ways = map_rows(row_losses, len(embeddings), embeddings, self.is_edge)
        return both_ways.sum() / 2

    def among(self, pairs: SampledPairs) -> Array:
        """[blocks, width, width]"""
        entries = self.is_edge.at[pairs.rows[:, :, None], pairs.cols[:, None, :]]
        return entries.get(mode="fill", fill_value=False)


class SparseEdges(NamedTuple):
    """Each undirected edge once, and again in both directions."""

    upper: SparseRows
    both: SparseRows
    origin: Array  # for each slot of `both`, the same edge's slot in `upper`

    @staticmethod
    def of(pattern: sp.csr_array, capacity: int) -> "SparseEdges":
        upper = SparseRows.from_scipy(sp.triu(pattern), capacity=capacity // 2)
        both = SparseRows.from_scipy(pattern, capacity=capacity)
        upper_slots, upper_keys = _filled_slots(upper)
        slots, keys = _filled_slots(both)
        origin = np.zeros(both.columns.size, np.int32)
        origin[slots] = upper_slots[np.searchsorted(upper_keys, keys)]
        return SparseEdges(upper, both, jax.device_put(origin.reshape(-1, WIDTH)))

    def loss(self, embeddings: Array) -> Array:
        return _sparse_loss(embeddings, self)

    def among(self, pairs: SampledPairs) -> Array:
        """[blocks, width, width], found by one comparison for each edge."""
        blocks, width = pairs.rows.shape
        slots = blocks * width
        # The unused slots of `both` point one past the nodes, and so stand in no block.
        places = jnp.append(pairs.places[: self.both.shape[1]], slots)
        rows = self.both.owner[:, None]
        block_starts = rows // width * width
        within_block = take(places, self.both.columns) - block_starts
        is_drawn = (within_block >= 0) & (within_block < width)
        entries = jnp.where(is_drawn, rows * width + within_block, -1)
        is_edge = jnp.zeros(slots * width, bool)
        is_edge = is_edge.at[entries].set(True, mode="drop", wrap_negative_indices=False)
        return is_edge.reshape(blocks, width, width)


def _filled_slots(matrix: SparseRows) -> tuple[np.ndarray, np.ndarray]:
    """The slots in use, and the key of the pair in each."""
    columns = np.asarray(matrix.columns).ravel()
    slots = np.flatnonzero(columns < matrix.shape[1])
    rows = np.asarray(matrix.owner)[slots // WIDTH]
    pairs = np.column_stack([rows, columns[slots]])
    return slots, pair_keys(pairs, matrix.shape[1])


def _losses_and_slopes(embeddings: Array, *chunks: Array) -> tuple[Array, Array]:
    """Of each slot's edge, and their derivatives by its logit."""

    def of_block(owner: Array, columns: Array, is_edge: Array) -> tuple[Array, Array]:
        own = embeddings[owner]
        theirs = embeddings[columns]
        logits = jnp.einsum("cd,cwd->cw", own, theirs, precision="highest")
        return is_edge * softplus(-logits), -jax.nn.sigmoid(-logits)

    row_size = int(WIDTH * embeddings.shape[1] / EDGE_BLOCK_SHARE)
    return map_rows(of_block, row_size, *chunks)


def _forward(embeddings: Array, edges: SparseEdges) -> tuple[Array, tuple[Array, SparseRows]]:
    upper = edges.upper
    chunks = upper.owner, upper.columns, upper.values
    losses, slopes = map_shards(_losses_and_slopes, embeddings, *chunks)
    both_ways = edges.both.values * take(slopes.ravel(), edges.origin)
    return losses.sum(), (embeddings, replace(edges.both, values=both_ways))


def _backward(saved: tuple[Array, SparseRows], cotangent: Array) -> tuple[Array, None]:
    """The slopes form a symmetric matrix, so the gradient is one product and needs no scatter."""
    embeddings, slopes = saved
    return cotangent * (slopes @ embeddings), None


@jax.custom_vjp
def _sparse_loss(embeddings: Array, edges: SparseEdges) -> Array:
    return _forward(embeddings, edges)[0]


_sparse_loss.defvjp(_forward, _backward)
