"""What link scores offer people: their best-scored partners.

Embeddings may be dense or SciPy sparse. A pair's score is their inner product. Those whom the
matrix `known` links a person with are no candidates for them.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.metrics.utility import Utility, auc

HITS_AT = 50
PARTNERS = 10
# Each figure ranks everybody for as many people as keeps to this many scores, and for this many
# at least. On the benchmark graphs, that is everybody.
MOST_SCORES = 60_000_000
LEAST_PEOPLE = 4096
BLOCK_SCORES = 2**25


class PeerLists(NamedTuple):
    people: np.ndarray
    lists: np.ndarray  # [people, k]: the most similar others
    is_peer: np.ndarray  # [people, k]: which of them are similar at all


class Breadth(NamedTuple):
    """How widely everybody's ten best are spread over the candidates, as shares of those."""

    reach: float  # those who are offered to somebody
    # Those who would give the offers' entropy if all had as many. A token offer adds little to it.
    effective_reach: float

    @staticmethod
    def of(offers: np.ndarray) -> "Breadth":
        """From each candidate's number of offers."""
        shares = offers[offers > 0] / offers.sum()
        entropy = -(shares * np.log(shares)).sum()
        return Breadth(len(shares) / len(offers), float(np.exp(entropy)) / len(offers))

    def narrowing_from(self, before: "Breadth") -> float:
        """The larger of the two shares by which the figures fell."""
        return max(1 - new / old if old else 0.0 for new, old in zip(self, before, strict=True))


class Offers(NamedTuple):
    hits: Utility  # the share of held-out links that are among a person's 50 best candidates
    peer_overlap: float  # the share of their ten best that peers have in common
    random_overlap: float  # and that random pairs have
    breadth: Breadth

    @property
    def overlap_gain(self) -> float:
        """Offering everybody the same few people raises both overlaps, and so gains nothing."""
        return self.peer_overlap - self.random_overlap


class _Block(NamedTuple):
    """Some people's scores for everybody, with the columns in another order."""

    rows: np.ndarray
    scores: np.ndarray  # minus infinity for no candidate
    columns: np.ndarray  # each person's column
    partners: np.ndarray  # each row's best candidates, best first; -1 where they run out
    best: np.ndarray  # their scores


def link_scores(embeddings: Any, pairs: np.ndarray) -> np.ndarray:
    """The logit of each pair."""
    left = embeddings[pairs[:, 0]]
    right = embeddings[pairs[:, 1]]
    if sp.issparse(embeddings):
        return (left * right).sum(axis=1, dtype=np.float64)
    return np.einsum("ij,ij->i", left, right, dtype=np.float64)


def pair_utility(scores: np.ndarray, linked: int, measure: str) -> Utility:
    """The "auc" or "accuracy" of pairs' scores, of which the first are those of `linked` pairs."""
    is_link = np.arange(len(scores)) < linked
    if measure == "accuracy":
        # About half of the pairs are links, and scores need not turn at 0.
        return Utility.mean_of((scores > np.median(scores)) == is_link)
    return auc(scores, is_link)


def count_offers(offered: np.ndarray, candidates: int) -> np.ndarray:
    """On how many lists each candidate stands. An empty place holds -1."""
    return np.bincount(offered[offered >= 0], minlength=candidates)


def overlaps(offered: np.ndarray, peers: np.ndarray) -> tuple[float, float]:
    """The share of their ten best that peers have in common, and that random pairs have.

    Both arrays have a row for each person, and -1 for nobody. People without peers are left out.
    """
    people = np.flatnonzero((peers >= 0).any(axis=1))
    if not len(people):
        return 0.0, 0.0
    shared = np.column_stack(
        [shared_partners(offered[people], offered[peer]) for peer in peers[people].T]
    )
    of_peers = shared.mean(axis=1, where=peers[people] >= 0).mean()
    return float(of_peers), float(shared_by_chance(offered[people]).mean())


def best_partners(
    embeddings: Any, people: np.ndarray, known: sp.csr_array | None, count: int, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The best candidates of `people` and their scores, best first; -1 where candidates run out.

    `order` lists everybody. It settles ties, so the order of the rows does not.
    """
    blocks = _blocks(embeddings, people, known, count, order)
    partners, scores = zip(*((block.partners, block.best) for block in blocks), strict=True)
    return np.vstack(partners), np.vstack(scores)


def shared_partners(own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The share of the places on each list [..., PARTNERS] whose partner the other list has too."""
    is_shared = (own[..., :, None] == theirs[..., None, :]).any(axis=-1) & (own >= 0)
    return is_shared.sum(axis=-1) / PARTNERS


def shared_by_chance(lists: np.ndarray) -> np.ndarray:
    """The mean of `shared_partners` between each of `lists` and the others."""
    others = np.bincount(lists.ravel() + 1)[lists + 1] - 1
    return others.sum(axis=1, where=lists >= 0) / PARTNERS / max(len(lists) - 1, 1)


def measure_offers(
    embeddings: Any, edges: np.ndarray, known: sp.csr_array | None, peers: PeerLists | None = None
) -> Offers:
    """`edges` are held out, and count both ways round. Without `peers`, only `hits` is measured."""
    size = embeddings.shape[0]
    rng = np.random.default_rng(0)
    pairs = np.vstack([edges, edges[:, ::-1]])
    if known is not None and len(pairs):  # No list can offer a link that is there already.
        pairs = pairs[known[pairs[:, 0], pairs[:, 1]] == 0]
    order = rng.permutation(size)
    asking = rng.permutation(np.unique(pairs[:, 0]))[: affordable(size, 1)]
    pairs = pairs[np.isin(pairs[:, 0], asking)]
    if peers is not None:
        asking = np.concatenate([asking, peers.people, peers.lists[peers.is_peer]])
    found = np.zeros(len(pairs))
    offered = np.full((size, PARTNERS), -1)
    for block in _blocks(embeddings, np.unique(asking), known, HITS_AT, order):
        offered[block.rows, : block.partners.shape[1]] = block.partners[:, :PARTNERS]
        here = np.flatnonzero((pairs[:, 0] >= block.rows[0]) & (pairs[:, 0] <= block.rows[-1]))
        found[here] = _chance_of_being_listed(block, pairs[here])
    hits = Utility.mean_of(found) if len(found) else Utility(0.0, found)
    breadth = Breadth.of(count_offers(offered, size))
    if peers is None:
        return Offers(hits, 0.0, 0.0, breadth)
    everybodys_peers = np.full((size, peers.lists.shape[1]), -1)
    everybodys_peers[peers.people] = np.where(peers.is_peer, peers.lists, -1)
    return Offers(hits, *overlaps(offered, everybodys_peers), breadth)


def affordable(size: int, rows_each: int) -> int:
    """For how many of `size` people a figure is measured, if each needs so many rows of scores."""
    rows = max(MOST_SCORES // size, LEAST_PEOPLE)
    return size if rows >= size else rows // rows_each


def _chance_of_being_listed(block: _Block, pairs: np.ndarray) -> np.ndarray:
    """Those who tie for the last places share them."""
    rows = np.searchsorted(block.rows, pairs[:, 0])
    scores = block.scores[rows, block.columns[pairs[:, 1]]]
    last = block.best[rows, -1]
    chances = (scores > last).astype(float)
    for place in np.flatnonzero(scores == last):
        listed, tied = (
            np.sum(each[rows[place]] == last[place]) for each in (block.best, block.scores)
        )
        chances[place] = listed / tied
    return chances


def _blocks(
    embeddings: Any, people: np.ndarray, known: sp.csr_array | None, count: int, order: np.ndarray
) -> Iterator[_Block]:
    """A block's scores are overwritten by the next one's."""
    size = len(order)
    count = min(count, size)
    columns = np.argsort(order)
    width = math.isqrt(size // count)
    order = np.resize(order, size + -size % width)
    step = min(max(1, BLOCK_SCORES // size), 512)
    everybody = embeddings[order].T
    room = np.empty((step, len(order)), embeddings.dtype)
    for start in range(0, len(people), step):
        rows = people[start : start + step]
        if sp.issparse(embeddings):
            scores = (embeddings[rows] @ everybody).toarray()
        else:
            scores = np.matmul(embeddings[rows], everybody, out=room[: len(rows)])
        scores[:, size:] = scores[np.arange(len(rows)), columns[rows]] = -np.inf
        if known is not None:
            owners, linked = known[rows].nonzero()
            scores[owners, columns[linked]] = -np.inf
        top, best = _highest(scores, count, width)
        yield _Block(rows, scores, columns, np.where(best > -np.inf, order[top], -1), best)


def _highest(scores: np.ndarray, count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and values of each row's highest scores, in falling order.

    They lie in the groups of `width` columns that have the highest maxima. Taking maxima is many
    times as fast as selecting among all columns. The lists of stored networks rest on how this
    settles ties.
    """
    groups = scores.shape[1] // width
    maxima = scores.reshape(len(scores), width, groups).max(axis=1)
    leading = np.argpartition(maxima, -count, axis=1)[:, -count:]
    shortlist = (groups * np.arange(width)[:, None] + leading[:, None, :]).reshape(len(scores), -1)
    values = np.take_along_axis(scores, shortlist, axis=1)
    top = np.argpartition(values, -count, axis=1)[:, -count:]
    top = np.take_along_axis(top, np.argsort(-np.take_along_axis(values, top, axis=1)), axis=1)
    return np.take_along_axis(shortlist, top, axis=1), np.take_along_axis(values, top, axis=1)
