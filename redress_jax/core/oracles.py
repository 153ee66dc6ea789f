"""The oracle, which says how similar two nodes really are, and its search for their peers."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.tree_util import Partial
from jax.typing import ArrayLike

from redress_jax.core.arrays import Scorer, checked_indices, is_traced, map_rows
from redress_jax.core.layout import fits_accelerator
from redress_jax.core.search.choice import search, tree_beats_scan
from redress_jax.core.search.lists import Eligibility, Neighbors, TieOrder, random_tie_order
from redress_jax.core.search.tree import tree_peers
from redress_jax.core.sharding import mappable
from redress_jax.core.sources import DenseCosine, DenseMatrix, Source
from redress_jax.errors import InputError

# Up to this many nodes (256 MiB), `prepare` stores the matrix of a source with costly pairs. An
# accelerator, which is slow to gather pairs' rows, stores any that fits.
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
    # Where `nodes` may repeat or be out of range: which node each one is, or -1 if it is none.
    identities: Array | None = None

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
          nodes: indices to restrict the oracle to. Pass `outputs[nodes]` with it. They may repeat:
            the copies of a node are not each other's peers. Hide padding with the loss's `mask`.
        """
        oracle = self if nodes is None else restrict(self, nodes)
        k = list_length(k, node_count(oracle))
        oracle = oracle if is_prepared(oracle, k) else prepare_within(oracle, k, Eligibility())
        assert oracle.ideal is not None
        if not is_traced(oracle.ideal):
            check_similarities(oracle.ideal.scores)
        return oracle

    def peers(self, k: int = 10) -> tuple[Array, Array]:
        """The indices and similarities [n, k] of each node's most similar others, closest first.

        Where nodes tie for the last places, each node draws among them by a fixed lot of its own.

        >>> import redress_jax as rj
        >>> indices, similarities = rj.cosine_oracle([[1, 0], [0, 2], [3, 4]]).peers(k=1)
        >>> indices.tolist(), f"{similarities[0, 0]:.1f}"
        ([[2], [2], [1]], '0.8')
        """
        found = self.prepare(k).ideal
        exist = nodes_exist(self, None)
        assert found is not None
        return found.indices[:, :k], jnp.where(exist, found.scores[:, :k], jnp.nan)


def node_count(oracle: Oracle) -> int:
    return oracle.source.size if oracle.nodes is None else oracle.nodes.shape[-1]


def list_length(k: int, size: int) -> int:
    """The length of the lists among `size` nodes: k, or all the others if they are fewer."""
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"`k` must be a whole number of at least 1, static under jit, not {k!r}.")
    if size < 2:
        raise InputError(f"Ranking needs at least 2 nodes, but there are {size}.")
    return min(int(k), size - 1)


def check_similarities(values: ArrayLike) -> None:
    """Refuses NaN and infinity, with which a source marks a similarity that is out of range."""
    if not np.isfinite(values).all():
        raise InputError("Some of the oracle's similarities are NaN or outside [0, 1].")


def restrict(oracle: Oracle, nodes: Any) -> Oracle:
    """The unprepared oracle among `nodes` alone, numbered in their order."""
    indices = checked_indices("nodes", nodes, node_count(oracle))
    identities = None
    if is_traced(nodes) or oracle.identities is not None or len(np.unique(nodes)) < len(indices):
        named = indices if oracle.identities is None else oracle.identities[indices]
        identities = jnp.where((indices >= 0) & (indices < node_count(oracle)), named, -1)
        indices = jnp.where(identities < 0, 0, indices)
    return Oracle(oracle.source, _in_source(oracle, indices), identities=identities)


def nodes_exist(oracle: Oracle, mask: Array | None) -> Array | bool:
    """Whether all unmasked nodes were in range when the oracle was restricted under a trace."""
    if oracle.identities is None:
        return True
    return jnp.all(oracle.identities >= 0, where=mask)


def similarities_to(oracle: Oracle, cols: Array) -> Scorer:
    """`Source.against`, in the oracle's own numbering of the nodes.

    NaN becomes infinity, so that a search finds it. A maximum or a `top_k` may skip a NaN.
    """
    against = lax.stop_gradient(oracle.source).against(_in_source(oracle, cols))

    def similarities(rows: Array) -> Array:
        block = against(_in_source(oracle, rows))
        return jnp.where(jnp.isnan(block), jnp.inf, block)

    return similarities


def pair_similarities(oracle: Oracle, rows: Array, cols: Array) -> Array:
    """Similarities of `rows` [b] to their own `cols` [b, k]."""
    source = lax.stop_gradient(oracle.source)
    return source.pairs(_in_source(oracle, rows), _in_source(oracle, cols))


def is_prepared(oracle: Oracle, k: int) -> bool:
    return oracle.ideal is not None and oracle.ideal.indices.shape[-1] >= k


def prepare_within(
    oracle: Oracle, k: int, eligible: Eligibility, ties: TieOrder | None = None
) -> Oracle:
    """The oracle with each node's top k among the `eligible`. It serves no others."""
    size = node_count(oracle)
    everyone = jnp.asarray(np.arange(size, dtype=np.int32))
    ties = ties or random_tie_order(size)
    fits = size <= MAX_STORED_NODES or fits_accelerator(size, size)
    if fits and not oracle.source.has_cheap_pairs:
        matrix = DenseMatrix(_block(oracle, everyone, everyone))
        oracle = Oracle(matrix, identities=oracle.identities)
    is_plain = (
        eligible.is_everyone and oracle.identities is None and not is_traced(oracle, everyone)
    )
    unit = rows_for_tree(oracle) if is_plain else None
    if unit is None:
        return replace(oracle, ideal=_search(oracle, everyone, k, eligible, ties))
    indices, scores = tree_peers(unit, k, ties)
    unsettled = np.flatnonzero(indices[:, 0] < 0)
    if len(unsettled):
        # Rounding their number up keeps the compiled shapes few.
        rows = np.resize(np.int32(unsettled), len(unsettled) + -len(unsettled) % 256)
        indices[rows], scores[rows], _ = jax.device_get(_search(oracle, rows, k, eligible, ties))
    found = jax.device_put((indices, scores, np.ones(indices.shape, bool)))
    return replace(oracle, ideal=Neighbors(*found))


def rows_for_tree(oracle: Oracle) -> np.ndarray | None:
    """The oracle's unit rows, if it is a cosine that a k-d tree searches faster than a scan."""
    source = oracle.source
    size = node_count(oracle)
    if type(source) is not DenseCosine or not tree_beats_scan(size, source.unit.shape[1]):
        return None
    unit = np.asarray(source.unit if oracle.nodes is None else source.unit[oracle.nodes])
    return unit if np.isfinite(unit).all() else None


def top_peers(oracle: Oracle, rows: Array, k: int, eligible: Eligibility) -> Neighbors:
    """The oracle's top k for each of `rows` within `eligible`: stored ones, if it is prepared."""

    def searched() -> Neighbors:
        return _search(oracle, rows, k, eligible, random_tie_order(node_count(oracle)))

    if not is_prepared(oracle, k):
        return searched()
    stored = jax.tree.map(lambda part: lax.stop_gradient(part[rows, :k]), oracle.ideal)
    if eligible.mask is None and eligible.segments is None:
        return stored
    # The stored lists hold unless somebody on an unmasked node's list is not eligible.
    allowed = eligible.allows(rows, stored.indices)
    holds = jnp.all(allowed, where=stored.valid & eligible.includes(rows)[:, None])
    kept = Neighbors(stored.indices, jnp.where(allowed, stored.scores, 0), stored.valid & allowed)
    return lax.cond(holds, lambda: kept, searched)


def _in_source(oracle: Oracle, indices: Array) -> Array:
    return indices if oracle.nodes is None else oracle.nodes[indices]


@jax.jit
@mappable
def _block(oracle: Oracle, rows: Array, cols: Array) -> Array:
    source = lax.stop_gradient(oracle.source)
    block = partial(source.block, cols=_in_source(oracle, cols))
    return map_rows(block, source.row_cost(len(cols)) or len(cols), _in_source(oracle, rows))


@partial(jax.jit, static_argnames="k")
@mappable
def _search(
    oracle: Oracle, rows: Array, k: int, eligible: Eligibility, ties: TieOrder
) -> Neighbors:
    against = Partial(similarities_to, oracle)
    eligible = eligible._replace(identities=oracle.identities)
    found = search(
        against, rows, k, eligible, ties, row_cost=oracle.source.row_cost(len(ties.order))
    )
    return found._replace(scores=jnp.where(found.scores == jnp.inf, jnp.nan, found.scores))
