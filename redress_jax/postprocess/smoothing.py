"""The simplest way to make peers agree: smoothing a model's outputs over them."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from redress_jax.training.scope import Scope, averaging_matrix, peer_lists

STRENGTHS = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)


def smoothed(logits: np.ndarray, scope: Scope, strength: float, rounds: int = 10) -> np.ndarray:
    """Rounds of `(1 - strength) logits + strength (the peers' mean)`, within a prepared scope."""
    averaging, members = averaging_matrix(*peer_lists(scope), scope.size), scope.members()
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
    candidates = (smoothed(outputs, scope, strength) for strength in STRENGTHS)
    return next((each for each in candidates if utility(each) >= floor), outputs)
