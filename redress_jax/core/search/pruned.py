"""The search for many outputs of few columns on a CPU, which skips most pairs.

A k-d tree is built inside the program. Each two adjacent leaves search a fixed number of the leaves
around them. A list that a skipped leaf might change is searched again in full, so the lists are
the plain search's.
"""

import math
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from redress_jax.core.arrays import block_rows, map_blocks, take
from redress_jax.core.search.grouped import grouped_search, top_k_by_groups
from redress_jax.core.search.lists import Eligibility, Neighbors, TieOrder, random_tie_order
from redress_jax.core.similarity import Space

# This many settle nearly all lists in up to five dimensions. It is a multiple of a group's width.
VISITED_LEAVES = 64
# There are so many leaves times the root of n. Finding leaves then costs as much as searching them.
LEAVES_PER_ROOT = 5.5
SEARCHED_AGAIN_AT_ONCE = 64  # rows


def pruned_search(space: Space, k: int) -> Neighbors:
    """The k nearest others of every node."""
    space = lax.stop_gradient(space)
    size = len(space.points)
    ties = jax.tree.map(jnp.asarray, random_tie_order(size))
    points = take(space.points, ties.order)
    leaf_count = 2 ** round(math.log2(LEAVES_PER_ROOT * size**0.5))
    leaves = _split_into_leaves(points, leaf_count)  # They hold positions in the order of ties.
    members = take(points, leaves)
    boxes = members.min(axis=1), members.max(axis=1)

    search_around = partial(_search_around, space, k, ties, leaves, boxes)
    pairs_of_leaves = leaves.reshape(leaf_count // 2, -1)
    scores_per_pair = 2 * VISITED_LEAVES * leaves.shape[1] ** 2
    found = map_blocks(jax.vmap(search_around), block_rows(scores_per_pair), pairs_of_leaves)

    slots = jnp.arange(leaves.size, dtype=jnp.int32)
    slot_by_position = jnp.zeros(size, jnp.int32).at[leaves.ravel()].set(slots)
    slot_by_node = slot_by_position[ties.positions]
    by_slot = [part.reshape(leaves.size, *part.shape[2:]) for part in found]
    scores, indices, is_settled = (part[slot_by_node] for part in by_slot)
    scores, indices = _search_again(space, ties, scores, indices, ~is_settled)
    return Neighbors(indices, scores, scores > -jnp.inf)


def _split_into_leaves(points: Array, count: int) -> Array:
    """[count, rows each], for a power of two. Copies of the last row fill the leaves up."""
    size = len(points)
    slots = count * math.ceil(size / count)
    cells = jnp.arange(slots, dtype=jnp.int32).clip(max=size - 1)[None, :]
    while len(cells) < count:
        # Each cell is sorted along its widest axis, and cut into four.
        widest = take(points, cells).var(axis=1).argmax(axis=1)
        order = _rough_argsort(points[cells, widest[:, None]])
        cells = jnp.take_along_axis(cells, order, axis=1)
        cells = cells.reshape(min(4 * len(cells), count), -1)
    return lax.sort(cells)  # XLA later joins sorted leaves in half the time.


def _rough_argsort(values: Array) -> Array:
    """Of each row. A rounded value and its place in one integer sort far faster than the pair."""
    values -= values.min(axis=1, keepdims=True)
    values /= jnp.maximum(values.max(axis=1, keepdims=True), 1e-30)
    place_bits = values.shape[1].bit_length()
    rounded = (values * 2.0 ** (30 - place_bits)).astype(jnp.int32)
    places = jnp.arange(values.shape[1], dtype=jnp.int32)[None, :]
    keys = lax.sort((rounded << place_bits) | places)
    return keys & ((1 << place_bits) - 1)


def _search_around(
    space: Space,
    k: int,
    ties: TieOrder,
    leaves: Array,
    boxes: tuple[Array, Array],
    positions: Array,
) -> tuple[Array, Array, Array]:
    """For the nodes at `positions`: their lists in the nearest leaves, and whether those hold."""
    rows = take(ties.order, positions)
    gaps = _squared_distances_to_boxes(space.points[rows], *boxes)
    _, visited = lax.top_k(-gaps.min(axis=0), VISITED_LEAVES)
    candidates = lax.sort(leaves[visited].ravel())
    cols = take(ties.order, candidates)

    own, start = jnp.searchsorted(candidates, jnp.stack([positions, ties.starts[rows]]))
    own = jnp.where(candidates[own] == positions, own, -1)
    last_position = len(ties.order) - 1
    filled = (candidates < last_position).sum() + 1  # Further copies of it are padding.
    scores = space.closeness_to(cols)(rows)
    scores, columns = top_k_by_groups(scores, k, own, start % len(cols), filled)
    # If XLA saw that the last place is sliced off below, it would sort whole rows.
    scores, columns = lax.optimization_barrier((scores, columns))
    indices = take(cols, columns)

    unless_visited = jnp.zeros(len(leaves), gaps.dtype).at[visited].set(jnp.inf)
    nearest_skipped = (gaps + unless_visited[None, :]).min(axis=1)
    is_out_of_reach = nearest_skipped > space.reach(rows, indices[:, -1])
    is_full = scores[:, -1] > -jnp.inf
    return scores, indices, is_out_of_reach & is_full


def _squared_distances_to_boxes(points: Array, lows: Array, highs: Array) -> Array:
    """[points, boxes], summed a column at a time, which XLA fuses into one loop."""
    total = jnp.zeros((len(points), len(lows)), points.dtype)
    for column, low, high in zip(points.T, lows.T, highs.T, strict=True):
        nearest = jnp.clip(column[:, None], low[None, :], high[None, :])
        total += jnp.square(column[:, None] - nearest)
    return total


def _search_again(
    space: Space, ties: TieOrder, scores: Array, indices: Array, is_open: Array
) -> tuple[Array, Array]:
    """The lists, after a full search of those that are still open."""
    size, k = scores.shape
    batch = SEARCHED_AGAIN_AT_ONCE
    (pending,) = jnp.nonzero(is_open, size=size + batch)

    def search_batch(turn: Array, lists: tuple[Array, Array]) -> tuple[Array, Array]:
        scores, indices = lists
        rows = lax.dynamic_slice_in_dim(pending, turn * batch, batch).astype(jnp.int32)
        new_scores, new_indices = grouped_search(space.closeness_to, rows, k, Eligibility(), ties)
        return scores.at[rows].set(new_scores), indices.at[rows].set(new_indices)

    batches = (is_open.sum() + batch - 1) // batch
    return lax.fori_loop(0, batches, search_batch, (scores, indices))
