"""Searching an oracle for everybody who ties for a place, where the core keeps the first rows."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from redress_jax.analysis.order import row_hashes
from redress_jax.analysis.ties import Blocks, Ranking
from redress_jax.core.arrays import block_rows
from redress_jax.core.custom import RowFunction
from redress_jax.core.distance import MixedDistance
from redress_jax.core.floor import Floored
from redress_jax.core.neighbors import TILE
from redress_jax.core.oracles import Oracle, block_similarities, pair_similarities, rows_for_tree
from redress_jax.core.sources import DenseCosine
from redress_jax.core.tree_search import vouched_shortlists
from redress_jax.errors import InputError

# Similarities that are equal on paper come out of float32 up to this far apart.
TOLERANCE = 3e-7
# Of all lists together. Beyond it, a long tie between distinct people is sampled.
MAX_ENTRIES = 4_000_000
GROUPS = 256  # of a tile's columns, whose maxima bound each list's last similarity
TREE_FROM_ROWS = 256  # Fewer lists do not pay for building a tree.
PAIRS_SHAPE = (4096, 4)  # One shape for all pairs, so that they compile once.


def unfloored(oracle: Oracle) -> Oracle:
    while isinstance(oracle.source, Floored):
        oracle = Oracle(oracle.source.inner, oracle.nodes)
    return oracle


def described_rows(oracle: Oracle) -> list[np.ndarray]:
    """The arrays, with a row per person, from which the oracle computes similarities; if dense."""
    source = unfloored(oracle).source
    parts: list[Array] = []
    if isinstance(source, DenseCosine):
        parts = [source.unit]
    elif isinstance(source, MixedDistance):
        parts = [source.values]
    elif isinstance(source, RowFunction):
        parts = jax.tree.leaves(source.data)
    nodes = slice(None) if oracle.nodes is None else np.asarray(oracle.nodes)
    return [np.asarray(part)[nodes] for part in parts]


def twin_keys(oracle: Oracle) -> np.ndarray | None:
    """Keys that are equal for people whom the oracle cannot tell apart, if it has rows."""
    hashes = [row_hashes(part) for part in described_rows(oracle)]
    if len(hashes) < 2:
        return hashes[0] if hashes else None
    return row_hashes(np.column_stack(hashes).view(np.uint32))


def rank_peers(oracle: Oracle, blocks: Blocks, rows: np.ndarray, depth: int) -> Ranking:
    """The `depth` most similar people to each of `rows`, if above 0, and all who tie with them."""
    sources, firsts = np.unique(blocks.of[rows]), blocks.firsts.astype(np.int32)
    entries, sources = _from_tree(oracle, firsts, sources, depth)
    row_cost = oracle.source.row_cost(len(blocks))
    tiles = 1 if row_cost else -(-len(blocks) // TILE)
    width = GROUPS * -(-len(blocks) // (tiles * GROUPS))
    columns = np.pad(firsts, (0, tiles * width - len(blocks)), constant_values=-1)
    fitting = block_rows(max(width, row_cost or 0), jax.default_backend())
    height = min(fitting, 1 << (len(blocks) - 1).bit_length(), 512)
    longest_tie = max(2 * depth, MAX_ENTRIES // (len(rows) * tiles))
    for start in range(0, len(sources), height):
        some = sources[start : start + height]
        padded = np.resize(some, height)
        best = np.zeros((len(some), depth), np.float32)
        for tile, others in enumerate(columns.reshape(tiles, width)):
            found = _tile(oracle, firsts[padded], others, blocks.counts[padded] == 1)
            similarities, maxima = (np.asarray(part)[: len(some)] for part in found)
            if np.isnan(maxima).any():
                raise InputError("Some of the oracle's similarities are NaN or outside [0, 1].")
            best = np.sort(np.hstack([best, maxima]), axis=1)[:, -depth:]
            row, column = _reaching(similarities, best[:, 0], depth, longest_tie, some)
            entries.append((some[row], tile * width + column, similarities[row, column]))
    source, target, closeness = map(np.concatenate, zip(*entries, strict=True))
    return Ranking.of(blocks, source, target, closeness, TOLERANCE).cut(depth)


def listed_similarities(oracle: Oracle, rows: np.ndarray, lists: np.ndarray) -> np.ndarray:
    """The similarity of each of `rows` to each person on its list; 0 where that is -1."""
    height, width = PAIRS_SHAPE
    pieces = np.pad(lists, ((0, 0), (0, -lists.shape[1] % width)), constant_values=-1)
    pieces = pieces.reshape(-1, width).astype(np.int32)
    owners = np.repeat(rows, len(pieces) // len(rows)).astype(np.int32)
    values, wanted = np.zeros(pieces.shape), np.flatnonzero(pieces[:, 0] >= 0)
    for start in range(0, len(wanted), height):
        some = wanted[start : start + height]
        padded = np.resize(some, height)
        values[some] = np.asarray(compiled_pairs(oracle, owners[padded], pieces[padded].clip(0)))[
            : len(some)
        ]
    return np.where(lists < 0, 0, values.reshape(len(rows), -1)[:, : lists.shape[1]])


def _from_tree(
    oracle: Oracle, firsts: np.ndarray, sources: np.ndarray, depth: int
) -> tuple[list[tuple[np.ndarray, ...]], np.ndarray]:
    """The entries of the blocks that a k-d tree settles, and the `sources` that are left."""
    entries: list[tuple[np.ndarray, ...]] = []
    if len(sources) >= TREE_FROM_ROWS and (unit := rows_for_tree(oracle)) is not None:
        for found in vouched_shortlists(unit[firsts], sources, depth + 1, 2 * TOLERANCE):
            cells = np.nonzero(found.similarities > 0)
            entries.append(
                (found.rows[cells[0]], found.candidates[cells], found.similarities[cells])
            )
            sources = np.setdiff1d(sources, found.rows)
    return entries, sources


def _reaching(
    similarities: np.ndarray, bounds: np.ndarray, depth: int, longest_tie: int, turns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The cells that may be on a list, given a lower bound on each list's last similarity."""
    floors = np.maximum(bounds - 2 * TOLERANCE, np.finfo(np.float32).tiny)
    wanted = similarities >= floors[:, None]
    for row, values in enumerate(similarities):
        if np.count_nonzero(wanted[row]) > longest_tie + depth:
            columns = np.flatnonzero(wanted[row])
            excess = values[columns] - np.sort(values[columns])[-depth]
            tied = columns[np.abs(excess) <= TOLERANCE]
            wanted[row, columns] = excess > TOLERANCE
            # Blocks come in a random order, so any run of them is a fair sample.
            wanted[row, np.roll(tied, int(turns[row]) * longest_tie)[:longest_tie]] = True
    return np.divmod(np.flatnonzero(wanted), wanted.shape[1])


@jax.jit
def _tile(oracle: Oracle, rows: Array, cols: Array, is_alone: Array) -> tuple[Array, Array]:
    """A block of similarities, and its maxima by groups. Padding and people themselves get 0."""
    similarities = block_similarities(oracle, rows, jnp.maximum(cols, 0))
    is_self = (rows[:, None] == cols[None, :]) & is_alone[:, None]
    similarities = jnp.where(is_self | (cols[None, :] < 0), 0, similarities)
    return similarities, similarities.reshape(len(rows), -1, GROUPS).max(axis=1)


compiled_pairs = jax.jit(pair_similarities)
