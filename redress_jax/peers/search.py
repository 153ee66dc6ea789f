"""Finding people's peers under an oracle, with everybody who ties for the last places.

The search in `core` must give lists of a fixed length, so it draws among those who tie. Here the
lists are collected on the host, and can be as long as the ties are.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from redress_jax.common.checks import check_whole
from redress_jax.core.arrays import Scorer, block_rows
from redress_jax.core.oracles import (
    Oracle,
    check_similarities,
    list_length,
    node_count,
    pair_similarities,
    rows_for_tree,
    similarities_to,
)
from redress_jax.core.search.choice import search
from redress_jax.core.search.grouped import TILE
from redress_jax.core.search.lists import Eligibility, Neighbors, TieOrder
from redress_jax.core.search.tree import cosine_shortlists
from redress_jax.errors import InputError
from redress_jax.peers.ties import (
    TOLERANCE,
    Blocks,
    Lists,
    Ranking,
    Shares,
    inverse_permutation,
    row_hashes,
    shuffled_order,
)

# Searching for everybody takes quadratic time, so of more people only a sample is audited.
SAMPLE_ABOVE = 50_000
DEFAULT_SAMPLE = 5_000
# These bound the memory of all lists. Beyond the entries, a tie of distinct people is sampled.
MAX_AUDITED = 200_000
MAX_K = 100
MAX_ENTRIES = 4_000_000
TREE_FROM_LISTS = 256  # Fewer lists do not pay for building a tree.
MOST_SCANNED_ROWS = 512  # at once, so that a few lists waste little on padding
# Work is cut to these shapes, so that each program is compiled once.
LISTED_SHAPE = (4096, 4)
NEWCOMERS_AT_ONCE = 64
GROUPS = 256  # of a tile's columns. There must be more groups than places on a list.

Entries = tuple[np.ndarray, np.ndarray, np.ndarray]  # of a `Ranking`: source, target, closeness


@dataclass(frozen=True)
class Sampling:
    """How many peers each person has, and how many people are audited."""

    k: int = 10
    sample: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_whole("k", self.k, 1, MAX_K)
        check_whole("seed", self.seed, 0, 2**63 - 1)
        if self.sample is not None:
            check_whole("sample", self.sample, 2, MAX_AUDITED)

    def count(self, people: int) -> int:
        """How many of so many people are audited, at most."""
        return self.sample or (DEFAULT_SAMPLE if people > SAMPLE_ABOVE else people)


@dataclass(frozen=True, eq=False)
class Peers:
    """The oracle's top k among everybody, for each audited person. It serves any outputs."""

    oracle: Oracle
    among: np.ndarray  # the people whom the figures are about
    rows: np.ndarray  # those of them who are audited: all, or a sample
    k: int
    ranking: Ranking  # of `rows`, cut at `depth`
    order: np.ndarray  # everybody, in a random order that does not depend on their rows
    seed: int

    @property
    def is_sampled(self) -> bool:
        return len(self.rows) < len(self.among)

    @property
    def other_k(self) -> int:
        """A second number of peers, with which an audit checks that k does not decide it."""
        return _other_k(self.k, len(self.order))

    @property
    def depth(self) -> int:
        """How far the lists go: one place beyond both k and `other_k`."""
        return _depth(self.k, len(self.order))

    @cached_property
    def counts(self) -> np.ndarray:
        """How many peers each audited person has."""
        return np.minimum(self.candidates, self.k)

    @cached_property
    def candidates(self) -> np.ndarray:
        """How many peers each has, if all who tie for the last place are counted."""
        return self._top.lengths(self.rows)

    @property
    def has_peer(self) -> np.ndarray:
        return self.counts > 0

    @cached_property
    def shares(self) -> Shares:
        return self._top.shares(self.rows, self.k)

    @cached_property
    def drawn(self) -> Lists:
        """Each person's k peers and the runner-up, with ties settled by lot."""
        return self.ranking.cut(self.k + 1).lists(self.rows, self.k + 1)

    @cached_property
    def similarities(self) -> np.ndarray:
        """The oracle's similarities to the people in `drawn`; 0 where there is nobody."""
        return listed_similarities(self.oracle, self.rows, self.drawn.people)

    def first(self, people: np.ndarray, count: int) -> np.ndarray:
        """Up to `count` of `people` at random, in random order."""
        return _first(self.order, people, count)

    def of(self, rows: np.ndarray) -> "Peers":
        """The peers of anybody, audited or not."""
        ranking = rank_peers(self.oracle, self.ranking.blocks, rows, self.depth)
        return replace(self, rows=rows, ranking=ranking)

    @cached_property
    def _top(self) -> Ranking:
        return self.ranking.cut(self.k)


class NoPeersError(InputError):
    """None of the people asked about is similar to anybody."""

    def __init__(self) -> None:
        super().__init__(
            "No audited person has a similarity above 0 to anybody, so there are no peers to "
            "compare with. Choose another oracle, a lower `min_similarity` or a larger `sample`."
        )


def find_peers(
    oracle: Oracle,
    sampling: Sampling,
    among: np.ndarray | None = None,
    keys: Sequence[np.ndarray] = (),
) -> Peers:
    """The peers of the people `among` (indices; all by default), or of a sample of them.

    `keys` tell apart people whom the oracle's rows do not, so that their order plays no part.
    """
    size = node_count(oracle)
    k = list_length(sampling.k, size)
    twins = twin_keys(oracle)
    if twins is None:
        order = shuffled_order(keys, size, sampling.seed)
        blocks = Blocks(inverse_permutation(order), order)
    else:
        order = shuffled_order([twins, *keys], size, sampling.seed)
        blocks = Blocks(twins, order)
    among = np.arange(size) if among is None else np.unique(among)
    rows = np.sort(_first(order, among, sampling.count(len(among))))
    ranking = rank_peers(oracle, blocks, rows, _depth(k, size))
    if not len(ranking.source):
        raise NoPeersError
    return Peers(oracle, among, rows, k, ranking, order, sampling.seed)


def _first(order: np.ndarray, people: np.ndarray, count: int) -> np.ndarray:
    return order[np.isin(order, people, kind="table")][:count]


def _other_k(k: int, size: int) -> int:
    """Twice k, unless the lists would then be long or hold everybody. Otherwise it is half."""
    return 2 * k if k <= 25 and 2 * k < size else max(k // 2, 1)


def _depth(k: int, size: int) -> int:
    return min(max(k, _other_k(k, size)) + 1, size - 1)


def feature_rows(oracle: Oracle) -> list[np.ndarray]:
    """The dense arrays, with a row per person, that the oracle compares. It may have none."""
    nodes = slice(None) if oracle.nodes is None else np.asarray(oracle.nodes)
    return [np.asarray(part)[nodes] for part in oracle.source.features]


def twin_keys(oracle: Oracle) -> np.ndarray | None:
    """Keys that are equal for people whom the oracle cannot tell apart, if it has features."""
    hashes = [row_hashes(part) for part in feature_rows(oracle)]
    if len(hashes) < 2:
        return hashes[0] if hashes else None
    return row_hashes(np.column_stack(hashes).view(np.uint32))


def rank_peers(oracle: Oracle, blocks: Blocks, rows: np.ndarray, depth: int) -> Ranking:
    """The `depth` most similar people to each of `rows`, if above 0, and all who tie with them."""
    sources = np.unique(blocks.of[rows])
    entries: list[Entries] = []
    unit = rows_for_tree(oracle) if len(sources) >= TREE_FROM_LISTS else None
    if unit is not None:
        points = unit[blocks.firsts]
        for found in cosine_shortlists(points, blocks.counts, sources, depth + 1, 2 * TOLERANCE):
            entries.append(found.entries(found.scores > 0))
            sources = np.setdiff1d(sources, found.queries)
    entries += _scan(oracle, blocks, sources, depth, most_tied=MAX_ENTRIES // len(rows))
    source, target, closeness = map(np.concatenate, zip(*entries, strict=True))
    return Ranking.of(blocks, source, target, closeness, TOLERANCE).cut(depth)


def _scan(
    oracle: Oracle, blocks: Blocks, sources: np.ndarray, depth: int, most_tied: int
) -> Iterator[Entries]:
    """Compares the blocks `sources` with all blocks. A list keeps about `most_tied` of a tie."""
    firsts = blocks.firsts.astype(np.int32)
    row_cost = oracle.source.row_cost(len(blocks))
    tiles = 1 if row_cost else math.ceil(len(blocks) / TILE)
    width = GROUPS * math.ceil(len(blocks) / (tiles * GROUPS))
    padding = tiles * width - len(blocks)
    columns = np.pad(firsts, (0, padding), constant_values=-1).reshape(tiles, width)
    fitting = block_rows(max(width, row_cost or 0), jax.default_backend())
    enough_for_all = 1 << (len(blocks) - 1).bit_length()
    height = min(fitting, enough_for_all, MOST_SCANNED_ROWS)
    longest_tie = max(2 * depth, most_tied // tiles)

    for start in range(0, len(sources), height):
        some = sources[start : start + height]
        padded = np.resize(some, height)  # With one shape, `_tile` is compiled once.
        is_alone = blocks.counts[padded] == 1
        highest = np.zeros((len(some), depth), np.float32)
        for tile, others in enumerate(columns):
            found = _tile(oracle, firsts[padded], others, is_alone)
            similarities, maxima = (np.asarray(part)[: len(some)] for part in found)
            check_similarities(maxima)
            # The least of the `depth` highest maxima so far is a lower bound on a list's end.
            highest = np.sort(np.hstack([highest, maxima]), axis=1)[:, -depth:]
            row, column = _reaching(similarities, highest[:, 0], depth, longest_tie, some)
            yield some[row], tile * width + column, similarities[row, column]


@jax.jit
def _tile(oracle: Oracle, rows: Array, cols: Array, is_alone: Array) -> tuple[Array, Array]:
    """A block of similarities, and its maxima by groups. Padding and people themselves get 0."""
    similarities = similarities_to(oracle, jnp.maximum(cols, 0))(rows)
    is_self = (rows[:, None] == cols[None, :]) & is_alone[:, None]
    similarities = jnp.where(is_self | (cols[None, :] < 0), 0, similarities)
    return similarities, similarities.reshape(len(rows), -1, GROUPS).max(axis=1)


def _reaching(
    similarities: np.ndarray, bounds: np.ndarray, depth: int, longest_tie: int, sources: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The cells that may be on a list, given a lower bound on each list's last similarity.

    Of a tie with more than `longest_tie` blocks, each of the `sources` keeps a different sample.
    """
    floors = np.maximum(bounds - 2 * TOLERANCE, np.finfo(np.float32).tiny)
    wanted = similarities >= floors[:, None]
    for row, values in enumerate(similarities):
        if np.count_nonzero(wanted[row]) > longest_tie + depth:
            columns = np.flatnonzero(wanted[row])
            excess = values[columns] - np.sort(values[columns])[-depth]
            tied = columns[np.abs(excess) <= TOLERANCE]
            wanted[row, columns] = excess > TOLERANCE
            # Blocks come in a random order, so any run of them is a fair sample.
            wanted[row, np.roll(tied, int(sources[row]) * longest_tie)[:longest_tie]] = True
    return np.divmod(np.flatnonzero(wanted), wanted.shape[1])


compiled_pairs = jax.jit(pair_similarities)


def listed_similarities(oracle: Oracle, rows: np.ndarray, lists: np.ndarray) -> np.ndarray:
    """The similarity of each of `rows` to each person on its list; 0 where that is -1."""
    height, width = LISTED_SHAPE
    length = lists.shape[1]
    pieces = np.pad(lists, ((0, 0), (0, -length % width)), constant_values=-1)
    pieces = pieces.reshape(-1, width).astype(np.int32)
    owners = np.repeat(rows, len(pieces) // len(rows)).astype(np.int32)
    values = np.zeros(pieces.shape)
    wanted = np.flatnonzero(pieces[:, 0] >= 0)
    for start in range(0, len(wanted), height):
        some = wanted[start : start + height]
        padded = np.resize(some, height)
        found = compiled_pairs(oracle, owners[padded], pieces[padded].clip(0))
        values[some] = np.asarray(found)[: len(some)]
    values = values.reshape(len(rows), -1)[:, :length]
    return np.where(lists < 0, 0, values)


def rank_stored(
    similarities: np.ndarray, order: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The indices and similarities of the top k in each row of `similarities` [newcomers, stored].

    A newcomer's list must not depend on who arrives with them. So all newcomers share one lot,
    which was drawn when the people were stored: ties go to those who come first in `order`.
    """
    height = NEWCOMERS_AT_ONCE
    found = []
    for start in range(0, len(similarities), height):
        block = similarities[start : start + height].astype(np.float32)
        padded = np.pad(block, ((0, height - len(block)), (0, 0)))
        lists = _search_stored(padded, order, k)
        found.append([np.asarray(part)[: len(block)] for part in lists])
    indices, scores, _ = map(np.concatenate, zip(*found, strict=True))
    return indices, scores


@partial(jax.jit, static_argnames="k")
def _search_stored(similarities: Array, order: Array, k: int) -> Neighbors:
    newcomers = jnp.arange(len(similarities), dtype=jnp.int32)
    # Newcomers have no position among the stored people, and all start at the first.
    ties = TieOrder(order, positions=jnp.full_like(newcomers, -1), starts=jnp.zeros_like(newcomers))

    def against(cols: Array) -> Scorer:
        return lambda rows: similarities[rows][:, cols]

    return search(against, newcomers, k, Eligibility(), ties)
