"""The moves that a repair may make: no larger than allowed, and leaving the outputs valid.

Moves are in a unit in which the largest allowed one has a root mean square of 1, so that nothing
depends on the outputs' scale. The functions serve NumPy in float64 and JAX in float32 alike.
"""

from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from redress_jax.analysis.outcomes import Outcomes


def norm(values: np.ndarray) -> float:
    """The Frobenius norm, also of numbers whose squares would vanish or overflow."""
    largest = np.abs(values).max()
    return float(largest * np.linalg.norm(values / largest)) if largest else 0.0


def centred(values: np.ndarray) -> np.ndarray:
    # The mean of equal numbers may round to another, so take one of them away first.
    shifted = values - values[:1]
    return shifted - shifted.mean(axis=0)


def relative_change(before: np.ndarray, after: np.ndarray) -> float:
    """The norm of the change over that of the centred outputs; 0 if nothing changed."""
    moved = norm(after - before)
    return moved and moved / norm(centred(before))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Bounds:
    """Each entry's least and greatest move. Moves sum to 0 along `axis`."""

    lower: Any
    upper: Any
    axis: int = field(metadata={"static": True})

    @staticmethod
    def keeping_valid(outcomes: Outcomes, unit: float) -> "Bounds | None":
        """A score keeps its mean and range, and probabilities their sums. Embeddings are free."""
        values = outcomes.values
        if outcomes.score is not None:
            score = values[:, -1:]
            lower, upper, axis = score.min() - score, score.max() - score, 0
            if values.shape[1] == 2:  # The first probability moves the other way.
                lower = np.maximum(lower, np.minimum(values[:, :1] - 1, 0))
                upper = np.minimum(upper, values[:, :1])
        elif outcomes.kind == "probabilities":
            lower, upper, axis = -values, np.maximum(1 - values, 0), 1
        else:
            return None
        # No entry can move further than this, and beyond it float32 might overflow.
        reach = unit * lower.size**0.5
        return Bounds(np.maximum(lower, -reach) / unit, np.minimum(upper, reach) / unit, axis)

    def nearest(self, moves: Any, xp: Any = np) -> Any:
        """The moves within the bounds that are closest to `moves`: all shifted, then clipped."""
        along = {"axis": self.axis, "keepdims": True}
        fixed = moves if xp is np else jax.lax.stop_gradient(moves)
        low, high = fixed.min(**along), fixed.max(**along)
        for _ in range(60 if xp is np else 20):
            shift = (low + high) / 2
            is_short = xp.clip(fixed - shift, self.lower, self.upper).sum(**along) > 0
            low, high = xp.where(is_short, shift, low), xp.where(is_short, high, shift)
        # This adds 0, and gives the shift its derivative: it follows the unclipped entries' mean.
        is_free = (fixed - shift > self.lower) & (fixed - shift < self.upper)
        shift += (is_free * (moves - fixed)).sum(**along) / xp.maximum(is_free.sum(**along), 1)
        return xp.clip(moves - shift, self.lower, self.upper)


def allowed(moves: Any, bounds: Bounds | None, xp: Any = np) -> Any:
    """`moves` within `bounds`, then shrunk to the allowed size, which cannot leave the bounds."""
    moves = moves if bounds is None else bounds.nearest(moves, xp)
    return moves / xp.sqrt(xp.maximum(xp.mean(moves**2), 1))
