"""What every loss and metric starts from: checked arguments, and each node's ranked list."""

import warnings
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array, lax
from jax.typing import ArrayLike
from jraph import GraphsTuple

from redress_jax.core.arrays import checked_indices, is_traced, replicated
from redress_jax.core.builders import is_jax_sparse, matrix_oracle
from redress_jax.core.oracles import (
    Oracle,
    is_prepared,
    list_length,
    node_count,
    nodes_exist,
    pair_similarities,
)
from redress_jax.core.search.approximate import approximate_search
from redress_jax.core.search.choice import search_outputs
from redress_jax.core.search.lists import Eligibility, Neighbors
from redress_jax.core.similarity import Space, as_outputs, output_space
from redress_jax.errors import InputError

# From this many nodes on, searching the oracle in every call is worth a warning.
WARN_UNPREPARED_FROM = 4096


class RankingInputs(NamedTuple):
    """The array arguments of a loss or metric."""

    outputs: Array  # [n, d]
    oracle: Oracle
    rows: Array  # the nodes that rank
    eligible: Eligibility

    def finite_outputs(self) -> Array:
        """The outputs with masked rows and non-finite values at 0; `finish` reports the latter."""
        return jnp.where(jnp.isfinite(self._unmasked()), self._unmasked(), 0)

    def space(self, similarity: str) -> Space:
        return output_space(self.finite_outputs(), similarity)

    def finish(self, values: Array) -> Array:
        """Per-row `values` with masked rows at 0, and NaN throughout if the input was unusable."""
        # Adding these zeros and NaNs compiles far sooner than a search for any fault would.
        in_range = (self.rows >= 0) & (self.rows < len(self.outputs))
        nan_if_out_of_range = jnp.where(in_range, 0, jnp.nan).sum()
        nan_if_not_finite = (0 * lax.stop_gradient(self._unmasked())).sum()
        nan_if_absent = jnp.where(nodes_exist(self.oracle, self.eligible.mask), 0, jnp.nan)
        # Multiplying by NaN makes the gradients NaN too, which selecting it would not.
        one_or_nan = 1 + nan_if_out_of_range + nan_if_not_finite + nan_if_absent
        return jnp.where(self.eligible.includes(self.rows), values * one_or_nan, 0)

    def reduce(self, values: Array, reduction: str) -> Array:
        values = self.finish(values)
        if reduction == "none":
            return values
        if reduction == "sum":
            return values.sum()
        if reduction == "mean":
            return values.sum() / jnp.maximum(self.eligible.includes(self.rows).sum(), 1)
        raise InputError(f"`reduction` must be 'mean', 'sum' or 'none', not {reduction!r}.")

    def _unmasked(self) -> Array:
        mask = self.eligible.mask
        return self.outputs if mask is None else jnp.where(mask[:, None], self.outputs, 0)


def check_inputs(
    outputs: ArrayLike | GraphsTuple,
    oracle: Any,
    k: int,
    mask: ArrayLike | None = None,
    segments: ArrayLike | None = None,
    anchors: ArrayLike | None = None,
    *,
    needs_peers: bool = True,
    name: str = "outputs",
) -> tuple[RankingInputs, int]:
    """The checked arguments, and the length of the lists. `name` is that of the first argument."""
    points = as_outputs(outputs)
    size = len(points)
    k = list_length(k, size)
    eligible = Eligibility(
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
            f"The oracle has shape ({node_count(oracle)}, {node_count(oracle)}), but `{name}` has "
            f"{size} rows. With an oracle prepared on `nodes`, pass `{name}[nodes]`."
        )
    oracle = replicated(oracle)
    eligible = eligible._replace(identities=oracle.identities)
    everyone = jnp.arange(size, dtype=jnp.int32)
    rows = everyone if anchors is None else checked_indices("anchors", anchors, size)
    return RankingInputs(points, oracle, rows, eligible), k


def predicted_lists(
    inputs: RankingInputs,
    space: Space,
    k: int,
    *,
    is_repeated: bool = False,
    approximate: bool = False,
) -> Neighbors:
    """Each row's k nearest nodes by output, scored with the oracle's similarity to them."""
    search = approximate_search if approximate else partial(search_outputs, is_repeated=is_repeated)
    found = search(space, inputs.rows, k, inputs.eligible)
    truth = pair_similarities(inputs.oracle, inputs.rows, found.indices)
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
    is_sparse = sp.issparse(matrix) or is_jax_sparse(matrix)
    if mask is None or is_sparse or np.shape(matrix) != (size, size):
        return matrix
    xp: Any = jnp if is_traced(matrix, mask) else np
    return xp.where(xp.outer(xp.asarray(mask), xp.asarray(mask)), xp.asarray(matrix), 0)
