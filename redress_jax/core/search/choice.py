"""The one place that chooses a search, by platform and size.

An accelerator always gets the plain search. A CPU leaves it only where another search takes a third
less time, compilation included. The benchmark's case `searches` measures that.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.tree_util import Partial

from redress_jax.core.arrays import block_rows
from redress_jax.core.search.grouped import TILE, grouped_search
from redress_jax.core.search.lists import (
    Eligibility,
    Neighbors,
    ScorerAgainst,
    TieOrder,
    random_tie_order,
)
from redress_jax.core.search.plain import plain_search
from redress_jax.core.search.pruned import pruned_search
from redress_jax.core.sharding import map_shards, shard_count
from redress_jax.core.similarity import Space

GROUPED_FROM_NODES = 1280  # Below, the plain search makes up for its steps by compiling sooner.
# Pruning pays from this many nodes on. A search that runs only once needs more of them, because
# it must also pay for a longer compilation.
PRUNED_FROM = 16_384
PRUNED_ONCE_FROM = 65_536
# With more columns or longer lists, the bounds of a tree rule out too few leaves.
PRUNED_UP_TO_WIDTH = 5
PRUNED_UP_TO_K = 32


def search(
    against: ScorerAgainst,
    rows: Array,
    k: int,
    eligible: Eligibility,
    ties: TieOrder,
    *,
    row_cost: int | None = None,
) -> Neighbors:
    """The k highest-scoring nodes for each of `rows`. The devices of a mesh split the rows.

    Args:
      against: gives the scores. Under a mesh it must be a `jax.tree_util.Partial` that holds its
        arrays as arguments.
      rows: the nodes that rank.
      k: the length of each list, less than the number of nodes.
      eligible: who may be listed.
      ties: that of all nodes.
      row_cost: for a score that costs the same however few columns are asked for, the numbers
        that it holds per row. All candidates are then scored at once.
    """
    size = len(ties.order)
    row_size = max(size, row_cost or 0)

    def on_one_device(
        shared: tuple[Partial, Eligibility, TieOrder], rows: Array
    ) -> tuple[Array, Array]:
        against, eligible, ties = shared
        if size > TILE:  # XLA would be slow to fold such long constants.
            ties = lax.optimization_barrier(ties)
        plain = partial(plain_search, against, rows, k, eligible, ties)
        if size >= GROUPED_FROM_NODES:
            on_cpu = partial(grouped_search, against, rows, k, eligible, ties, row_cost)
        elif len(rows) <= block_rows(row_size):  # One block suits every platform.
            return plain(len(rows))
        else:
            on_cpu = partial(plain, block_rows(row_size))
        elsewhere = partial(plain, block_rows(2 * row_size, "accelerator"))
        return lax.platform_dependent(cpu=on_cpu, default=elsewhere)

    against = against if isinstance(against, Partial) else Partial(against)
    shared = lax.stop_gradient(against), eligible, jax.tree.map(jnp.asarray, ties)
    scores, indices = map_shards(on_one_device, shared, rows)
    return Neighbors.of(scores, indices)


def search_outputs(
    space: Space, rows: Array, k: int, eligible: Eligibility, *, is_repeated: bool = False
) -> Neighbors:
    """The k nodes with the nearest outputs. `is_repeated` says that the program will run often."""
    size, width = space.points.shape

    def in_full() -> Neighbors:
        against = Partial(type(space).closeness_to, space)
        return search(against, rows, k, eligible, random_tie_order(size))

    def pruned() -> Neighbors:
        return jax.tree.map(lambda part: part[rows], pruned_search(space, k))

    everybody_ranks = len(rows) >= size and eligible.is_everyone and shard_count() == 1
    is_large = size >= (PRUNED_FROM if is_repeated else PRUNED_ONCE_FROM)
    is_narrow = width <= PRUNED_UP_TO_WIDTH and k <= PRUNED_UP_TO_K
    if everybody_ranks and is_large and is_narrow:
        return lax.platform_dependent(cpu=pruned, default=in_full)
    return in_full()


def tree_beats_scan(size: int, width: int) -> bool:
    """Outside jit: whether SciPy's k-d tree pays. Its cost doubles with each column."""
    return jax.default_backend() == "cpu" and size >= 256 * 2 ** max(width, 5)
