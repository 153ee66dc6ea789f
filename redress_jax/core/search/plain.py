"""The plain search: score a block of rows against all nodes, and take the top k of each row.

It is a matrix product and a `top_k`, so it compiles at once and suits an accelerator.
"""

import jax.numpy as jnp
from jax import Array, lax

from redress_jax.core.arrays import map_blocks, take
from redress_jax.core.search.lists import Eligibility, ScorerAgainst, TieOrder


def plain_search(
    against: ScorerAgainst,
    rows: Array,
    k: int,
    eligible: Eligibility,
    ties: TieOrder,
    block_rows: int,
) -> tuple[Array, Array]:
    """The scores and indices [len(rows), k] of the best nodes. Minus infinity marks no node."""
    score = against(ties.order)
    positions = jnp.arange(len(ties.order))

    def search_block(block: Array) -> tuple[Array, Array]:
        is_allowed = positions[None, :] != ties.positions[block][:, None]
        if not eligible.is_everyone:
            is_allowed &= eligible.allows(block, ties.order[None, :])
        scores = jnp.where(is_allowed, score(block), -jnp.inf)
        is_before_start = positions[None, :] < ties.starts[block][:, None]
        return top_k_in_turn(scores, is_before_start, k)

    scores, best_positions = map_blocks(search_block, block_rows, rows)
    return scores, take(ties.order, best_positions)


def top_k_in_turn(scores: Array, is_before_start: Array, k: int) -> tuple[Array, Array]:
    """Each row's k best scores and their columns. Ties go round from the row's start.

    Of equal scores, `top_k` takes the first. So the columns before the start are moved to the end.
    """
    scores = jnp.where(scores == 0, 0, scores)  # `top_k` would put 0.0 before -0.0.
    from_start = jnp.where(is_before_start, -jnp.inf, scores)
    before_start = jnp.where(is_before_start, scores, -jnp.inf)
    best, places = lax.top_k(jnp.hstack([from_start, before_start]), k)
    return best, places % scores.shape[1]
