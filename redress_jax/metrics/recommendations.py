"""What link scores offer people: their best-scored partners.

Embeddings may be dense or SciPy sparse. A pair's score is their inner product. Those whom the
matrix `known` links a person with are no candidates for them.

- *Hits@50* is the share of held-out links that are among their person's 50 best candidates.
- The *overlap* of two people is the share of their ten best that they have in common.
- The *breadth* says how many of the candidates are offered to anybody at all.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.metrics.utility import Utility, auc

HITS_AT = 50  # the usual length of a list in benchmarks of link prediction
PARTNERS = 10  # about as many offers as a person looks at
# Each figure ranks everybody for as many people as keeps to this many scores, and for this many
# at least. On the benchmark graphs, that is everybody.
MOST_SCORES = 60_000_000
LEAST_PEOPLE = 4096
# These bound the memory: the scores that are held at once, and the people whose scores they are.
BLOCK_SCORES = 2**25
BLOCK_PEOPLE = 512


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
        entropy = -np.sum(shares * np.log(shares))
        effective_candidates = float(np.exp(entropy))
        return Breadth(
            reach=len(shares) / len(offers),
            effective_reach=effective_candidates / len(offers),
        )

    def narrowing_from(self, before: "Breadth") -> float:
        """The larger of the two shares by which the figures fell."""
        of_reach = _relative_fall(before.reach, self.reach)
        of_effective_reach = _relative_fall(before.effective_reach, self.effective_reach)
        return max(of_reach, of_effective_reach)


def _relative_fall(old: float, new: float) -> float:
    return 1 - new / old if old else 0.0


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
        is_predicted = scores > np.median(scores)
        return Utility.mean_of(is_predicted == is_link)
    return auc(scores, is_link)


def count_offers(offered: np.ndarray, candidates: int) -> np.ndarray:
    """On how many lists each candidate stands. An empty place holds -1."""
    return np.bincount(offered[offered >= 0], minlength=candidates)


def overlaps(offered: np.ndarray, peers: np.ndarray) -> tuple[float, float]:
    """The share of their ten best that peers have in common, and that random pairs have.

    Both arrays have a row for each person, and -1 for nobody. People without peers are left out.
    """
    has_peer = np.any(peers >= 0, axis=1)
    if not has_peer.any():
        return 0.0, 0.0
    own_lists = offered[has_peer]
    peers = peers[has_peer]
    # One place of the peers at a time keeps the memory small.
    by_place = [shared_partners(own_lists, offered[peer]) for peer in peers.T]
    with_peers = np.column_stack(by_place).mean(axis=1, where=peers >= 0)
    with_anybody = shared_by_chance(own_lists)
    return float(with_peers.mean()), float(with_anybody.mean())


def best_partners(
    embeddings: Any, people: np.ndarray, known: sp.csr_array | None, count: int, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The best candidates of `people` and their scores, best first; -1 where candidates run out.

    `order` lists everybody. It settles ties, so the order of the rows does not.
    """
    partners = []
    scores = []
    for block in _blocks(embeddings, people, known, count, order):
        partners.append(block.partners)
        scores.append(block.best)
    return np.vstack(partners), np.vstack(scores)


def shared_partners(own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The share of the places on each list [..., PARTNERS] whose partner the other list has too."""
    is_same = own[..., :, None] == theirs[..., None, :]
    is_shared = is_same.any(axis=-1) & (own >= 0)
    return is_shared.sum(axis=-1) / PARTNERS


def shared_by_chance(lists: np.ndarray) -> np.ndarray:
    """The mean of `shared_partners` between each of `lists` and the others."""
    codes = lists + 1  # An empty place holds -1, which cannot be counted.
    offers = np.bincount(codes.ravel())
    on_other_lists = offers[codes] - 1
    shared = on_other_lists.sum(axis=1, where=lists >= 0)
    other_lists = max(len(lists) - 1, 1)
    return shared / PARTNERS / other_lists


def measure_offers(
    embeddings: Any, edges: np.ndarray, known: sp.csr_array | None, peers: PeerLists | None = None
) -> Offers:
    """`edges` are held out, and count both ways round. Without `peers`, only `hits` is measured."""
    size = embeddings.shape[0]
    rng = np.random.default_rng(0)
    order = rng.permutation(size)
    pairs = _sample_new_links(edges, known, affordable(size, 1), rng)
    owners = pairs[:, 0]
    people = owners
    if peers is not None:
        people = np.concatenate([owners, peers.people, peers.lists[peers.is_peer]])

    chances = np.zeros(len(pairs))
    offered = np.full((size, PARTNERS), -1)
    for block in _blocks(embeddings, np.unique(people), known, HITS_AT, order):
        ten_best = block.partners[:, :PARTNERS]
        offered[block.rows, : ten_best.shape[1]] = ten_best
        is_inside = (block.rows[0] <= owners) & (owners <= block.rows[-1])
        chances[is_inside] = _chance_of_being_listed(block, pairs[is_inside])
    hits = Utility.mean_of(chances) if len(chances) else Utility(0.0, chances)
    breadth = Breadth.of(count_offers(offered, size))
    if peers is None:
        return Offers(hits, peer_overlap=0.0, random_overlap=0.0, breadth=breadth)

    everybodys_peers = np.full((size, peers.lists.shape[1]), -1)
    everybodys_peers[peers.people] = np.where(peers.is_peer, peers.lists, -1)
    peer_overlap, random_overlap = overlaps(offered, everybodys_peers)
    return Offers(hits, peer_overlap, random_overlap, breadth)


def _sample_new_links(
    edges: np.ndarray, known: sp.csr_array | None, max_people: int, rng: np.random.Generator
) -> np.ndarray:
    """The `edges` both ways round, of up to so many people at their first end."""
    pairs = np.vstack([edges, edges[:, ::-1]])
    if known is not None and len(pairs):  # No list can offer a link that is there already.
        is_new = known[pairs[:, 0], pairs[:, 1]] == 0
        pairs = pairs[is_new]
    owners = pairs[:, 0]
    people = rng.permutation(np.unique(owners))[:max_people]
    return pairs[np.isin(owners, people)]


def affordable(size: int, rows_each: int) -> int:
    """For how many of `size` people a figure is measured, if each needs so many rows of scores."""
    rows = max(MOST_SCORES // size, LEAST_PEOPLE)
    return size if rows >= size else rows // rows_each


def _chance_of_being_listed(block: _Block, pairs: np.ndarray) -> np.ndarray:
    """Those who tie for the last places share them."""
    rows = np.searchsorted(block.rows, pairs[:, 0])
    columns = block.columns[pairs[:, 1]]
    scores = block.scores[rows, columns]
    last_listed = block.best[rows, -1]
    chances = (scores > last_listed).astype(float)
    for pair in np.flatnonzero(scores == last_listed):
        row = rows[pair]
        places = np.sum(block.best[row] == scores[pair])
        tied = np.sum(block.scores[row] == scores[pair])
        chances[pair] = places / tied
    return chances


def _blocks(
    embeddings: Any, people: np.ndarray, known: sp.csr_array | None, count: int, order: np.ndarray
) -> Iterator[_Block]:
    """A block's scores are overwritten by the next one's."""
    size = len(order)
    count = min(count, size)
    columns = np.argsort(order)
    # `_highest` needs whole groups of columns, so some people stand there twice, as padding.
    group_size = math.isqrt(size // count)
    padded_size = math.ceil(size / group_size) * group_size
    order = np.resize(order, padded_size)
    everybody = embeddings[order].T

    height = max(1, BLOCK_SCORES // size)
    height = min(height, BLOCK_PEOPLE)
    buffer = np.empty((height, padded_size), embeddings.dtype)
    for start in range(0, len(people), height):
        rows = people[start : start + height]
        if sp.issparse(embeddings):
            scores = (embeddings[rows] @ everybody).toarray()
        else:
            scores = np.matmul(embeddings[rows], everybody, out=buffer[: len(rows)])

        # The padding, the person and their known links are no candidates.
        scores[:, size:] = -np.inf
        scores[np.arange(len(rows)), columns[rows]] = -np.inf
        if known is not None:
            owners, linked = known[rows].nonzero()
            scores[owners, columns[linked]] = -np.inf

        best_columns, best = _highest(scores, count, group_size)
        partners = np.where(best > -np.inf, order[best_columns], -1)
        yield _Block(rows, scores, columns, partners, best)


def _highest(scores: np.ndarray, count: int, group_size: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and values of each row's highest scores, in falling order.

    They lie in the groups of columns that have the highest maxima. Taking maxima is many times as
    fast as selecting among all columns. The lists of stored networks rest on how this settles ties.
    """
    people, width = scores.shape
    # Group g has the columns g, g + groups, g + 2 * groups, and so on.
    groups = width // group_size
    maxima = scores.reshape(people, group_size, groups).max(axis=1)
    best_groups = np.argpartition(maxima, -count, axis=1)[:, -count:]
    member_offsets = groups * np.arange(group_size)
    members = member_offsets[:, None] + best_groups[:, None, :]
    contenders = members.reshape(people, -1)
    values = np.take_along_axis(scores, contenders, axis=1)

    top = np.argpartition(values, -count, axis=1)[:, -count:]
    top_values = np.take_along_axis(values, top, axis=1)
    best_first = np.argsort(-top_values, axis=1)
    top = np.take_along_axis(top, best_first, axis=1)
    best_columns = np.take_along_axis(contenders, top, axis=1)
    best_values = np.take_along_axis(values, top, axis=1)
    return best_columns, best_values
