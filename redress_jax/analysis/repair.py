"""Making any outputs fairer by a bounded move, with the losses and the step that train models.

The "model" here has one weight per output, its move, and there is no utility loss: the bound on
the move takes its place.
"""

import math
from dataclasses import dataclass, replace

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jax import Array

from redress_jax.analysis.moves import Bounds, allowed, centred, norm, relative_change
from redress_jax.analysis.outcomes import Outcomes
from redress_jax.analysis.treatment import ROUNDING
from redress_jax.core.gains import gains
from redress_jax.core.gap import gap_ratio
from redress_jax.learning import train
from redress_jax.learning.baselines import inform_moves, peer_graph
from redress_jax.learning.plus import Mix, PlusTerm, judge
from redress_jax.learning.terms import Scope

METHODS = ("plus", "inform")
STEPS, FIRST_RATE, LAST_RATE = 300, 0.3, 0.015
# A small move cannot reach distant peers, so reordering near neighbours counts for more than in
# training. No weights are shared between people, so everybody is an anchor of the recall term.
MIX = Mix(10.0, recall_anchors=None, pair_alpha=1000.0, pair_anchors=1024, pair_weight=3.0)
# The best length of InFoRM's lists of peers differs between graphs. These are multiples of k.
INFORM_LIST_FACTORS = (0.3, 1, 3)


class Moved(nn.Module):
    """The outputs that `graph.nodes` holds, after the allowed move nearest to the weights."""

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, training: bool = False) -> Array:
        outputs, bounds, unit = graph.nodes
        # Equal outputs have no gradient to tell them apart, so the moves do not start at 0.
        moves = self.param("moves", nn.initializers.normal(0.01), outputs.shape)
        return outputs + unit * allowed(moves, bounds, jnp)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ScoreTerm:
    """The peer-gap ratio of one score."""

    scope: Scope

    def __call__(self, scores: Array, key: Array) -> Array:
        return gap_ratio(self.scope.request(scores), self.scope.length)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class NoLoss:
    def __call__(self, outputs: Array, key: Array) -> Array:
        return jnp.zeros(())


def repair_outputs(
    outcomes: Outcomes,
    scope: Scope,
    max_change: float,
    method: str = "plus",
    seed: int = 0,
    progress: train.Progress | None = None,
) -> np.ndarray:
    """Valid outputs within `max_change` of `outcomes.values`. `scope` must be prepared."""
    values = outcomes.values
    free = _free_columns(outcomes)
    unit = max_change * norm(centred(free)) / free.size**0.5
    if unit <= ROUNDING * np.abs(free).max():
        return values.copy()
    problem, term = repair_problem(outcomes, scope, unit)
    if method == "inform":
        moves = _smooth(centred(free) / unit, problem, scope)
    else:
        # This strength keeps the gradients far above Adam's epsilon, whatever the size.
        moves = _descend(problem, term, len(free) / max_change, seed, progress)
    moves = unit * allowed(moves, Bounds.keeping_valid(outcomes, unit))
    if free.shape != values.shape:
        moves = np.hstack([-moves, moves])
    return _apply(outcomes, moves, max_change)


def repair_problem(
    outcomes: Outcomes, scope: Scope, unit: float
) -> tuple[train.Problem, train.Loss]:
    """What to train, if moves may have a root mean square of `unit`, and its fairness term."""
    bounds = Bounds.keeping_valid(outcomes, unit)
    # Scaled in float64, so that float32 has its digits where the outputs differ.
    is_score = outcomes.score is not None
    outputs = centred(_free_columns(outcomes)) if is_score else outcomes.values
    scale = np.abs(outputs).max()
    nodes = jax.tree.map(np.float32, (outputs / scale, bounds, unit / scale))
    graph = jraph.GraphsTuple(jax.device_put(nodes), *[None] * 6)
    problem = train.Problem(Moved(), graph, NoLoss(), second_moment_decay=0.95)
    return problem, ScoreTerm(scope) if is_score else PlusTerm(scope, mix=MIX)


def _free_columns(outcomes: Outcomes) -> np.ndarray:
    """Of two probabilities, only the second moves freely."""
    return outcomes.values if outcomes.score is None else outcomes.values[:, -1:]


def _descend(
    problem: train.Problem,
    term: train.Loss,
    strength: float,
    seed: int,
    progress: train.Progress | None,
) -> np.ndarray:
    state = train.init(problem, seed)
    for done in range(0, STEPS, train.EPOCHS_PER_CHECK):
        rate = LAST_RATE + (FIRST_RATE - LAST_RATE) * math.cos(math.pi / 2 * done / STEPS) ** 2
        paced = replace(problem, learning_rate=rate)
        state = train.advance(paced, state, train.EPOCHS_PER_CHECK, term, strength, progress)
    return np.asarray(state.params["moves"], np.float64)


def _smooth(outputs: np.ndarray, problem: train.Problem, scope: Scope) -> np.ndarray:
    """InFoRM's moves, on whichever graph of peers makes the outputs fairest."""
    is_score = outputs.shape[1] == 1
    lengths = sorted({max(1, round(factor * scope.k)) for factor in INFORM_LIST_FACTORS})
    oracle, candidates = scope.oracle.prepare(lengths[-1]), []
    for length in lengths:
        similarity = peer_graph(Scope(oracle, k=length), len(outputs))
        if not is_score:  # Weighing peers by their gain in NDCG serves InFoRM better.
            similarity.data = np.asarray(gains(jnp.asarray(similarity.data)))
        candidates.append(inform_moves(outputs, similarity, outputs.size**0.5))
    ndcg = judge(scope, None, two_classes=False)

    def fairness(moves: np.ndarray) -> float:
        moved = np.asarray(train.predict(problem, {"moves": np.float32(moves)}))
        return -float(gap_ratio(scope.request(moved), scope.length)) if is_score else ndcg(moved)

    return max(candidates, key=fairness)


def _apply(outcomes: Outcomes, moves: np.ndarray, max_change: float) -> np.ndarray:
    """The moved outputs. Rounding must take them neither past the limit nor out of range."""
    values = outcomes.values
    margin = 1e-9
    while margin < 1:
        moved = values + (1 - margin) * moves
        if outcomes.kind != "embedding":
            # A probability that was rounded up past 1 stays as it was.
            top = values.max() if outcomes.kind == "score" else np.maximum(values, 1)
            moved = np.clip(moved, values.min() if outcomes.kind == "score" else 0, top)
        if relative_change(values, moved) <= max_change * (1 - 1e-10):
            return moved
        margin *= 4
    return values.copy()
