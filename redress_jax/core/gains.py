"""DCG and ERR of ranked lists, and their change when two entries swap places.

Every function takes the oracle's similarities along each list, [rows, k], best rank first.
Swaps come back as [k, k, rows], for each two ranks a and b: with the rows last, the work on
pairs is vectorised.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

MAX_RELEVANCE = 10  # The paper grades a similarity s as the relevance 10 s.

# A NumPy array stays one, and keeps its precision.
AnyArray = TypeVar("AnyArray", Array, np.ndarray)


def gains(similarity: AnyArray) -> AnyArray:
    """2^r - 1, for the relevance r = 10 s."""
    powers = MAX_RELEVANCE * math.log(2) * similarity
    if isinstance(powers, np.ndarray):
        return np.expm1(powers)
    # Unless asked, a TPU may be off by thousands of units in the last place.
    exact = partial(lax.expm1, accuracy=lax.AccuracyMode.HIGHEST)
    return lax.platform_dependent(powers, tpu=exact, default=lax.expm1)


def discounts(k: int) -> np.ndarray:
    """1 / log2(p + 1) for the ranks p from 1 to k. NumPy's logarithm is more exact than a TPU's."""
    return 1 / np.log2(np.arange(k) + 2)


def discounted_gains(similarity: AnyArray) -> AnyArray:
    found = gains(similarity)
    return found * discounts(found.shape[1]).astype(found.dtype)[None, :]


def dcg(similarity: AnyArray) -> AnyArray:
    return discounted_gains(similarity).sum(axis=1)


def differences(values: Array) -> Array:
    """[k, k, rows]: the value at rank a, less that at rank b."""
    by_rank = values.T
    return by_rank[:, None, :] - by_rank[None, :, :]


def _dcg_swaps(similarity: Array) -> Array:
    by_rank = jnp.asarray(discounts(similarity.shape[1])[None, :], similarity.dtype)
    return jnp.abs(differences(gains(similarity)) * differences(by_rank))


def _cascade(similarity: Array, top: Array | int) -> tuple[Array, Array, Array]:
    """ERR's model of a reader who goes down the list and stops when satisfied.

    For each rank: the probability of stopping there, that of passing it, and the probability of
    reaching it divided by the rank. `top` is the similarity that counts as fully relevant.
    """
    # For a plain number, the host works out this power.
    stop = gains(similarity) * 2.0 ** (-MAX_RELEVANCE * top)
    passed = 1 - stop
    reached = jnp.cumulative_prod(passed[:, :-1], axis=1, include_initial=True)
    return stop, passed, reached / jnp.arange(1, stop.shape[1] + 1, dtype=stop.dtype)[None, :]


def _err(similarity: Array, top: Array | int = 1) -> Array:
    stop, _, weight = _cascade(similarity, top)
    return (stop * weight).sum(axis=1)


def _err_swaps(similarity: Array, top: Array | int = 1) -> Array:
    """Swapping ranks a < b changes only the terms from a to b, which has a closed form."""
    stop, passed, weight = _cascade(similarity, top)
    # Sums from the end stay accurate when divided by a small probability of passing.
    onward = lax.cumsum(stop * weight, axis=1, reverse=True)
    after = jnp.pad(onward[:, 1:], ((0, 0), (0, 1)))
    between = after.T[:, None, :] - onward.T[None, :, :]
    if_moved_down = (between + weight.T[None, :, :]) / passed.T[:, None, :]
    changes = jnp.abs(differences(stop) * (if_moved_down - weight.T[:, None, :]))
    a_is_before_b = np.triu(np.ones((stop.shape[1],) * 2, bool), 1)[:, :, None]
    return jnp.where(a_is_before_b, changes, changes.swapaxes(0, 1))


def _best(similarity: Array) -> Array:
    return similarity.max(axis=1, keepdims=True)


class Metric(NamedTuple):
    """A measure of ranking quality, in the two forms that metrics and losses need."""

    value: Callable[[Array], Array]  # [rows]
    swaps: Callable[[Array], Array]  # [k, k, rows], absolute
    is_normalised: bool  # whether both are divided by the ideal DCG


NDCG = Metric(dcg, _dcg_swaps, is_normalised=True)
ERR = Metric(_err, _err_swaps, is_normalised=False)
# The paper scales by the best relevance in the list, which rewards equally irrelevant neighbours.
# It serves only for comparisons with the paper's tables.
PAPER_ERR = Metric(
    lambda similarity: _err(similarity, _best(similarity)),
    lambda similarity: _err_swaps(similarity, _best(similarity)),
    is_normalised=False,
)
METRICS = {"ndcg": NDCG, "err": ERR}
