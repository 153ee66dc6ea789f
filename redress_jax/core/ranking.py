"""What every loss and metric starts from: checked arguments, and each node's ranked list."""

import warnings
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array, lax
from jax.tree_util import Partial
from jax.typing import ArrayLike

from redress_jax.core.arrays import as_float, checked_indices, is_traced, replicated
from redress_jax.core.builders import matrix_oracle
from redress_jax.core.neighbors import Neighbors, Pool, shared_search
from redress_jax.core.oracles import (
    Oracle,
    has_distinct_nodes,
    is_prepared,
    list_length,
    node_count,
    pair_similarities,
)
from redress_jax.core.pruning import pruned_search, suits_pruning
from redress_jax.core.sharding import shard_count
from redress_jax.core.similarity import Space, output_space
from redress_jax.errors import InputError

# From this many nodes on, searching the oracle in every call is worth a warning.
WARN_UNPREPARED_FROM = 4096
CHEAP_UP_TO_WIDTH = 32


class Request(NamedTuple):
    """The array arguments of a loss or metric."""

    outputs: Array  # [n, d]
    oracle: Oracle
    rows: Array  # the nodes that rank
    pool: Pool

    def ranks(self) -> Array:
        """Which of `rows` are unmasked."""
        return self.pool.shares(self.rows, self.rows[:, None])[:, 0]

    def finite_outputs(self) -> Array:
        """The outputs with masked rows and non-finite values at 0; `finish` reports the latter."""
        return jnp.where(jnp.isfinite(self._unmasked()), self._unmasked(), 0)

    def space(self, similarity: str) -> Space:
        return output_space(self.finite_outputs(), similarity)

    def finish(self, values: Array) -> Array:
        """Per-row `values` with masked rows at 0, and NaN throughout if the input was unusable."""
        in_range = (self.rows >= 0) & (self.rows < len(self.outputs))
        is_usable = jnp.isfinite(self._unmasked()).all() & in_range.all()
        is_usable &= has_distinct_nodes(self.oracle, self.pool)
        # A product, so that gradients turn NaN too.
        return jnp.where(self.ranks(), values * jnp.where(is_usable, 1, jnp.nan), 0)

    def reduce(self, values: Array, reduction: str) -> Array:
        values = self.finish(values)
        if reduction == "none":
            return values
        if reduction == "sum":
            return values.sum()
        if reduction == "mean":
            return values.sum() / jnp.maximum(self.ranks().sum(), 1)
        raise InputError(f"`reduction` must be 'mean', 'sum' or 'none', not {reduction!r}.")

    def _unmasked(self) -> Array:
        mask = self.pool.mask
        return self.outputs if mask is None else jnp.where(mask[:, None], self.outputs, 0)


def check_request(
    outputs: ArrayLike,
    oracle: Any,
    k: int,
    mask: ArrayLike | None = None,
    segments: ArrayLike | None = None,
    anchors: ArrayLike | None = None,
    *,
    needs_peers: bool = True,
) -> tuple[Request, int]:
    """The checked arguments, and the length of the lists."""
    points = as_float(outputs)
    if points.ndim not in (1, 2) or points.shape[1:] == (0,):
        raise InputError(
            f"`outputs` must be [n, d] or [n], but has shape {points.shape}. "
            "For a stack of graphs, use `jax.vmap`."
        )
    size = len(points)
    k = list_length(k, size)
    pool = Pool(
        _per_node("mask", mask, size, jnp.bool), _per_node("segments", segments, size, jnp.integer)
    )
    if not isinstance(oracle, Oracle):
        oracle = matrix_oracle(_without_masked(oracle, mask, size))
    elif (
        needs_peers
        and anchors is None
        and size >= WARN_UNPREPARED_FROM
        and not is_prepared(oracle, k)
    ):
        warnings.warn(
            f"The oracle is searched among {size:,} nodes in every call. "
            f"Call `oracle = oracle.prepare(k={k})` once, outside the step.",
            stacklevel=3,
        )
    if node_count(oracle) != size:
        raise InputError(
            f"The oracle has shape ({node_count(oracle)}, {node_count(oracle)}), but `outputs` has "
            f"{size} rows. With an oracle prepared on `nodes`, pass `outputs[nodes]`."
        )
    oracle = replicated(oracle)
    has_distinct_nodes(oracle, pool)
    everyone = jnp.arange(size, dtype=jnp.int32)
    rows = everyone if anchors is None else checked_indices("anchors", anchors, size)
    return Request(points.reshape(size, -1), oracle, rows, pool), k


def predicted_lists(
    request: Request, space: Space, k: int, *, is_repeated: bool = False
) -> Neighbors:
    """Each row's k nearest nodes by output, scored with the oracle's similarity to them."""
    rows, pool, (size, width) = request.rows, request.pool, request.outputs.shape

    def in_full() -> Neighbors:
        order = Partial(type(space).order, space)
        return shared_search(order, rows, size, k, pool, is_cheap=width <= CHEAP_UP_TO_WIDTH)

    def pruned() -> Neighbors:
        return jax.tree.map(lambda part: part[rows], pruned_search(space, k))

    is_whole = len(rows) >= size and pool.is_everyone and shard_count() == 1
    if is_whole and suits_pruning(size, width, k, is_repeated=is_repeated):
        found = lax.platform_dependent(cpu=pruned, default=in_full)
    else:
        found = in_full()
    truth = pair_similarities(request.oracle, rows, found.indices)
    return found._replace(scores=jnp.where(found.valid, truth, 0))


def _per_node(name: str, values: ArrayLike | None, size: int, kind: Any) -> Array | None:
    if values is None:
        return None
    array = replicated(jnp.asarray(values))
    if array.shape != (size,) or not jnp.issubdtype(array.dtype, kind):
        raise InputError(
            f"`{name}` must be of type {kind.__name__} and shape ({size},), but is of type "
            f"{array.dtype} and shape {array.shape}."
        )
    return array


def _without_masked(matrix: Any, mask: Any, size: int) -> Any:
    """A plain matrix with its masked rows and columns at 0, since padding may hold anything."""
    is_sparse = sp.issparse(matrix) or hasattr(matrix, "nse")
    if mask is None or is_sparse or np.shape(matrix) != (size, size):
        return matrix
    xp: Any = jnp if is_traced(matrix, mask) else np
    return xp.where(xp.outer(xp.asarray(mask), xp.asarray(mask)), xp.asarray(matrix), 0)
