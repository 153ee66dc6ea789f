"""How people's scores, decisions and recommendations differ from their peers'.

The first two functions give a plain number, quickly enough for every epoch of training. The others
add each person's influence, for an audit's intervals. Values are given for everybody.

Identical people form a block, and people who tie for a list's last places share them. So a mean
over peers is a weighted sum over blocks (`Peers.shares`), whose cost does not grow with the ties.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from redress_jax.metrics.influence import Influence, PerPerson
from redress_jax.metrics.recommendations import (
    PARTNERS,
    best_partners,
    shared_by_chance,
    shared_partners,
)
from redress_jax.metrics.scales import ScaleProbe
from redress_jax.peers.search import Peers


def peer_gap_ratio(peers: Peers, values: np.ndarray) -> float:
    """The mean absolute difference between people and their peers, over that to everybody.

    `values` is [people] or [people, columns], and the differences are summed over the columns.
    People without a peer are left out. Constant values give 1, as shuffled ones do.
    """
    to_peers = to_anybody = 0.0
    for column in np.array(values.reshape(len(values), -1).T, np.float64, order="C"):
        to_peers += _absolute_gaps(peers, column)[peers.has_peer].sum()
        to_anybody += _gaps_to_anybody(peers, column)[peers.has_peer].sum()
    return float(to_peers / to_anybody) if to_anybody else 1.0


def disagreement(peers: Peers, decisions: np.ndarray) -> float:
    """The mean share of a person's peers who get another decision. Decisions count from 0."""
    return float(_disagreements(peers, decisions)[peers.has_peer].mean())


def typical_gap(score: np.ndarray) -> float:
    """The mean absolute difference between two random people."""
    steps = np.diff(np.sort(score))
    below = np.arange(1.0, len(score))
    return float(2 * (steps * below * below[::-1]).sum() / (len(score) * (len(score) - 1)))


def signed_gap_by_person(peers: Peers, score: np.ndarray, probe: ScaleProbe | None) -> PerPerson:
    """Each person's score minus their peers' mean."""
    return _with_effects(peers, _signed_gaps(peers, score), score, np.subtract, probe)


def peer_gap_by_person(peers: Peers, score: np.ndarray, probe: ScaleProbe | None) -> PerPerson:
    """The mean absolute difference between each person and their peers."""
    return _with_effects(peers, _absolute_gaps(peers, score), score, lambda a, b: abs(a - b), probe)


def disagreement_by_person(
    peers: Peers, decisions: np.ndarray, probe: ScaleProbe | None
) -> PerPerson:
    return _with_effects(peers, _disagreements(peers, decisions), decisions, np.not_equal, probe)


def peer_gap_ratio_influence(
    peers: Peers, score: np.ndarray, peer_gaps: PerPerson, chosen: np.ndarray
) -> Influence:
    """The peer-gap ratio of the `chosen` audited people, from their `peer_gap_by_person`."""
    to_anybody = PerPerson.independent(_gaps_to_anybody(peers, score)).mean(peers, chosen)
    # Everybody is also one of the people with whom the chosen are compared.
    own = score[peers.rows[chosen]]
    as_other = _distance_sums(own, score) / (len(own) * (len(score) - 1))
    to_anybody = replace(to_anybody, direct=to_anybody.direct + as_other - as_other.mean())
    return peer_gaps.mean(peers, chosen).over(to_anybody)


def disagreement_ratio_influence(
    peers: Peers, decisions: np.ndarray, disagreements: PerPerson, chosen: np.ndarray
) -> Influence:
    """Their disagreement with peers over that with anybody; 1 if there is only one decision."""
    size = len(decisions)
    own = decisions[peers.rows]
    of_peers = disagreements.mean(peers, chosen)
    unlike = (size - np.bincount(decisions)[own]) / (size - 1)
    to_anybody = PerPerson.independent(unlike).mean(peers, chosen)
    if not to_anybody.value:
        return replace(of_peers, value=1.0)
    alike = np.bincount(own[chosen], minlength=decisions.max() + 1)[decisions]
    as_other = (1 - alike / chosen.sum()) / (size - 1)
    direct = to_anybody.direct + as_other - as_other.mean()
    return of_peers.over(replace(to_anybody, direct=direct))


def offers_around(
    peers: Peers, embeddings: np.ndarray, known: sp.csr_array | None, probe: ScaleProbe | None
) -> np.ndarray:
    """[people, 10]: the best partners of those whom an audit looks at, and -1 for the others."""
    others = [peers.drawn.people, *((probe.rows, probe.borderline) if probe else ())]
    asked = np.setdiff1d(np.concatenate([peers.rows, *map(np.ravel, others)]), -1)
    found = best_partners(embeddings, asked, known, PARTNERS, peers.order)[0]
    offered = np.full((len(embeddings), PARTNERS), -1)
    offered[asked, : found.shape[1]] = found
    return offered


def overlap_gain_by_person(
    peers: Peers, offered: np.ndarray, probe: ScaleProbe | None
) -> PerPerson:
    """The share of their ten best that each shares with peers, less that with anybody."""
    listed = peers.drawn.people[:, :-1]
    shared = shared_partners(offered[peers.rows, None], offered[listed])
    means = shared.sum(axis=1, where=listed >= 0) / np.maximum(peers.counts, 1)
    overlaps = _with_effects(peers, means, offered, shared_partners, probe)
    return overlaps._replace(values=means - shared_by_chance(offered[peers.rows]))


def _signed_gaps(peers: Peers, score: np.ndarray) -> np.ndarray:
    blocks = peers.ranking.blocks
    owner, block, _ = peers.shares
    # Measured from one member's score, a block's sum is exactly 0 if its members agree.
    first = score[blocks.firsts]
    excess = np.add.reduceat((score - first[blocks.of])[blocks.members], blocks.starts)
    own = score[peers.rows][owner]
    return _mean_over_peers(peers, blocks.counts[block] * (own - first[block]) - excess[block])


def _absolute_gaps(peers: Peers, score: np.ndarray) -> np.ndarray:
    blocks = peers.ranking.blocks
    owner, block, _ = peers.shares
    own = score[peers.rows][owner]
    sums = np.abs(own - score[blocks.firsts][block])
    # That is right for a block of one person. Only the larger ones need sorting.
    is_large = blocks.counts > 1
    members = is_large[blocks.of]
    asked = is_large[block]
    sums[asked] = _block_distance_sums(blocks.of[members], score[members], block[asked], own[asked])
    return _mean_over_peers(peers, sums)


def _disagreements(peers: Peers, decisions: np.ndarray) -> np.ndarray:
    blocks = peers.ranking.blocks
    owner, block, _ = peers.shares
    decisions = decisions.astype(np.intp)
    counts = sp.csr_array((np.ones(len(decisions)), (blocks.of, decisions)))  # [blocks, decisions]
    agreeing = counts[block, decisions[peers.rows][owner]] if len(block) else 0
    return _mean_over_peers(peers, blocks.counts[block] - agreeing)


def _mean_over_peers(peers: Peers, block_sums: np.ndarray) -> np.ndarray:
    """Each person's mean, from a sum for each block on their list; NaN without a peer."""
    owner, _, weight = peers.shares
    means = np.bincount(owner, weight * block_sums, len(peers.rows))
    return np.where(peers.has_peer, means, np.nan)


def _gaps_to_anybody(peers: Peers, score: np.ndarray) -> np.ndarray:
    return _distance_sums(score, score[peers.rows]) / (len(score) - 1)


def _distance_sums(others: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The sum of each point's absolute differences to all `others`, without a matrix."""
    others = np.sort(others)
    middle = others[len(others) // 2]  # Centring keeps the digits in which scores differ.
    others = others - middle
    points = points - middle
    sums = np.cumulative_sum(others, include_initial=True)
    below = np.searchsorted(others, points)
    return points * (2 * below - len(others)) + sums[-1] - 2 * sums[below]


def _block_distance_sums(
    blocks: np.ndarray, others: np.ndarray, asked: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """The same, but each point is compared only with the `others` of the block `asked` for it."""
    # One whole number for each pair of a block and a score lets one sort order them by both.
    distinct, codes = np.unique(np.r_[others, points], return_inverse=True)
    keys = np.sort(blocks * len(distinct) + codes[: len(others)])
    below = np.searchsorted(keys, asked * len(distinct) + codes[len(others) :])
    blocks = keys // len(distinct)
    others = distinct[keys % len(distinct)]
    starts = np.cumulative_sum(np.bincount(blocks), include_initial=True)
    start = starts[asked]
    end = starts[asked + 1]
    # Measured from a block's lowest score, its sum is exactly 0 if its members agree.
    sums = np.cumulative_sum(others - others[starts[blocks]], include_initial=True)
    points = points - others[start]
    to_lower = points * (below - start) - (sums[below] - sums[start])
    to_higher = (sums[end] - sums[below]) - points * (end - below)
    return np.maximum(to_lower + to_higher, 0)


def _with_effects(
    peers: Peers,
    means: np.ndarray,
    values: np.ndarray,
    gap: Callable[[np.ndarray, np.ndarray], np.ndarray],
    probe: ScaleProbe | None,
) -> PerPerson:
    """The `means` of a `gap` in `values`, with how each would fall without each of its peers."""
    listed = peers.drawn.people
    gaps = gap(values[peers.rows, None], values[listed])
    # The runner-up takes the free place. Where there is none, the other peers fill the mean.
    substitute = np.where(listed[:, -1] >= 0, gaps[:, -1], means)
    effects = (gaps[:, :-1] - substitute[:, None]) / np.maximum(peers.counts, 1)[:, None]
    sensitivity = None
    if probe is not None:
        sensitivity = probe.of_mean(gap(values[probe.rows, None], values[probe.borderline]))
    return PerPerson(means, listed[:, :-1], effects, sensitivity)
