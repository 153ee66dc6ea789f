"""An approximate search of the outputs, in the operations at which a TPU is fastest.

Products in bfloat16 and `lax.approx_max_k` give a shortlist, which is scored again in float32.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

from redress_jax.core.arrays import map_rows, take
from redress_jax.core.search.lists import Eligibility, Neighbors, random_tie_order
from redress_jax.core.sharding import map_shards
from redress_jax.core.similarity import Space

SHORTLIST = 3  # candidates for each place of a list
RECALL_TARGET = 0.95  # the share of the true shortlist that a TPU is asked to find


def approximate_search(space: Space, rows: Array, k: int, eligible: Eligibility) -> Neighbors:
    """Most of what `search_outputs` gives. Ties are settled by no rule."""
    size = len(space.points)

    def on_one_device(shared: tuple[Space, Eligibility, Array], rows: Array) -> tuple[Array, Array]:
        space, eligible, order = shared
        ours, theirs = space.factors()
        # bfloat16 alone cannot tell close neighbours apart. So each number is split in two, and
        # the three largest of the four products are summed. A TPU pads narrow rows anyway.
        high, low = _halves(ours)
        their_high, their_low = _halves(take(theirs, order))
        left = jnp.hstack([high, high, low])
        right = jnp.hstack([their_high, their_low, their_high])

        def exact_scores(row: Array, cols: Array) -> Array:
            return space.closeness_to(cols)(row[None])[0]

        def search_block(block: Array) -> tuple[Array, Array]:
            rough = jnp.einsum("id,jd->ij", left[block], right, preferred_element_type=jnp.float32)
            rough = jnp.where(eligible.allows(block, order[None, :]), rough, -jnp.inf)
            count = min(SHORTLIST * k, size)
            places = lax.approx_max_k(rough, count, -1, RECALL_TARGET)[1]
            # With too few candidates above minus infinity, a backend may fill the list with -1.
            is_found = (places >= 0) & (places < size)
            shortlist = take(order, jnp.where(is_found, places, 0))
            exact = jax.vmap(exact_scores)(block, shortlist)
            is_allowed = is_found & eligible.allows(block, shortlist)
            scores = jnp.where(is_allowed, exact, -jnp.inf)
            best, ranks = lax.top_k(scores, k)
            return best, jnp.take_along_axis(shortlist, ranks, axis=1)

        return map_rows(search_block, size, rows)

    # The candidates are shuffled, since a TPU keeps only one of those in certain columns.
    shared = lax.stop_gradient(space), eligible, jnp.asarray(random_tie_order(size).order)
    return Neighbors.of(*map_shards(on_one_device, shared, rows))


def _halves(values: Array) -> tuple[Array, Array]:
    # XLA may skip a cast there and back, but never this rounding.
    high = lax.reduce_precision(values, exponent_bits=8, mantissa_bits=7)
    return high.astype(jnp.bfloat16), (values - high).astype(jnp.bfloat16)
