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
    columns = values.reshape(len(values), -1).T
    to_peers = 0.0
    to_anybody = 0.0
    for column in np.array(columns, np.float64, order="C"):
        to_peers += _absolute_gaps(peers, column)[peers.has_peer].sum()
        to_anybody += _gaps_to_anybody(peers, column)[peers.has_peer].sum()
    return float(to_peers / to_anybody) if to_anybody else 1.0


def disagreement(peers: Peers, decisions: np.ndarray) -> float:
    """The mean share of a person's peers who get another decision. Decisions count from 0."""
    return float(_disagreements(peers, decisions)[peers.has_peer].mean())


def typical_gap(score: np.ndarray) -> float:
    """The mean absolute difference between two random people."""
    size = len(score)
    steps = np.diff(np.sort(score))
    # A step between two sorted scores counts for every pair with one person on each side of it.
    people_below = np.arange(1.0, size)
    people_above = size - people_below
    sum_over_pairs = (steps * people_below * people_above).sum()
    return float(2 * sum_over_pairs / (size * (size - 1)))


def signed_gap_by_person(peers: Peers, score: np.ndarray, probe: ScaleProbe | None) -> PerPerson:
    """Each person's score minus their peers' mean."""
    means = _signed_gaps(peers, score)
    return _with_effects(peers, means, score, np.subtract, probe)


def peer_gap_by_person(peers: Peers, score: np.ndarray, probe: ScaleProbe | None) -> PerPerson:
    """The mean absolute difference between each person and their peers."""
    means = _absolute_gaps(peers, score)
    return _with_effects(peers, means, score, lambda own, other: abs(own - other), probe)


def disagreement_by_person(
    peers: Peers, decisions: np.ndarray, probe: ScaleProbe | None
) -> PerPerson:
    """The share of each person's peers who get another decision."""
    means = _disagreements(peers, decisions)
    return _with_effects(peers, means, decisions, np.not_equal, probe)


def peer_gap_ratio_influence(
    peers: Peers, score: np.ndarray, peer_gaps: PerPerson, chosen: np.ndarray
) -> Influence:
    """The peer-gap ratio of the `chosen` audited people, from their `peer_gap_by_person`."""
    to_peers = peer_gaps.mean(peers, chosen)
    gaps_to_anybody = PerPerson.independent(_gaps_to_anybody(peers, score))
    to_anybody = gaps_to_anybody.mean(peers, chosen)
    chosen_scores = score[peers.rows[chosen]]
    pairs = len(chosen_scores) * (len(score) - 1)
    as_other = _distance_sums(chosen_scores, score) / pairs
    return to_peers.over(_with_role_as_other(to_anybody, as_other))


def disagreement_ratio_influence(
    peers: Peers, decisions: np.ndarray, disagreements: PerPerson, chosen: np.ndarray
) -> Influence:
    """Their disagreement with peers over that with anybody; 1 if there is only one decision."""
    size = len(decisions)
    own = decisions[peers.rows]
    with_peers = disagreements.mean(peers, chosen)
    people_alike = np.bincount(decisions)[own]
    shares_unlike = (size - people_alike) / (size - 1)
    with_anybody = PerPerson.independent(shares_unlike).mean(peers, chosen)
    if not with_anybody.value:
        return replace(with_peers, value=1.0)
    chosen_counts = np.bincount(own[chosen], minlength=decisions.max() + 1)
    share_of_chosen_alike = chosen_counts[decisions] / chosen.sum()
    as_other = (1 - share_of_chosen_alike) / (size - 1)
    return with_peers.over(_with_role_as_other(with_anybody, as_other))


def _with_role_as_other(to_anybody: Influence, as_other: np.ndarray) -> Influence:
    """Everybody is also one of those with whom the chosen are compared, and adds `as_other`."""
    direct = to_anybody.direct + as_other - as_other.mean()
    return replace(to_anybody, direct=direct)


def offers_around(
    peers: Peers, embeddings: np.ndarray, known: sp.csr_array | None, probe: ScaleProbe | None
) -> np.ndarray:
    """[people, 10]: the best partners of those whom an audit looks at, and -1 for the others."""
    looked_at = [peers.rows, peers.drawn.people.ravel()]
    if probe is not None:
        looked_at += [probe.rows, probe.borderline.ravel()]
    asked = np.unique(np.concatenate(looked_at))
    asked = asked[asked >= 0]
    partners, _ = best_partners(embeddings, asked, known, PARTNERS, peers.order)
    offered = np.full((len(embeddings), PARTNERS), -1)
    offered[asked, : partners.shape[1]] = partners
    return offered


def overlap_gain_by_person(
    peers: Peers, offered: np.ndarray, probe: ScaleProbe | None
) -> PerPerson:
    """The share of their ten best that each shares with peers, less that with anybody."""
    listed = peers.drawn.people[:, :-1]
    shared = shared_partners(offered[peers.rows, None], offered[listed])
    sums = shared.sum(axis=1, where=listed >= 0)
    means = sums / np.maximum(peers.counts, 1)
    overlaps = _with_effects(peers, means, offered, shared_partners, probe)
    by_chance = shared_by_chance(offered[peers.rows])
    return overlaps._replace(values=means - by_chance)


def _signed_gaps(peers: Peers, score: np.ndarray) -> np.ndarray:
    blocks = peers.ranking.blocks
    owner, block, _ = peers.shares
    # Measured from one member's score, a block's sum is exactly 0 if its members agree.
    first_scores = score[blocks.firsts]
    above_first = score - first_scores[blocks.of]
    sums_above_first = np.add.reduceat(above_first[blocks.members], blocks.starts)
    own = score[peers.rows][owner]
    gaps_to_first = own - first_scores[block]
    block_sums = blocks.counts[block] * gaps_to_first - sums_above_first[block]
    return _mean_over_peers(peers, block_sums)


def _absolute_gaps(peers: Peers, score: np.ndarray) -> np.ndarray:
    blocks = peers.ranking.blocks
    owner, block, _ = peers.shares
    own = score[peers.rows][owner]
    first_scores = score[blocks.firsts]
    block_sums = np.abs(own - first_scores[block])
    # That is right for a block of one person. Only the larger ones need sorting.
    is_large = blocks.counts > 1
    is_in_large = is_large[blocks.of]
    lists_large = is_large[block]
    block_sums[lists_large] = _block_distance_sums(
        others=score[is_in_large],
        other_blocks=blocks.of[is_in_large],
        points=own[lists_large],
        point_blocks=block[lists_large],
    )
    return _mean_over_peers(peers, block_sums)


def _disagreements(peers: Peers, decisions: np.ndarray) -> np.ndarray:
    blocks = peers.ranking.blocks
    owner, block, _ = peers.shares
    decisions = decisions.astype(np.intp)
    own = decisions[peers.rows][owner]
    ones = np.ones(len(decisions))
    counts = sp.csr_array((ones, (blocks.of, decisions)))  # [blocks, decisions]
    agreeing = counts[block, own] if len(block) else 0
    disagreeing = blocks.counts[block] - agreeing
    return _mean_over_peers(peers, disagreeing)


def _mean_over_peers(peers: Peers, block_sums: np.ndarray) -> np.ndarray:
    """Each person's mean, from a sum for each block on their list; NaN without a peer."""
    owner, _, weight = peers.shares
    means = np.bincount(owner, weight * block_sums, len(peers.rows))
    return np.where(peers.has_peer, means, np.nan)


def _gaps_to_anybody(peers: Peers, score: np.ndarray) -> np.ndarray:
    """Each audited person's mean absolute difference to everybody else."""
    sums = _distance_sums(others=score, points=score[peers.rows])
    return sums / (len(score) - 1)


def _distance_sums(others: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The sum of each point's absolute differences to all `others`, without a matrix."""
    others = np.sort(others)
    middle = others[len(others) // 2]  # Centring keeps the digits in which scores differ.
    others = others - middle
    points = points - middle
    running_sums = np.cumulative_sum(others, include_initial=True)
    lower_count = np.searchsorted(others, points)
    higher_count = len(others) - lower_count
    lower_sum = running_sums[lower_count]
    # The lower others add point - other, and the higher ones other - point.
    return points * (lower_count - higher_count) + running_sums[-1] - 2 * lower_sum


def _block_distance_sums(
    others: np.ndarray, other_blocks: np.ndarray, points: np.ndarray, point_blocks: np.ndarray
) -> np.ndarray:
    """The sum of each point's absolute differences to the `others` in the block given for it."""
    # One whole number for each pair of a block and a score lets one sort order them by both.
    distinct, codes = np.unique(np.concatenate([others, points]), return_inverse=True)
    other_codes, point_codes = np.split(codes, [len(others)])
    width = len(distinct)
    other_keys = np.sort(other_blocks * width + other_codes)
    point_keys = point_blocks * width + point_codes
    sorted_blocks, sorted_codes = np.divmod(other_keys, width)
    sorted_others = distinct[sorted_codes]

    # In that order a point's block runs from `start` to `end`, and the point falls at `split`.
    block_sizes = np.bincount(sorted_blocks)
    block_starts = np.cumulative_sum(block_sizes, include_initial=True)
    start = block_starts[point_blocks]
    end = block_starts[point_blocks + 1]
    split = np.searchsorted(other_keys, point_keys)

    # Measured from a block's lowest score, its sum is exactly 0 if its members agree.
    above_lowest = sorted_others - sorted_others[block_starts[sorted_blocks]]
    points = points - sorted_others[start]
    running_sums = np.cumulative_sum(above_lowest, include_initial=True)
    lower_sum = running_sums[split] - running_sums[start]
    higher_sum = running_sums[end] - running_sums[split]
    to_lower = points * (split - start) - lower_sum
    to_higher = higher_sum - points * (end - split)
    return np.maximum(to_lower + to_higher, 0)


def _with_effects(
    peers: Peers,
    means: np.ndarray,
    values: np.ndarray,
    gap: Callable[[np.ndarray, np.ndarray], np.ndarray],
    probe: ScaleProbe | None,
) -> PerPerson:
    """The `means` of a `gap` in `values`, with how each would fall without each of its peers."""
    listed = peers.drawn.people  # the peers, and then the runner-up
    gaps = gap(values[peers.rows, None], values[listed])
    # The runner-up takes the free place. Where there is none, the other peers fill the mean.
    has_runner_up = listed[:, -1] >= 0
    substitute = np.where(has_runner_up, gaps[:, -1], means)
    peer_counts = np.maximum(peers.counts, 1)
    over_substitute = gaps[:, :-1] - substitute[:, None]
    effects = over_substitute / peer_counts[:, None]
    sensitivity = None
    if probe is not None:
        borderline_gaps = gap(values[probe.rows, None], values[probe.borderline])
        sensitivity = probe.of_mean(borderline_gaps)
    return PerPerson(means, listed[:, :-1], effects, sensitivity)
