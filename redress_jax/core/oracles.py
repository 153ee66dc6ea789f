"""The oracle: who really is similar to whom."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.tree_util import Partial
from jax.typing import ArrayLike

from redress_jax.core.arrays import checked_indices, is_traced, map_rows
from redress_jax.core.neighbors import Neighbors, Pool, shared_search
from redress_jax.core.sources import DenseCosine, DenseMatrix, Source
from redress_jax.core.tree_search import tree_beats_scan, tree_peers
from redress_jax.errors import InputError

# Up to this many nodes (256 MiB), `prepare` stores the matrix of a source with costly pairs.
MAX_STORED_NODES = 8192


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Oracle:
    """Similarities in [0, 1] between nodes. It is a pytree: pass it to jitted functions.

    Build one with `cosine_oracle`, `distance_oracle`, `jaccard_oracle`, `matrix_oracle` or
    `custom_oracle`. Its public methods are `similarity`, `prepare` and `peers`; its fields are
    internal.
    """

    source: Source
    nodes: Array | None = None  # the source's nodes that this oracle is restricted to
    ideal: Neighbors | None = None  # each node's most similar nodes, once prepared
    # Which node each one stands for, or -1 for none, where `prepare` could not rule out repeats.
    origins: Array | None = None
    # Whether each search starts counting at another node, so that ties favour nobody for long.
    rotates_ties: bool = field(default=False, metadata={"static": True})

    def similarity(self, rows: ArrayLike, cols: ArrayLike) -> Array:
        """The [len(rows), len(cols)] block of the similarity matrix.

        >>> import redress_jax as rj
        >>> rj.cosine_oracle([[1, 0], [0, 2], [-3, 0]]).similarity([0], [1, 2]).tolist()
        [[0.5, 0.0]]
        """
        size = node_count(self)
        return _block(
            self, checked_indices("rows", rows, size), checked_indices("cols", cols, size)
        )

    def prepare(self, k: int = 10, nodes: ArrayLike | None = None) -> "Oracle":
        """Find each node's k most similar nodes once, so that losses and metrics need not.

        Args:
          k: the longest list that will be asked for.
          nodes: indices to restrict the oracle to. Pass `outputs[nodes]` with it, and a `mask` that
            hides any repeats, such as a minibatch's padding.
        """
        oracle = self if nodes is None else restrict(self, nodes)
        k = list_length(k, node_count(oracle))
        oracle = oracle if is_prepared(oracle, k) else prepare_within(oracle, k, Pool())
        assert oracle.ideal is not None
        if not is_traced(oracle.ideal) and np.isnan(oracle.ideal.scores).any():
            raise InputError("Some of the oracle's similarities are NaN or outside [0, 1].")
        return oracle

    def peers(self, k: int = 10) -> tuple[Array, Array]:
        """The indices and similarities [n, k] of each node's most similar others, closest first.

        >>> import redress_jax as rj
        >>> indices, similarities = rj.cosine_oracle([[1, 0], [0, 2], [3, 0]]).peers(k=1)
        >>> indices.tolist(), similarities.tolist()
        ([[2], [0], [0]], [[1.0], [0.5], [1.0]])
        """
        found, is_sound = self.prepare(k).ideal, has_distinct_nodes(self, Pool())
        assert found is not None
        return found.indices[:, :k], jnp.where(is_sound, found.scores[:, :k], jnp.nan)


def prepare_within(oracle: Oracle, k: int, pool: Pool) -> Oracle:
    """The oracle with each node's top k within `pool`. It serves that pool alone."""
    size = node_count(oracle)
    everyone = jnp.arange(size, dtype=jnp.int32)
    if size <= MAX_STORED_NODES and not oracle.source.has_cheap_pairs:
        oracle = Oracle(DenseMatrix(_block(oracle, everyone, everyone)), origins=oracle.origins)
    is_plain = pool.is_everyone and not (oracle.rotates_ties or is_traced(oracle, everyone))
    unit = rows_for_tree(oracle) if is_plain else None
    found = _search(oracle, everyone, k, pool) if unit is None else _from_tree(oracle, unit, k)
    return replace(oracle, ideal=found)


def rows_for_tree(oracle: Oracle) -> np.ndarray | None:
    """The oracle's unit rows, if it is a cosine that a k-d tree searches faster than a scan."""
    source, size = oracle.source, node_count(oracle)
    if type(source) is not DenseCosine or not tree_beats_scan(size, source.unit.shape[1]):
        return None
    unit = np.asarray(source.unit if oracle.nodes is None else source.unit[oracle.nodes])
    return unit if np.isfinite(unit).all() else None


def _from_tree(oracle: Oracle, unit: np.ndarray, k: int) -> Neighbors:
    indices, scores = tree_peers(unit, k)
    if len(left := np.flatnonzero(indices[:, 0] < 0)):
        # Whole batches, so that few shapes are compiled.
        rows = np.resize(np.int32(left), 256 * -(-len(left) // 256))
        indices[rows], scores[rows], _ = jax.device_get(_search(oracle, rows, k, Pool()))
    return jax.device_put(Neighbors(indices, scores, np.ones(indices.shape, bool)))  # type: ignore[arg-type]


def node_count(oracle: Oracle) -> int:
    return oracle.source.size if oracle.nodes is None else oracle.nodes.shape[-1]


def list_length(k: int, size: int) -> int:
    """The length of the lists among `size` nodes: k, or all the others if they are fewer."""
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"`k` must be a whole number of at least 1, static under jit, not {k!r}.")
    if size < 2:
        raise InputError(f"Ranking needs at least 2 nodes, but there are {size}.")
    return min(int(k), size - 1)


def restrict(oracle: Oracle, nodes: Any) -> Oracle:
    """The unprepared oracle among `nodes` alone, numbered in their order."""
    indices = checked_indices("nodes", nodes, node_count(oracle))
    origins = None
    if is_traced(nodes) or oracle.origins is not None or len(np.unique(nodes)) < len(indices):
        stands_for = indices if oracle.origins is None else oracle.origins[indices]
        origins = jnp.where((indices >= 0) & (indices < node_count(oracle)), stands_for, -1)
        indices = jnp.where(origins < 0, 0, indices)
    return Oracle(oracle.source, _in_source(oracle, indices), origins=origins)


def has_distinct_nodes(oracle: Oracle, pool: Pool) -> Array | bool:
    """Whether every node in `pool` exists and none can rank a copy of itself. Refuses if known."""
    if oracle.origins is None:
        return True
    mask = jnp.ones(len(oracle.origins), bool) if pool.mask is None else pool.mask
    keys = [oracle.origins, *([] if pool.segments is None else [pool.segments]), mask]
    *keys, counts = lax.sort(keys, num_keys=len(keys))
    is_copy = jnp.all(jnp.stack([key[1:] == key[:-1] for key in keys]), axis=0) & counts[:-1]
    is_sound = ~is_copy.any() & ~(mask & (oracle.origins < 0)).any()
    if not is_traced(is_sound) and not is_sound:
        raise InputError(
            "The `nodes` that the oracle was prepared on have repeats or lie out of range, so a "
            "node would rank itself. If they are padding, hide them with `mask`."
        )
    return is_sound


def is_prepared(oracle: Oracle, k: int) -> bool:
    return oracle.ideal is not None and oracle.ideal.indices.shape[-1] >= k


def pair_similarities(oracle: Oracle, rows: Array, cols: Array) -> Array:
    """Similarities of `rows` [b] to their own `cols` [b, k]."""
    source = lax.stop_gradient(oracle.source)
    return source.pairs(_in_source(oracle, rows), _in_source(oracle, cols))


def peers(oracle: Oracle, rows: Array, k: int, pool: Pool) -> Neighbors:
    """The oracle's top k for each of `rows`, within `pool`."""
    if not is_prepared(oracle, k):
        return _search(oracle, rows, k, pool)
    stored = jax.tree.map(lambda part: lax.stop_gradient(part[rows, :k]), oracle.ideal)
    if pool.is_everyone:
        return stored
    # The stored lists hold unless the pool excludes somebody on them.
    allowed = pool.allows(rows, stored.indices)
    ranks = pool.shares(rows, rows[:, None])
    kept = Neighbors(stored.indices, jnp.where(allowed, stored.scores, 0), stored.valid & allowed)
    return lax.cond((allowed | ~ranks).all(), lambda: kept, lambda: _search(oracle, rows, k, pool))


def _in_source(oracle: Oracle, indices: Array) -> Array:
    return indices if oracle.nodes is None else oracle.nodes[indices]


def block_similarities(oracle: Oracle, rows: Array, cols: Array) -> Array:
    """Similarities of `rows` [b] to all `cols` [c], computed at once."""
    source = lax.stop_gradient(oracle.source)
    return source.block(_in_source(oracle, rows), _in_source(oracle, cols))


@jax.jit
def _block(oracle: Oracle, rows: Array, cols: Array) -> Array:
    row_size = oracle.source.row_cost(len(cols)) or len(cols)
    return map_rows(lambda part: block_similarities(oracle, part, cols), row_size, rows)


@partial(jax.jit, static_argnames="k")
def _search(oracle: Oracle, rows: Array, k: int, pool: Pool) -> Neighbors:
    size = node_count(oracle)
    if oracle.rotates_ties:
        shift = (rows.astype(jnp.uint32).sum() % size).astype(jnp.int32)
        order = (jnp.arange(size, dtype=jnp.int32) + shift) % size
        rotated = Oracle(oracle.source, _in_source(oracle, order))
        pool = jax.tree.map(lambda part: part[order], pool)
        found = _search(rotated, (rows - shift) % size, k, pool)
        return found._replace(indices=order[found.indices])
    score = Partial(block_similarities, oracle)
    return shared_search(score, rows, size, k, pool, row_cost=oracle.source.row_cost(size))
