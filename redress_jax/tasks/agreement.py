"""Whether peers get the same class, and the simplest way to make them: smoothing over peers."""

from collections.abc import Callable

import jax
import numpy as np
import scipy.sparse as sp

from redress_jax.core.oracles import top_peers
from redress_jax.fit.scoring import peer_lists
from redress_jax.fit.terms import Scope, judged_places
from redress_jax.models.oracle_view import averaging_matrix

JUDGED_DECISIONS = 4096
SMOOTHING_STRENGTHS, SMOOTHING_ROUNDS = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1), 10


def make_disagreement(
    scope: Scope, nodes: np.ndarray, most: int = JUDGED_DECISIONS
) -> Callable[[np.ndarray], float]:
    """From everybody's class to the share of the peers of `nodes` that get another."""
    places, members = judged_places(scope, nodes, most), scope.members()
    found = jax.device_get(top_peers(scope.oracle, places, scope.length, scope.pool))
    own, theirs, is_peer = members[np.asarray(places)], members[found.indices], found.scores > 0

    def disagreement(classes: np.ndarray) -> float:
        return float((classes[theirs] != classes[own, None])[is_peer].sum() / max(1, is_peer.sum()))

    return disagreement


def smoothed(logits: np.ndarray, scope: Scope, strength: float) -> np.ndarray:
    """Rounds of `(1 - strength) logits + strength (the peers' mean)`, within a prepared scope."""
    averaging, members = averaging_matrix(*peer_lists(scope), scope.size), scope.members()
    averaging += sp.diags_array(np.float32(averaging.sum(axis=1) == 0))  # Without peers, stay.
    result = logits.copy()
    for _ in range(SMOOTHING_ROUNDS):
        result[members] = (1 - strength) * logits[members] + strength * averaging @ result[members]
    return result
