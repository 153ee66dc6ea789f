"""Making any outputs fairer by a bounded move, with the losses and the step that train models.

The "model" here has one weight per output, its move, and there is no utility loss: the bound on
the move takes its place. Moves are in a unit in which the largest allowed one has a root mean
square of 1, so that nothing depends on the outputs' scale.
"""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.tree_util import Partial

from redress_jax.core.gains import gains
from redress_jax.core.losses import PlusWeights
from redress_jax.metrics.predictions import Predictions
from redress_jax.metrics.scores import FLOAT64_ROUNDING, scores_of
from redress_jax.peers.index import prepare_everybody
from redress_jax.training.baselines import inform_moves, peer_graph
from redress_jax.training.loop import Optimisation
from redress_jax.training.procedures import train_at_fixed_weight
from redress_jax.training.scope import Scope, make_judge
from redress_jax.training.step import Objective, Problem, adam, initial_state
from redress_jax.training.terms import PlusTerm

REPAIR_METHODS = ("plus", "inform")
# Of Adam, with a rate that falls along a cosine. The rate is in units of the largest allowed move.
STEPS = 300
FIRST_RATE = 0.3
LAST_RATE = 0.015
# A small move cannot reach distant peers, so reordering near neighbours counts for more than in
# training. No weights are shared between people, so everybody is an anchor of the recall term.
WEIGHTS = PlusWeights(
    recall_alpha=10.0, recall_anchors=None, pair_alpha=1000.0, pair_anchors=1024, pair_weight=3.0
)
# The best length of InFoRM's lists of peers differs between graphs. These are multiples of k.
INFORM_LIST_FACTORS = (0.3, 1, 3)
# About one for each binary digit of the result.
BISECTIONS_IN_FLOAT64 = 60
BISECTIONS_IN_FLOAT32 = 20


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
    return moved / norm(centred(before)) if moved else 0.0


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Bounds:
    """Each entry's least and greatest move. Moves sum to 0 along `axis`."""

    lower: Any
    upper: Any
    axis: int = field(metadata={"static": True})

    @staticmethod
    def keeping_valid(outcomes: Predictions, unit: float) -> "Bounds | None":
        """A score keeps its mean and range, and probabilities their sums. Embeddings are free."""
        values = outcomes.values
        if outcomes.score is not None:
            score = values[:, -1:]
            lower = score.min() - score
            upper = score.max() - score
            axis = 0
            if values.shape[1] == 2:  # The first probability moves the other way.
                lower = np.maximum(lower, np.minimum(values[:, :1] - 1, 0))
                upper = np.minimum(upper, values[:, :1])
        elif outcomes.kind == "probabilities":
            lower = -values
            upper = np.maximum(1 - values, 0)
            axis = 1
        else:
            return None
        # No entry can move further than this, and beyond it float32 might overflow.
        reach = unit * lower.size**0.5
        return Bounds(np.maximum(lower, -reach) / unit, np.minimum(upper, reach) / unit, axis)

    def nearest(self, moves: Any, xp: Any = np) -> Any:
        """The moves within the bounds that are closest to `moves`: all shifted, then clipped."""
        along = {"axis": self.axis, "keepdims": True}
        fixed = moves if xp is np else jax.lax.stop_gradient(moves)
        low = fixed.min(**along)
        high = fixed.max(**along)
        for _ in range(BISECTIONS_IN_FLOAT64 if xp is np else BISECTIONS_IN_FLOAT32):
            shift = (low + high) / 2
            is_short = xp.clip(fixed - shift, self.lower, self.upper).sum(**along) > 0
            low = xp.where(is_short, shift, low)
            high = xp.where(is_short, high, shift)
        # This adds 0, and gives the shift its derivative: it follows the unclipped entries' mean.
        is_free = (fixed - shift > self.lower) & (fixed - shift < self.upper)
        shift += (is_free * (moves - fixed)).sum(**along) / xp.maximum(is_free.sum(**along), 1)
        return xp.clip(moves - shift, self.lower, self.upper)


def allowed(moves: Any, bounds: Bounds | None, xp: Any = np) -> Any:
    """`moves` within `bounds`, then shrunk to the allowed size, which cannot leave the bounds."""
    moves = moves if bounds is None else bounds.nearest(moves, xp)
    return moves / xp.sqrt(xp.maximum(xp.mean(moves**2), 1))


@dataclass(frozen=True)
class Moves:
    """The given outputs, after the allowed move that is nearest to the parameters."""

    def init(self, key: Array, inputs: Any) -> Array:
        # Equal outputs have no gradient to tell them apart, so the moves do not start at 0.
        return 0.01 * jax.random.normal(key, inputs[0].shape)

    def apply(self, params: Array, inputs: Any, key: Array | None = None) -> tuple[Array, float]:
        outputs, bounds, unit = inputs
        return outputs + unit * allowed(params, bounds, jnp), 0.0


def repair_outputs(
    outcomes: Predictions,
    scope: Scope,
    max_change: float,
    method: str = "plus",
    seed: int = 0,
) -> np.ndarray:
    """Valid outputs within `max_change` of `outcomes.values`. `scope` must be prepared."""
    values = outcomes.values
    free = _free_columns(outcomes)
    unit = max_change * norm(centred(free)) / free.size**0.5
    if unit <= FLOAT64_ROUNDING * np.abs(free).max():
        return values.copy()
    problem, objective = repair_problem(outcomes, scope, unit)
    if method == "inform":
        moves = _smooth(centred(free) / unit, problem, scope)
    else:
        # This strength keeps the gradients far above Adam's epsilon, whatever the size.
        strength = len(free) / max_change
        rate = optax.cosine_decay_schedule(FIRST_RATE, STEPS, alpha=LAST_RATE / FIRST_RATE)
        state = initial_state(problem, objective.optimiser, seed)
        state = train_at_fixed_weight(
            Optimisation(problem, objective, rate), state, STEPS, strength
        )
        moves = np.asarray(state.params, np.float64)
    moves = unit * allowed(moves, Bounds.keeping_valid(outcomes, unit))
    if free.shape != values.shape:
        moves = np.hstack([-moves, moves])
    return _apply(outcomes, moves, max_change)


def repair_problem(outcomes: Predictions, scope: Scope, unit: float) -> tuple[Problem, Objective]:
    """What to train, if moves may have a root mean square of `unit`, and for what."""
    bounds = Bounds.keeping_valid(outcomes, unit)
    # Scaled in float64, so that float32 has its digits where the outputs differ.
    is_score = outcomes.score is not None
    outputs = centred(_free_columns(outcomes)) if is_score else outcomes.values
    scale = np.abs(outputs).max()
    inputs = jax.tree.map(np.float32, (outputs / scale, bounds, unit / scale))
    optimiser = Partial(adam, second_moment_decay=0.95)
    objective = Objective(None, PlusTerm(scope, weights=WEIGHTS), optimiser)
    return Problem(Moves(), jax.device_put(inputs)), objective


def _free_columns(outcomes: Predictions) -> np.ndarray:
    return outcomes.values if outcomes.score is None else scores_of(outcomes.values)


def _smooth(outputs: np.ndarray, problem: Problem, scope: Scope) -> np.ndarray:
    """InFoRM's moves, on whichever graph of peers makes the outputs fairest."""
    is_score = outputs.shape[1] == 1
    lengths = sorted({max(1, round(factor * scope.k)) for factor in INFORM_LIST_FACTORS})
    oracle = prepare_everybody(scope.oracle, lengths[-1]).oracle
    candidates = []
    for length in lengths:
        similarity = peer_graph(Scope(oracle, k=length), len(outputs))
        if not is_score:  # Weighing peers by their gain in NDCG serves InFoRM better.
            similarity.data = np.asarray(gains(jnp.asarray(similarity.data)))
        candidates.append(inform_moves(outputs, similarity, outputs.size**0.5))
    judge = make_judge(scope, None, is_score=is_score)
    return max(candidates, key=lambda moves: judge(problem.outputs(np.float32(moves))))


def _apply(outcomes: Predictions, moves: np.ndarray, max_change: float) -> np.ndarray:
    """The moved outputs. Rounding must take them neither past the limit nor out of range."""
    values = outcomes.values
    margin = 1e-9
    while margin < 1:
        moved = values + (1 - margin) * moves
        if outcomes.kind == "score":
            moved = np.clip(moved, values.min(), values.max())
        elif outcomes.kind == "probabilities":
            # One that was rounded up past 1 stays as it was.
            moved = np.clip(moved, 0, np.maximum(values, 1))
        if relative_change(values, moved) <= max_change * (1 - 1e-10):
            return moved
        margin *= 4
    return values.copy()
