"""Fitting the fair layer, with the step and the loop that train models.

The "model" has one weight per reference person: how far their score moves. The weight of the gaps
between peers rises until the budget is well overspent, and each checkpoint is judged on newcomers.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.tree_util import Partial
from scipy.special import expit, logit
from scipy.stats import rankdata

from redress_jax.analysis.gaps import typical_gap
from redress_jax.analysis.outcomes import Outcomes
from redress_jax.fit.controls import Rising
from redress_jax.fit.loop import Fit, Phase, Vanilla, first_fit, fit
from redress_jax.fit.options import TrainOptions
from redress_jax.fit.step import Objective, Problem, adam
from redress_jax.models.layer import FairLayer, Link, free_columns
from redress_jax.models.likeness import Likeness
from redress_jax.steering import steer
from redress_jax.tasks.newcomers import Newcomers, choose_measure

# A batch of newcomers is sparser than the reference people, so its peers lie further apart.
PEERS_PER_K = 3
FIRST_GAMMA, RATE, MAX_EPOCHS = 0.02, 0.02, 800
KNOTS = 65
# A newcomer is compared exactly with each stored person, so their number bounds every cost.
MOST_STORED = 30_000
# AUC suffers with the number of people whom a score passes, so under it the link is partly rank.
SHARE_OF_RANK = 0.5


class Scored(NamedTuple):
    """Everybody, with the outputs that a model gave them."""

    likeness: Likeness
    rows: np.ndarray
    ids: np.ndarray
    outcomes: Outcomes
    truth: np.ndarray  # the right decisions, or the amounts; read only for validation people
    weights: np.ndarray | None = None

    def outcomes_of(self, people: np.ndarray) -> Outcomes:
        return replace(self.outcomes, values=self.outcomes.values[people])


class LayerFit(NamedTuple):
    layer: FairLayer | None  # None if nothing fairer fits the budget
    fit: Fit
    newcomers: Newcomers
    peer_means: np.ndarray  # of the given outputs of each one's peers, for comparison


@dataclass(frozen=True)
class Shifts:
    """The reference people's levels on the link. Only the signs of gaps pull, so those serve."""

    def init(self, key: Array, levels: Array) -> Array:
        return jnp.zeros_like(levels)

    def apply(self, params: Array, levels: Array, key: Array | None = None) -> tuple[Array, Array]:
        return levels + params, (params**2).sum() / 2


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PeerGaps:
    """The people's number times their peer-gap ratio, which squashing them does not lower."""

    lists: Array  # with the person themselves in place of no peer
    sides: Array  # from -1 for the lowest given score to 1 for the highest

    def __call__(self, levels: Array, key: Array) -> Array:
        gaps = levels[:, None] - levels[self.lists]
        total = (gaps * jnp.sign(gaps)).mean(axis=1).sum()  # Unlike abs, it has no slope at 0.
        # The gap between two random people, as long as they keep their order. It starts at 1.
        spread = 2 * (self.sides * levels).mean()
        return total / jnp.maximum(spread, 0.1)


def fit_layer(
    scored: Scored,
    reference: np.ndarray,
    validation: np.ndarray,
    options: TrainOptions,
    accepts: Callable[[np.ndarray], bool] | None = None,
) -> LayerFit:
    """The fairest layer within the budget. `accepts` judges the validation people's values."""
    likeness, rows, ids, outcomes, truth, weights = scored
    # Ties go to the first rows, so the order must not be the file's.
    rng = np.random.default_rng(options.seed)
    reference, given = rng.permutation(reference)[:MOST_STORED], outcomes.values[validation]
    newcomers = Newcomers(
        scored.outcomes_of(validation),
        truth[validation],
        measure := choose_measure(outcomes, options.utility),
        _own_peers(likeness, rows[validation].astype(np.float32), options.k, rng),
        None if weights is None else weights[validation],
    )
    scores = free_columns(outcomes.values[reference])
    links = tuple(make_link(each, outcomes.is_probability, measure == "auc") for each in scores.T)
    count = max(1, min(PEERS_PER_K * options.k, len(reference) // 10))
    unfitted = FairLayer(likeness, rows[reference], ids[reference], scores, links, count, 0.0)
    peers = unfitted.peers(rows[validation])
    problem, objective = _problem(unfitted)

    def layer_at(params: Any, gamma: float) -> FairLayer:
        moved = [
            np.interp(np.interp(own, *link) + shift, *link[::-1])
            for own, link, shift in zip(scores.T, links, np.transpose(params), strict=True)
        ]
        # A reference person is pulled both as a person and as a peer.
        return replace(unfitted, scores=np.column_stack(moved), strength=2 * gamma)

    keeps_meaning = newcomers.guard(options.max_utility_drop)
    control = Rising(
        steer(options.max_utility_drop, initial_gamma=FIRST_GAMMA),
        newcomers.utility,
        lambda values: -newcomers.gap_ratio(values),
        given,
        lambda values: keeps_meaning(values) and (accepts is None or accepts(values)),
        judged=lambda params, gamma: layer_at(params, gamma).apply(given, peers),
    )
    epochs = MAX_EPOCHS * (options.method_name != "vanilla")
    phases = [Phase(epochs, objective, optax.constant_schedule(RATE), control)]
    start = first_fit(problem, lambda *_: phases, options.seed)
    start = start._replace(vanilla=Vanilla(start.state.params, newcomers.utility(given).value, 0))
    fitted = fit(problem, lambda *_: phases, seed=options.seed, resume=start)
    layer = layer_at(fitted.params, fitted.chosen.gamma) if fitted.chosen.epoch else None
    theirs = np.where(peers[..., None] < 0, given[:, None], outcomes.values[reference[peers]])
    return LayerFit(layer, fitted, newcomers, theirs.mean(axis=1))


def make_link(scores: np.ndarray, is_probability: bool, by_rank: bool) -> Link:
    """The logit or the score itself, perhaps mixed with rank. Two random people are 1 apart."""
    knots = np.quantile(scores, np.linspace(0, 1, KNOTS))
    if is_probability:
        grid = expit(np.arange(-12, 13))
        knots = np.append(knots.clip(grid[0], grid[-1]), grid)
    knots = np.unique(knots)

    def spread_out(levels: np.ndarray) -> np.ndarray:
        return levels / (typical_gap(np.interp(scores, knots, levels)) or 1)

    levels = spread_out(logit(knots) if is_probability else knots - np.median(knots))
    if by_rank:
        ranks = sum(np.searchsorted(np.sort(scores), knots, side) for side in ("left", "right"))
        levels = (1 - SHARE_OF_RANK) * levels + SHARE_OF_RANK * spread_out(np.asarray(ranks))
    return Link(knots, levels)


def _problem(layer: FairLayer) -> tuple[Problem, Objective]:
    pairs = list(zip(layer.scores.T, layer.links, strict=True))
    levels = np.column_stack([np.interp(own, *link) for own, link in pairs])
    rows = layer.rows.astype(np.float32)  # It is quicker, and this search is never repeated.
    lists = layer.likeness.nearest(rows, rows, layer.count)
    lists = np.where(lists < 0, np.arange(len(lists))[:, None], lists)
    sides = (2 * rankdata(levels, axis=0) - 1) / len(levels) - 1
    term = PeerGaps(*jax.device_put((np.int32(lists), np.float32(sides))))
    objective = Objective(None, term, Partial(adam, second_moment_decay=0.95))
    return Problem(Shifts(), jax.device_put(np.float32(levels))), objective


def _own_peers(likeness: Likeness, rows: np.ndarray, k: int, rng: Any) -> np.ndarray:
    """Each one's k peers among the others."""
    order = rng.permutation(len(rows))
    places = likeness.nearest(rows, rows[order], k + 1)
    lists = np.where(places < 0, -1, order[places])
    is_self = lists == np.arange(len(rows))[:, None]
    return np.take_along_axis(lists, np.argsort(is_self, axis=1, kind="stable"), axis=1)[:, :-1]
