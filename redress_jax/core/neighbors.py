"""Exact top-k search, in blocks, over any score that can be computed a block at a time."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.tree_util import Partial

from redress_jax.core.arrays import block_rows, map_blocks
from redress_jax.core.sharding import map_shards

# Candidates scored at once. Wider tiles would leave too few rows for an efficient product.
TILE, ACCELERATOR_TILE = 20_480, 2**20
# Up to this k, XLA has a fast GPU kernel for rows of 1,024 or more. It sorts narrower ones, so a
# GPU is better off without the first stage.
GPU_MAX_K = 16
LANES = 128  # of a TPU's vector registers


class Pool(NamedTuple):
    """Who may rank whom: unmasked nodes of one segment, and never a node itself."""

    mask: Array | None = None
    segments: Array | None = None

    @property
    def is_everyone(self) -> bool:
        return self.mask is None and self.segments is None

    def shares(self, rows: Array, cols: Array) -> Array:
        """Whether each of `rows` [b] is in one pool with `cols` ([b, c] or [1, c])."""
        shared = jnp.ones((len(rows), cols.shape[1]), bool)
        if self.mask is not None:
            shared &= self.mask[rows][:, None] & self.mask[cols]
        if self.segments is not None:
            shared &= self.segments[rows][:, None] == self.segments[cols]
        return shared

    def allows(self, rows: Array, cols: Array) -> Array:
        return self.shares(rows, cols) & (rows[:, None] != cols)


class Neighbors(NamedTuple):
    """Ranked lists, each field [rows, k]. Where a pool is too small, the tail is not `valid`."""

    indices: Array
    scores: Array
    valid: Array


def search(
    score: Callable[[Array, Array], Array],
    rows: Array,
    size: int,
    k: int,
    pool: Pool,
    *,
    row_cost: int | None = None,
    is_cheap: bool = False,
) -> Neighbors:
    """The k highest-scoring of `size` candidates for each row, ties going to the lower index.

    Args:
      score: maps indices [b] and [c] to their [b, c] scores.
      rows: the nodes that rank.
      size: the number of candidates, more than k.
      k: the length of each list.
      pool: who may be listed.
      row_cost: for a score that costs the same however few columns are asked for, the numbers
        that it holds per row. All candidates are then scored at once.
      is_cheap: whether scores take about as long to compute as to read. A CPU then works in
        smaller blocks, which it reads from a nearer cache.
    """
    scan_on = partial(scan, score, rows, size, k, pool, row_cost=row_cost, is_cheap=is_cheap)
    scores, indices = lax.platform_dependent(
        cpu=partial(scan_on, "cpu"), default=partial(scan_on, "accelerator")
    )
    valid = scores != -jnp.inf
    return Neighbors(jnp.where(valid, indices, 0), jnp.where(valid, scores, 0), valid)


def shared_search(
    score: Partial, rows: Array, size: int, k: int, pool: Pool, **costs: Any
) -> Neighbors:
    """`search`, with the rows split between the devices of the mesh in force, if there is one."""

    def search_share(shared: tuple[Partial, Pool], rows: Array) -> Neighbors:
        return search(shared[0], rows, size, k, shared[1], **costs)

    return map_shards(search_share, lax.stop_gradient((score, pool)), rows)


def scan(
    score: Callable[[Array, Array], Array],
    rows: Array,
    size: int,
    k: int,
    pool: Pool,
    platform: str,
    *,
    row_cost: int | None = None,
    is_cheap: bool = False,
) -> tuple[Array, Array]:
    """The scores and indices of `search`, from every candidate, in shapes that suit `platform`."""
    tile = TILE if platform == "cpu" else ACCELERATOR_TILE
    tiles = 1 if row_cost else -(-size // max(tile, 4 * k))
    width = -(-size // tiles)
    group = group_size(width, k, platform)
    width = group * -(-width // group)

    def search_tile(block: Array, start: Array | int) -> tuple[Array, Array]:
        cols = start + jnp.arange(width, dtype=jnp.int32)
        # Repeating the last candidate leaves its group's maximum unchanged.
        scores = score(block, jnp.minimum(cols, size - 1))
        if not pool.is_everyone:
            scores = jnp.where(pool.shares(block, cols[None, :]), scores, -jnp.inf)

        def best(group: int) -> tuple[Array, Array]:
            kept_scores, kept = best_groups(scores, k, group, size - start, platform)
            kept = kept + start
            is_other_node = (kept != block[:, None]) & (kept < size)
            return select(jnp.where(is_other_node, kept_scores, -jnp.inf), kept, k, platform)

        if platform == "cpu" or group == 1 or k > GPU_MAX_K:
            return best(group)
        return lax.platform_dependent(cuda=partial(best, 1), default=partial(best, group))

    def search_block(block: Array) -> tuple[Array, Array]:
        if tiles == 1:
            return search_tile(block, 0)
        starts = width * jnp.arange(tiles, dtype=jnp.int32)
        found = lax.map(lambda start: search_tile(block, start), starts)
        scores, indices = (part.swapaxes(0, 1).reshape(len(block), tiles * k) for part in found)
        return select(scores, indices, k, platform)

    row_size = 2 * width if is_cheap and platform == "cpu" else max(width, row_cost or 0)
    return map_blocks(search_block, block_rows(row_size, platform), rows)


def group_size(width: int, k: int, platform: str) -> int:
    """The power of two that balances both stages of the search; 1 for a single stage."""
    if platform != "cpu":
        return LANES if width >= 4 * LANES * (k + 1) else 1
    if width < 64 * (k + 1):
        return 1
    return max(16, 2 ** round(math.log2(width / (k + 1)) / 2))


def best_groups(
    scores: Array, k: int, group: int, filled: Array | int, platform: str
) -> tuple[Array, Array]:
    """Narrow each row to the groups of adjacent columns that can hold its top k.

    A maximum is far cheaper than `top_k`, and the best k columns lie in the k groups with the
    highest maxima. One more group is kept because the node itself may take one.
    Returns the scores kept and their columns, in ascending order of column.
    """
    rows, width = scores.shape
    if group == 1:
        return scores, jnp.broadcast_to(jnp.arange(width, dtype=jnp.int32), scores.shape)
    grouped = scores.reshape(rows, width // group, group)
    is_real = jnp.arange(0, width, group)[None, :] < filled
    maxima = jnp.where(is_real, grouped.max(axis=2), -jnp.inf)
    maxima, best = _top_k(_thinned(maxima, k + 1) if platform == "cpu" else maxima, k + 1, platform)
    # Ascending order keeps ties going to the lower index. Counting beats XLA's sort on a CPU.
    if k <= 32:
        place = (best[:, :, None] > best[:, None, :]).sum(axis=2)
        is_placed = place[:, None, :] == jnp.arange(k + 1)[None, :, None]
        best = jnp.where(is_placed, best[:, None, :], 0).max(axis=2)
    else:
        best = jnp.sort(best, axis=1)
    kept = jnp.take_along_axis(grouped, best[:, :, None], axis=1, mode="promise_in_bounds")
    # Nothing below the last maximum can be listed, and `top_k` is quicker without it.
    kept = jnp.where(kept < maxima.min(axis=1)[:, None, None], -jnp.inf, kept)
    cols = best[:, :, None] * group + jnp.arange(group, dtype=jnp.int32)[None, None, :]
    return kept.reshape(rows, (k + 1) * group), cols.reshape(rows, (k + 1) * group)


def _thinned(scores: Array, k: int, sets: int = 32) -> Array:
    """With most scores outside the top k at -inf, which spares a CPU's `top_k` its heap's work."""
    if 2 * k > sets or scores.shape[1] < 4 * sets:
        return scores
    tops = scores[:, : scores.shape[1] // sets * sets].reshape(len(scores), -1, sets).max(axis=1)
    reaching = (tops[:, :, None] >= tops[:, None, :]).sum(axis=1, dtype=jnp.float32)
    bound = jnp.where(reaching >= k, tops, -jnp.inf).max(axis=1, keepdims=True)
    return jnp.where(scores < bound, -jnp.inf, scores)


def select(scores: Array, indices: Array, k: int, platform: str) -> tuple[Array, Array]:
    best, places = _top_k(scores, k, platform)
    return best, jnp.take_along_axis(indices, places, axis=1, mode="promise_in_bounds")


def _top_k(scores: Array, k: int, platform: str) -> tuple[Array, Array]:
    # XLA puts 0.0 before -0.0, which would break their tie.
    scores = jnp.where(scores == 0, 0, scores)
    if platform != "cpu" or len(scores) < 64:
        return lax.top_k(scores, k)
    # On a CPU one `top_k` uses one core, but independent ones run side by side.
    values, places = zip(*(lax.top_k(half, k) for half in jnp.array_split(scores, 2)), strict=True)
    return jnp.concatenate(values), jnp.concatenate(places)
