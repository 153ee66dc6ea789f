"""How people's scores and decisions differ from their peers', and from everybody's."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from redress_jax.analysis.influence import Influence, Measure
from redress_jax.analysis.peers import Peers


def score_gaps(peers: Peers, score: np.ndarray) -> dict[str, Measure]:
    """The mean signed and absolute differences between each person and their peers."""
    blocks, (owner, block, _) = peers.ranking.blocks, peers.shares
    order, below, _ = _sorted_within_blocks(peers, score)
    # Measured from each block's lowest score, sums are exactly 0 where its members agree.
    lowest = score[order[blocks.starts]]
    sums = np.cumulative_sum((score - lowest[blocks.of])[order], include_initial=True)
    start, end = blocks.starts[block], (blocks.starts + blocks.counts)[block]
    own = score[peers.rows[owner]] - lowest[block]
    under = own * (below - start) - (sums[below] - sums[start])
    over = (sums[end] - sums[below]) - own * (end - below)
    return {
        "signed_gap": _over_peers(peers, under - over, score, np.subtract),
        "peer_gap": _over_peers(
            peers, np.maximum(under + over, 0), score, lambda a, b: np.abs(a - b)
        ),
    }


def disagreement(peers: Peers, decisions: np.ndarray) -> Measure:
    """The share of each person's peers who get another decision."""
    _, below, not_above = _sorted_within_blocks(peers, decisions)
    unlike = peers.ranking.blocks.counts[peers.shares.block] - (not_above - below)
    return _over_peers(peers, unlike, decisions, lambda a, b: 1.0 * (a != b))


def ratio_of_gaps(peers: Peers, score: np.ndarray, gaps: Measure, chosen: np.ndarray) -> Influence:
    """The peer-gap ratio of the `chosen` audited people."""
    size, own = len(score), score[peers.rows[chosen]]
    to_anybody = Measure.plain(distance_sums(score, score[peers.rows]) / (size - 1))
    random = to_anybody.mean(peers.rows, chosen, size)
    # Everybody is also one of the random people with whom the chosen are compared.
    as_other = distance_sums(own, score) / (len(own) * (size - 1))
    random = replace(random, direct=random.direct + as_other - as_other.mean())
    return gaps.mean(peers.rows, chosen, size).over(random)


def distance_sums(others: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The sum of each point's absolute differences to all `others`, without a matrix."""
    others = np.sort(others)
    middle = others[len(others) // 2]  # Centring keeps the digits in which scores differ.
    others, points = others - middle, points - middle
    sums = np.cumulative_sum(others, include_initial=True)
    below = np.searchsorted(others, points)
    return points * (2 * below - len(others)) + sums[-1] - 2 * sums[below]


def typical_gap(score: np.ndarray) -> float:
    """The mean absolute difference between two random people."""
    steps, below = np.diff(np.sort(score)), np.arange(1.0, len(score))
    return float(2 * (steps * below * below[::-1]).sum() / (len(score) * (len(score) - 1)))


def _sorted_within_blocks(peers: Peers, values: np.ndarray) -> tuple[np.ndarray, ...]:
    """Everybody by block and value. For each share, where its owner's value begins and ends."""
    owner, block, _ = peers.shares
    distinct, codes = np.unique(values, return_inverse=True)
    keys = peers.ranking.blocks.of * len(distinct) + codes
    order = np.argsort(keys)
    keys, wanted = keys[order], block * len(distinct) + codes[peers.rows[owner]]
    return order, np.searchsorted(keys, wanted, "left"), np.searchsorted(keys, wanted, "right")


def _over_peers(
    peers: Peers, block_sums: np.ndarray, outcomes: np.ndarray, gap: Callable[..., np.ndarray]
) -> Measure:
    """The mean `gap` between `outcomes`, from its sum over the block of each share."""
    owner, _, weight = peers.shares
    means = np.bincount(owner, weight * block_sums, len(peers.rows))
    listed, probe = peers.drawn.people, peers.probe
    drawn = gap(outcomes[peers.rows, None], outcomes[listed])
    response = None
    if probe is not None:
        response = probe.of_mean(gap(outcomes[probe.rows, None], outcomes[probe.borderline]))
    stand_in = np.where(listed[:, -1] >= 0, drawn[:, -1], means)
    effects = (drawn[:, :-1] - stand_in[:, None]) / np.maximum(peers.counts, 1)[:, None]
    return Measure(np.where(peers.has_peer, means, np.nan), listed[:, :-1], effects, response)
