"""The exact top-k search that runs under jit, in blocks and never on an n x n matrix.

Nodes that tie for a list's last places have the same claim to them. A list has a fixed length, so
it draws among them by `Lots`. The result does not depend on the platform or on the blocks.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.tree_util import Partial

from redress_jax.core.arrays import Scorer, block_rows, map_blocks, pad_rows, take
from redress_jax.core.sharding import map_shards, shard_count
from redress_jax.core.similarity import Space

# Candidates scored at once. Wider tiles would leave too few rows for an efficient product.
TILE = 20_480
ACCELERATOR_TILE = 2**20
# Up to this k, XLA has a GPU kernel for wide rows that is faster than narrowing them first.
# It takes no narrower rows than these.
GPU_MAX_K = 16
GPU_LEAST_WIDTH = 1024
TPU_LANES = 128
# Pruning pays from this many nodes on. A search that runs only once needs more of them, because
# it must also pay for a longer compilation.
PRUNED_FROM = 16_384
PRUNED_ONCE_FROM = 65_536
# Up to so many nodes and scores, narrowing the rows saves less time than compiling it takes.
SMALL_SIZE = 2048
SMALL_SCORES = 3 * 2**19
VISITED_LEAVES = 64  # This many settle nearly all lists in up to five dimensions.


class Lots(NamedTuple):
    """How ties are settled.

    The nodes sit round a circle. Each node counts from its own starting seat, and of those who tie
    it takes the ones that it comes to first.
    """

    order: Any  # [n]: the node in each seat
    seats: Any  # [n]: each node's seat
    starts: Any  # [n]: the seat from which each node counts


@lru_cache(maxsize=4)
def draw_lots(size: int) -> Lots:
    """Random seats and starts, so that a node's row gives it no advantage in a tie.

    They are the same in every call, and appending nodes, such as padding, changes no earlier draw.
    """
    # Unlike `default_rng`, `RandomState` gives the same numbers in every version of NumPy.
    positions, starts = np.random.RandomState(3).random((size, 2)).T
    order = np.argsort(positions)
    starts = np.searchsorted(positions[order], starts) % size
    return Lots(np.int32(order), np.int32(np.argsort(order)), np.int32(starts))


def row_order_lots(size: int) -> Lots:
    """Ties go to the earlier row, for a stored model, whose lists must not depend on the size."""
    rows = np.arange(size, dtype=np.int32)
    return Lots(rows, rows, np.zeros_like(rows))


class Pool(NamedTuple):
    """Who may rank whom: unmasked nodes of one segment, but no node itself or a copy of itself."""

    mask: Array | None = None
    segments: Array | None = None
    identities: Array | None = None  # equal for the copies of a node

    @property
    def is_everyone(self) -> bool:
        return all(part is None for part in self)

    def includes(self, rows: Array) -> Array:
        """Which of `rows` are unmasked."""
        return jnp.ones(len(rows), bool) if self.mask is None else self.mask[rows]

    def allows(self, rows: Array, cols: Array) -> Array:
        """Whether each of `rows` [b] may rank `cols` ([b, c] or [1, c])."""
        allowed = rows[:, None] != cols
        if self.mask is not None:
            allowed &= self.mask[rows][:, None] & self.mask[cols]
        if self.segments is not None:
            allowed &= self.segments[rows][:, None] == self.segments[cols]
        if self.identities is not None:
            allowed &= self.identities[rows][:, None] != self.identities[cols]
        return allowed


class Neighbors(NamedTuple):
    """Ranked lists, each field [rows, k]. Where a pool is too small, the tail is not `valid`."""

    indices: Array
    scores: Array
    valid: Array

    @staticmethod
    def of(scores: Array, indices: Array) -> "Neighbors":
        """From lists in which minus infinity marks an empty place."""
        valid = scores != -jnp.inf
        return Neighbors(jnp.where(valid, indices, 0), jnp.where(valid, scores, 0), valid)


def search(
    against: Callable[[Array], Scorer],
    rows: Array,
    k: int,
    pool: Pool,
    lots: Lots,
    *,
    row_cost: int | None = None,
    is_cheap: bool = False,
) -> Neighbors:
    """The k highest-scoring nodes for each of `rows`. The devices of a mesh split the rows.

    Args:
      against: maps candidates [c] to a function from rows [b] to their [b, c] scores. So what
        it gathers about the candidates serves many blocks of rows. Under a mesh it must be a
        `jax.tree_util.Partial` that holds its arrays as arguments.
      rows: the nodes that rank.
      k: the length of each list, less than the number of nodes.
      pool: who may be listed.
      lots: those of all nodes.
      row_cost: for a score that costs the same however few columns are asked for, the numbers
        that it holds per row. All candidates are then scored at once.
      is_cheap: whether scores take about as long to compute as to read. A CPU then lays them
        out for the reading.
    """

    def on_one_device(shared: tuple[Partial, Pool, Lots], rows: Array) -> tuple[Array, Array]:
        size = len(lots.order)
        if size <= SMALL_SIZE and len(rows) * max(size, row_cost or 0) <= SMALL_SCORES:
            return _scan(*shared, rows, k, "any")
        scan = partial(_scan, *shared, rows, k, row_cost=row_cost, is_cheap=is_cheap)
        return lax.platform_dependent(
            cpu=partial(scan, "cpu"), default=partial(scan, "accelerator")
        )

    against = against if isinstance(against, Partial) else Partial(against)
    shared = lax.stop_gradient(against), pool, jax.tree.map(jnp.asarray, lots)
    return Neighbors.of(*map_shards(on_one_device, shared, rows))


def search_outputs(
    space: Space, rows: Array, k: int, pool: Pool, *, is_repeated: bool = False
) -> Neighbors:
    """The k nodes with the nearest outputs. `is_repeated` says that the program will run often."""
    size, width = space.points.shape

    def in_full() -> Neighbors:
        against = Partial(type(space).closeness_to, space)
        return search(against, rows, k, pool, draw_lots(size), is_cheap=width <= 32)

    def pruned() -> Neighbors:
        return jax.tree.map(lambda part: part[rows], pruned_search(space, k))

    is_whole = len(rows) >= size and pool.is_everyone and shard_count() == 1
    is_large = size >= (PRUNED_FROM if is_repeated else PRUNED_ONCE_FROM)
    # With more columns or longer lists, the bounds of a tree rule out too few leaves.
    if is_whole and is_large and width <= 5 and k <= 32:
        return lax.platform_dependent(cpu=pruned, default=in_full)
    return in_full()


def _scan(
    against: Callable[[Array], Scorer],
    pool: Pool,
    lots: Lots,
    rows: Array,
    k: int,
    platform: str,
    *,
    row_cost: int | None = None,
    is_cheap: bool = False,
) -> tuple[Array, Array]:
    """The scores and indices of `search`, from every candidate, taken in the order of the seats.

    The `platform` "any" is for a search so small that one plain program suits all.
    """
    size = len(lots.order)
    if size > TILE:  # XLA would be slow to fold such long constants.
        lots = lax.optimization_barrier(lots)
    tile = TILE if platform == "cpu" else ACCELERATOR_TILE
    tiles = 1 if row_cost else math.ceil(size / max(tile, 4 * k))
    groups = _group_sizes(math.ceil(size / tiles), k, platform)
    width = math.prod(groups) * math.ceil(size / (tiles * math.prod(groups)))
    # Padding repeats the last candidate, which leaves the maximum of its group unchanged.
    candidates = pad_rows(lots.order, tiles * width, "edge").reshape(tiles, width)

    def search_block(
        score: Scorer, cols: Array, offset: Array | int, block: Array
    ) -> tuple[Array, Array]:
        scores = score(block)
        if not pool.is_everyone:
            scores = jnp.where(pool.allows(block, cols[None, :]), scores, -jnp.inf)
        own = lots.seats[block] - offset
        start = lots.starts[block] - offset
        # A count that starts in another tile enters this one at its first column.
        start = jnp.where((start >= 0) & (start < width), start, 0)
        best_in = partial(_best_columns, scores, own, start, size - offset, k, platform)
        if platform == "cpu" or not groups or k > GPU_MAX_K:
            best, columns = best_in(groups, is_cheap and platform == "cpu")
        else:
            best, columns = lax.platform_dependent(
                cuda=partial(best_in, ()), default=partial(best_in, groups)
            )
        return best, columns + offset

    height = block_rows(max(width, row_cost or 0), platform)

    def search_tile(some: Array, cols: Array, offset: Array | int) -> tuple[Array, Array]:
        return map_blocks(partial(search_block, against(cols), cols, offset), height, some)

    def search_tiles(some: Array) -> tuple[Array, Array]:
        offsets = width * jnp.arange(tiles, dtype=jnp.int32)
        found = lax.map(lambda tile: search_tile(some, *tile), (candidates, offsets))
        scores, seats = (part.swapaxes(0, 1).reshape(len(some), tiles * k) for part in found)
        # The seats before a node's start come last in its count.
        is_late = seats < lots.starts[some][:, None]
        in_turn = [jnp.where(is_late, -jnp.inf, scores), jnp.where(is_late, scores, -jnp.inf)]
        best, places = _top_k(jnp.hstack(in_turn), k, platform)
        return best, _along_rows(seats, places % (tiles * k))

    if tiles == 1:
        scores, seats = search_tile(rows, candidates[0], 0)
    else:
        scores, seats = map_blocks(search_tiles, block_rows(4 * tiles * k, platform), rows)
    return scores, take(candidates.ravel(), seats)


def _group_sizes(width: int, k: int, platform: str) -> tuple[int, ...]:
    """The size of the groups in each stage of `_best_columns`. Narrow rows need no stage."""
    per_place = width // (k + 1)
    if platform == "any":
        return ()
    if platform != "cpu":
        return (TPU_LANES,) if per_place >= 4 * TPU_LANES else ()
    if per_place < 64:
        return ()
    if per_place < 1024:
        return (16,)
    return (32, 8)


def _best_columns(
    scores: Array,
    own: Array,
    start: Array,
    filled: Array | int,
    k: int,
    platform: str,
    groups: Sequence[int],
    by_column: bool = False,
) -> tuple[Array, Array]:
    """Each row's k best scores and their columns. Ties go round from the row's `start` column.

    A row's `own` column is left out, and so is the padding from column `filled` on.

    A maximum is far cheaper than `top_k`, so a row is first narrowed to the groups of adjacent
    columns with the highest maxima: k + 1 of them, because the row's own score may win one.
    Finding those is the same problem on a shorter row, which the later `groups` narrow in turn.
    `by_column` lays the scores out so that a CPU takes the maxima of many rows at once.
    """
    rows, width = scores.shape
    if not groups:
        columns = jnp.arange(width)[None, :]
        scores = jnp.where((columns != own[:, None]) & (columns < filled), scores, -jnp.inf)
        best, places = _top_k(_rolled(scores, start), k, platform)
        return best, (places + start[:, None]) % width

    group, *later = groups
    count = width // group
    first = start // group
    grouped = scores.T.reshape(count, group, rows) if by_column else scores.reshape(rows, count, -1)
    tops = grouped.max(axis=1).T if by_column else grouped.max(axis=2)
    # Counting begins and ends inside the `first` group, so that one is kept at both ends.
    after_first = (first + 1) % count
    filled_groups = (filled + group - 1) // group
    maxima, others = _best_columns(tops, first, after_first, filled_groups, k + 1, platform, later)
    # In a small pool some of these are filler. They get steps beyond the end of the count.
    beyond = count + 1 + jnp.arange(k + 1, dtype=jnp.int32)[None, :]
    steps = jnp.where(maxima == -jnp.inf, beyond, (others - first[:, None]) % count)
    steps = jnp.pad(_sorted_rows(steps), ((0, 0), (1, 1)), constant_values=(0, count))
    kept_groups = (first[:, None] + steps) % count
    if by_column:
        kept = jax.vmap(take, in_axes=(2, 0))(grouped, kept_groups)
    else:
        kept = _along_rows(grouped, kept_groups[:, :, None])

    # Within each kept group, the candidates are the columns from `low` and below `high`.
    low = (start % group)[:, None] - steps * group
    high = jnp.minimum(low + width, filled - kept_groups * group)
    itself = own[:, None] - kept_groups * group
    within = jnp.arange(group, dtype=jnp.int32)[None, None, :]
    is_out = (within < low[..., None]) | (within >= high[..., None]) | (within == itself[..., None])
    # Nothing below the last maximum can be listed, and `top_k` is quicker without it.
    is_out |= kept < maxima.min(axis=1)[:, None, None]
    kept = jnp.where(is_out, -jnp.inf, kept).reshape(rows, (k + 3) * group)
    best, places = _top_k(kept, k, platform)
    return best, _along_rows(kept_groups, places // group) * group + places % group


def _top_k(scores: Array, k: int, platform: str) -> tuple[Array, Array]:
    """`lax.top_k` of each row. Of equal scores, the one in the earlier column comes first."""
    scores = jnp.where(scores == 0, 0, scores)  # XLA would put 0.0 before -0.0.
    if platform != "cpu" and k <= GPU_MAX_K and scores.shape[1] < GPU_LEAST_WIDTH:
        spare = (0, 0), (0, GPU_LEAST_WIDTH - scores.shape[1])
        return lax.platform_dependent(
            cuda=lambda: lax.top_k(jnp.pad(scores, spare, constant_values=-jnp.inf), k),
            default=lambda: lax.top_k(scores, k),
        )
    if platform != "cpu" or len(scores) < 64 or scores.shape[1] < 256:
        return lax.top_k(scores, k)
    # On a CPU one `top_k` uses one core, but independent ones run side by side. For small
    # arrays that would not pay for compiling everything twice.
    values, places = zip(*(lax.top_k(half, k) for half in jnp.array_split(scores, 2)), strict=True)
    return jnp.concatenate(values), jnp.concatenate(places)


def _sorted_rows(distinct: Array) -> Array:
    """Each row in ascending order. For short rows, counting beats XLA's sort on a CPU."""
    if distinct.shape[1] > 33:
        return jnp.sort(distinct, axis=1)
    ranks = (distinct[:, :, None] > distinct[:, None, :]).sum(axis=2)
    has_rank = ranks[:, None, :] == jnp.arange(distinct.shape[1])[None, :, None]
    return jnp.where(has_rank, distinct[:, None, :], 0).max(axis=2)


def _rolled(scores: Array, first: Array) -> Array:
    """Each row rotated, so that its column `first` comes first."""
    from_column = partial(
        lax.dynamic_slice_in_dim, slice_size=scores.shape[1], allow_negative_indices=False
    )
    return jax.vmap(from_column)(jnp.hstack([scores, scores]), first)


def _along_rows(values: Array, places: Array) -> Array:
    return jnp.take_along_axis(values, places, axis=1, mode="promise_in_bounds")


def pruned_search(space: Space, k: int) -> Neighbors:
    """What the full search gives for all nodes, but skipping most pairs. It suits a CPU.

    The points are cut into the leaves of a k-d tree, and each two adjacent leaves search a fixed
    number of the leaves around them. A list that a skipped leaf might change is searched in full.
    """
    space, size = lax.stop_gradient(space), len(space.points)
    lots = jax.tree.map(jnp.asarray, draw_lots(size))
    points = take(space.points, lots.order)
    leaves = _leaves(points, 2 ** round(math.log2(5.5 * size**0.5)))  # They hold seats.
    members = take(points, leaves)
    lows = members.min(axis=1).T
    highs = members.max(axis=1).T

    groups = _group_sizes(VISITED_LEAVES * leaves.shape[1], k, "cpu")[:1]

    def search_around(seats: Array) -> tuple[Array, Array, Array]:
        rows = take(lots.order, seats)
        gaps = sum(  # squared, from each row to the box around each leaf
            jnp.square(ours[:, None] - jnp.clip(ours[:, None], low[None, :], high[None, :]))
            for ours, low, high in zip(points[seats].T, lows, highs, strict=True)
        )
        _, visited = lax.top_k(-jnp.min(gaps, axis=0), VISITED_LEAVES)
        candidates = lax.sort(leaves[visited].ravel())
        cols = take(lots.order, candidates)
        own, start = jnp.searchsorted(candidates, jnp.stack([seats, lots.starts[rows]]))
        own = jnp.where(candidates[own] == seats, own, -1)
        filled = (candidates < size - 1).sum() + 1  # Copies of the last seat are padding.
        scores = space.closeness_to(cols)(rows)
        scores, columns = _best_columns(scores, own, start % len(cols), filled, k, "cpu", groups)
        # If XLA saw that the last place is sliced off below, it would sort whole rows.
        scores, columns = lax.optimization_barrier((scores, columns))
        indices = take(cols, columns)
        skipped = gaps + jnp.zeros(len(leaves), lows.dtype).at[visited].set(jnp.inf)[None, :]
        is_settled = skipped.min(axis=1) > space.reach(rows, indices[:, -1])
        return scores, indices, is_settled & (scores[:, -1] > -jnp.inf)

    block = block_rows(2 * VISITED_LEAVES * leaves.shape[1] ** 2)
    found = map_blocks(jax.vmap(search_around), block, leaves.reshape(len(leaves) // 2, -1))
    places = jnp.arange(leaves.size, dtype=jnp.int32)
    by_node = jnp.zeros(size, jnp.int32).at[leaves.ravel()].set(places)[lots.seats]
    scores, indices, is_settled = (part.reshape(-1, *part.shape[2:])[by_node] for part in found)
    scores, indices = _search_again(space, lots, scores, indices, ~is_settled)
    return Neighbors(indices, scores, scores > -jnp.inf)


def _leaves(points: Array, count: int) -> Array:
    """[count, rows each], for a power of two. Copies of the last row fill the leaves up."""
    size = len(points)
    cells = jnp.arange(count * math.ceil(size / count), dtype=jnp.int32)[None, :].clip(max=size - 1)
    while len(cells) < count:
        # Each cell is sorted along its widest axis, and cut into four.
        widest = take(points, cells).var(axis=1).argmax(axis=1)
        values = points[cells, widest[:, None]]
        values -= values.min(axis=1, keepdims=True)
        values /= jnp.maximum(values.max(axis=1, keepdims=True), 1e-30)
        # A rounded value and its place in one integer sort many times faster than the pair does.
        bits = cells.shape[1].bit_length()
        places = jnp.arange(cells.shape[1], dtype=jnp.int32)[None, :]
        keys = (values * 2.0 ** (30 - bits)).astype(jnp.int32) << bits | places
        order = lax.sort(keys) & (1 << bits) - 1
        cells = jnp.take_along_axis(cells, order, axis=1).reshape(min(4 * len(cells), count), -1)
    return lax.sort(cells)  # XLA later joins sorted leaves in half the time.


def _search_again(
    space: Space, lots: Lots, scores: Array, indices: Array, is_open: Array, batch: int = 64
) -> tuple[Array, Array]:
    """The lists, after a full search of those that are still open, `batch` rows at a time."""
    size, k = scores.shape
    (pending,) = jnp.nonzero(is_open, size=size + batch)

    def search_batch(turn: Array, lists: tuple[Array, Array]) -> tuple[Array, Array]:
        rows = lax.dynamic_slice_in_dim(pending, turn * batch, batch).astype(jnp.int32)
        scores, indices = _scan(space.closeness_to, Pool(), lots, rows, k, "cpu", is_cheap=True)
        return lists[0].at[rows].set(scores), lists[1].at[rows].set(indices)

    return lax.fori_loop(0, (is_open.sum() + batch - 1) // batch, search_batch, (scores, indices))
