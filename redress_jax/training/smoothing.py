"""The simplest way to make peers agree: smoothing a model's outputs over them."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from redress_jax.training.scope import Scope, averaging_matrix, peer_lists

STRENGTHS = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)
BISECTIONS = 3  # They narrow a step between those strengths to about 0.01.


def smoothed(logits: np.ndarray, scope: Scope, strength: float, rounds: int = 10) -> np.ndarray:
    """Rounds of `(1 - strength) logits + strength (the peers' mean)`, within a prepared scope."""
    lists, is_peer = peer_lists(scope)
    members = scope.members()
    averaging = averaging_matrix(lists, is_peer, scope.size)
    averaging += sp.diags_array(np.float32(averaging.sum(axis=1) == 0))  # Without peers, stay.
    result = logits.copy()
    for _ in range(rounds):
        result[members] = (1 - strength) * logits[members] + strength * averaging @ result[members]
    return result


def smoothed_within_budget(
    outputs: np.ndarray, scope: Scope, utility: Callable[[np.ndarray], float], points: float
) -> np.ndarray:
    """The strongest smoothing that costs at most so many `points` of `utility`."""
    floor = utility(outputs) - points / 100

    def fits_budget(strength: float) -> bool:
        return utility(smoothed(outputs, scope, strength)) >= floor

    return smoothed(outputs, scope, strongest(fits_budget))


def strongest(fits_budget: Callable[[float], bool]) -> float:
    """The first of `STRENGTHS` that fits, or else 0, and then as much more as still fits."""
    low = next(filter(fits_budget, STRENGTHS), 0.0)
    high = min((strength for strength in STRENGTHS if strength > low), default=1.0)
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        if fits_budget(middle):
            low = middle
        else:
            high = middle
    return low
