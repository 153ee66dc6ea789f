"""The definitions by brute force, in float64, sharing no code with the package."""

from functools import cache
from itertools import combinations

import numpy as np


def cosine(vectors):
    vectors = np.asarray(vectors, np.float64)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    unit = vectors / np.where(lengths == 0, 1, lengths)
    # Not a matrix product, whose rounding may differ between equal rows.
    return (np.array([(unit * row).sum(axis=1) for row in unit]) + 1) / 2


def euclidean(vectors):
    vectors = np.asarray(vectors, np.float64).reshape(len(vectors), -1)
    return 1 / (1 + np.linalg.norm(vectors[:, None] - vectors[None], axis=2))


def jaccard(edges, size):
    near = [set() for _ in range(size)]
    for a, b in np.asarray(edges).tolist():
        if a != b:
            near[a].add(b)
            near[b].add(a)
    return np.array([[len(a & b) / max(len(a | b), 1) for b in near] for a in near])


@cache
def _circle(size):
    return np.random.RandomState(3).random((size, 2)).T


def turns(node, size):
    """The lot for ties: how far `node` must go round the circle to come to each of the nodes."""
    positions, starts = _circle(size)
    return (positions - starts[node]) % 1


def ranked(scores):
    """For the first nodes' `scores` [rows, n], all nodes in order, with ties settled by lot."""
    lots = [turns(node, scores.shape[1]) for node in range(len(scores))]
    return np.lexsort((lots, -scores))


def top(similarity, node, k, mask=None, segments=None):
    others = [
        other
        for other in range(len(similarity))
        if other != node
        and (mask is None or (mask[other] and mask[node]))
        and (segments is None or segments[other] == segments[node])
    ]
    lot = turns(node, len(similarity))
    return sorted(others, key=lambda other: (-similarity[node, other], lot[other]))[:k]


def dcg(values):
    return sum((2 ** (10 * s) - 1) / np.log2(p + 2) for p, s in enumerate(values))


def err(values, best=1.0):
    total, reached = 0.0, 1.0
    for p, s in enumerate(values):
        stop = (2 ** (10 * s) - 1) / 2 ** (10 * best)
        total += reached * stop / (p + 1)
        reached *= 1 - stop
    return total


def _quality(values, ideal, metric):
    if metric == "ndcg":
        return dcg(values) / ideal if ideal else 0.0
    return err(values, max(values, default=0) if metric == "paper_err" else 1.0)


def evaluate(predicted, truth, k, metric="ndcg", alpha=10.0, **pool):
    """Each node's metric and loss, from the outputs' and the oracle's similarity matrices."""
    qualities, losses = [], []
    for node in range(len(truth)):
        listed = top(predicted, node, k, **pool)
        ideal = dcg(truth[node, top(truth, node, k, **pool)])
        values = list(truth[node, listed])
        quality, loss = _quality(values, ideal, metric), 0.0
        for a, b in combinations(range(len(listed)), 2):
            swapped = values.copy()
            swapped[a], swapped[b] = values[b], values[a]
            logit = alpha * (predicted[node, listed[a]] - predicted[node, listed[b]])
            target = (np.sign(values[a] - values[b]) + 1) / 2
            entropy = target * np.logaddexp(0, -logit) + (1 - target) * np.logaddexp(0, logit)
            loss += entropy * abs(_quality(swapped, ideal, metric) - quality)
        qualities.append(quality)
        losses.append(loss)
    return np.array(qualities), np.array(losses)


def peer_gap(scores, truth, k, mask=None, segments=None, anchors=None):
    to_peers = to_anyone = 0.0
    for node in range(len(truth)) if anchors is None else anchors:
        others = top(truth, node, len(truth), mask, segments)
        peers = [other for other in others[:k] if truth[node, other] > 0]
        if peers:
            to_peers += np.abs(scores[peers] - scores[node]).mean()
            to_anyone += np.abs(scores[others] - scores[node]).mean()
    return to_peers / to_anyone


def peer_weights(similarity, k, tolerance=1e-9):
    """[n, n]: each row's peers, with those who tie for the last places sharing them equally."""
    weights = np.zeros(similarity.shape)
    for node, row in enumerate(similarity):
        row = np.where(np.arange(len(row)) == node, -1, row)
        last = np.sort(row)[-k]
        above, tied = row > last + tolerance, np.abs(row - last) <= tolerance
        weights[node] = (above + tied * (k - above.sum()) / tied.sum()) * (row > 0)
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)


def shared_peer_gap(scores, similarity, k):
    """The peer-gap ratio under `peer_weights`."""
    weights, gaps = peer_weights(similarity, k), np.abs(scores[:, None] - scores)
    has_peer = weights.any(axis=1)
    return (weights * gaps).sum() / (gaps[has_peer].sum() / (len(scores) - 1))
