"""The search for many nodes on a CPU, where a maximum is far cheaper than `top_k`.

Each row of scores is cut into groups of adjacent columns. Only the few groups with the highest
maxima can hold the top k, so only those are looked into. The lists are the plain search's.
"""

import math

import jax.numpy as jnp
from jax import Array, lax

from redress_jax.core.arrays import block_rows, map_blocks, pad_rows, take
from redress_jax.core.search.lists import Eligibility, ScorerAgainst, TieOrder
from redress_jax.core.search.plain import top_k_in_turn

GROUP = 32  # columns. With 20,000 of them, there are then about as many maxima as kept scores.
TILE = 20_480  # candidates at once. More would leave too few rows in a block for a fast product.
# Two groups may be among the highest for nothing: one through the row's score for itself, and the
# one in which the row starts, through a tie whose turn comes last.
SPARE_GROUPS = 2


def grouped_search(
    against: ScorerAgainst,
    rows: Array,
    k: int,
    eligible: Eligibility,
    ties: TieOrder,
    row_cost: int | None = None,
) -> tuple[Array, Array]:
    """What `plain_search` gives. `row_cost` is as in `search`."""
    size = len(ties.order)
    tiles = 1 if row_cost else math.ceil(size / max(TILE, GROUP * k))
    width = GROUP * math.ceil(size / (tiles * GROUP))
    # Padding repeats the last candidate, which leaves the maximum of its group unchanged.
    candidates = pad_rows(ties.order, tiles * width, "edge").reshape(tiles, width)

    def search_tile(rows: Array, cols: Array, offset: Array | int) -> tuple[Array, Array]:
        score = against(cols)

        def search_block(block: Array) -> tuple[Array, Array]:
            scores = score(block)
            if not eligible.is_everyone:
                scores = jnp.where(eligible.allows(block, cols[None, :]), scores, -jnp.inf)
            own = ties.positions[block] - offset
            start = ties.starts[block] - offset
            # A row that starts in another tile comes to this one at its first column.
            start = jnp.where((start >= 0) & (start < width), start, 0)
            best, columns = top_k_by_groups(scores, k, own, start, filled=size - offset)
            return best, columns + offset

        # The scores and their transpose should both stay in the cache.
        row_size = max(2 * width, row_cost or 0)
        return map_blocks(search_block, block_rows(row_size), rows)

    def search_all_tiles(rows: Array) -> tuple[Array, Array]:
        offsets = width * jnp.arange(tiles, dtype=jnp.int32)
        scores, positions = lax.map(lambda tile: search_tile(rows, *tile), (candidates, offsets))
        scores = scores.swapaxes(0, 1).reshape(len(rows), tiles * k)
        positions = positions.swapaxes(0, 1).reshape(len(rows), tiles * k)
        is_before_start = positions < ties.starts[rows][:, None]
        best, places = top_k_in_turn(scores, is_before_start, k)
        return best, _along_rows(positions, places)

    if tiles == 1:
        scores, positions = search_tile(rows, candidates[0], 0)
    else:
        scores, positions = map_blocks(search_all_tiles, block_rows(4 * tiles * k), rows)
    return scores, take(candidates.ravel(), positions)


def top_k_by_groups(
    scores: Array, k: int, own: Array, start: Array, filled: Array | int
) -> tuple[Array, Array]:
    """Each row's k best scores and their columns. Ties go round from the row's `start` column.

    A row's `own` column is left out, and so is the padding from column `filled` on.
    """
    rows, width = scores.shape
    groups = width // GROUP
    # With the rows last, each step works on many rows at once.
    grouped = scores.T.reshape(groups, GROUP, rows)
    group_numbers = jnp.arange(groups, dtype=jnp.int32)[:, None]
    maxima = jnp.where(GROUP * group_numbers < filled, grouped.max(axis=1), -jnp.inf)
    _, kept_groups = _best_in_turn(maxima, group_numbers, start // GROUP, groups, k + SPARE_GROUPS)

    kept = jnp.take_along_axis(grouped, kept_groups[:, None, :], axis=0, mode="promise_in_bounds")
    within_group = jnp.arange(GROUP, dtype=jnp.int32)[None, :, None]
    columns = (GROUP * kept_groups[:, None, :] + within_group).reshape(-1, rows)
    is_candidate = (columns != own[None, :]) & (columns < filled)
    kept = jnp.where(is_candidate, kept.reshape(-1, rows), -jnp.inf)
    best, best_columns = _best_in_turn(kept, columns, start, width, k)
    return best.T, best_columns.T


def _best_in_turn(
    scores: Array, numbers: Array, start: Array, count: int, k: int
) -> tuple[Array, Array]:
    """The k best `scores` [m, rows] and their `numbers`, by taking the maximum k times.

    Of equal scores, that wins whose number comes first on a circle of `count` from `start`.
    """
    ahead = numbers - start[None, :]
    turns = jnp.where(ahead < 0, ahead + count, ahead).astype(jnp.float32)

    def take_best(scores: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        best = scores.max(axis=0)
        turn = jnp.where(scores == best[None, :], turns, count).min(axis=0)
        return jnp.where(turns == turn[None, :], -jnp.inf, scores), (best, turn)

    _, (best, best_turns) = lax.scan(take_best, scores, length=k)
    return best, lax.rem(best_turns.astype(jnp.int32) + start[None, :], jnp.int32(count))


def _along_rows(values: Array, places: Array) -> Array:
    return jnp.take_along_axis(values, places, axis=1, mode="promise_in_bounds")
