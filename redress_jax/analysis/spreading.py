"""Peers for training and repair. The core gives a whole tied block the same first rows as peers."""

from dataclasses import replace

import jax
import numpy as np

from redress_jax.analysis.peer_search import TOLERANCE
from redress_jax.analysis.peers import NoPeersError, Sampling, find_peers
from redress_jax.core.oracles import Oracle, list_length, node_count


def prepare_spread(oracle: Oracle, k: int, seed: int = 0) -> Oracle:
    """The oracle prepared for k peers, with each person's ties settled by a lot of their own."""
    size = node_count(oracle)
    k = list_length(k, size)
    oracle = oracle.prepare(k + 1)  # One more shows whether a tie decided the last place.
    assert oracle.ideal is not None
    indices, scores, valid = (np.array(part) for part in jax.device_get(oracle.ideal))
    if not scores.any():
        raise NoPeersError
    runner_up = scores[:, k : k + 1]
    is_tied = (runner_up > 0) & (scores[:, k - 1 : k] - runner_up <= TOLERANCE)
    tied = np.flatnonzero(is_tied.any(axis=1))
    if len(tied):
        drawn = find_peers(oracle, Sampling(k, max(len(tied), 2), seed), tied).drawn.people[:, :k]
        indices[tied, :k] = np.where(drawn < 0, indices[tied, :k], drawn)
    kept = jax.device_put((indices[:, :k], scores[:, :k], valid[:, :k]))
    return replace(oracle, ideal=type(oracle.ideal)(*kept))


def searched_spread(oracle: Oracle) -> Oracle:
    """For an oracle that is too large to prepare: each step settles ties from another row on."""
    return replace(oracle, ideal=None, rotates_ties=True)
