"""What the training step minimises to fit a scorecard: lost utility, plus gamma times unfairness.

A scorecard's results are distributed as the given scores are, so they depend only on the ranks of
the totals. Both terms are taken on those ranks, and squashing the totals gains nothing.
"""

from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.tree_util import Partial
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit
from scipy.stats import rankdata

from redress_jax.scorecard.sample import Sample
from redress_jax.scorecard.scorecard import MIN_PROBABILITY
from redress_jax.training.group_gaps import WideningTerm
from redress_jax.training.step import Objective

BINS = 64  # of the histogram from which ranks are read
# A soft decision blurs this share of so many people. Among fewer it blurs more, as a kernel's width
# does, or the points would bend to the few who stand at the threshold.
SOFTNESS, SOFT_PEOPLE = 0.02, 20_000
DECISION_WEIGHT = 0.4  # beside the peer-gap ratio; chosen on Adult


def soft_ranks(values: Array) -> Array:
    """Ranks from 0 to 1 within each column. They come from a histogram, and so have a gradient."""

    def of_column(column: Array) -> Array:
        standard = (column - column.mean()) * jax.lax.rsqrt(column.var() + 1e-12)
        places = jnp.clip(standard / 8 + 0.5, 0, 1)  # four standard deviations either way
        below, part = _bins(places)
        counts = jnp.zeros(BINS + 1).at[below].add(1 - part).at[below + 1].add(part)
        return _read((jnp.cumsum(counts) - counts / 2) / len(column), places)

    return jax.vmap(of_column, 1, 1)(values)


def softness(people: int) -> float:
    return SOFTNESS * (SOFT_PEOPLE / people) ** (1 / 3)


def _bins(places: Array) -> tuple[Array, Array]:
    below = jnp.clip(jnp.floor(places * BINS), 0, BINS - 1)
    return below.astype(jnp.int32), places * BINS - below


def _read(table: Array, places: Array) -> Array:
    """A `table` of BINS + 1 even steps, at `places` from 0 to 1."""
    below, part = _bins(places)
    return table[below] + part * (table[below + 1] - table[below])


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RankLoss:
    """The utility that a score loses, as a share of what shuffling it would lose.

    The results keep their distribution, so only ranks matter. AUC, R², log loss and accuracy are
    then each a covariance of the truth with some function of rank.
    """

    targets: Array  # [people]: the truth that the given score leads one to expect, centred
    worth: Array  # [BINS + 1]: that function, scaled

    def __call__(self, totals: Array, key: Array) -> Array:
        return 1 - jnp.mean(self.targets * _read(self.worth, soft_ranks(totals)[:, 0]))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ClassLoss:
    """Cross-entropy against the given probabilities of several classes."""

    given: Array

    def __call__(self, totals: Array, key: Array) -> Array:
        return optax.softmax_cross_entropy(totals, self.given).mean()


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Unfairness:
    """The peer-gap ratios of the results and of the decisions, and any widening between groups."""

    rows: Array
    lists: Array  # [rows, k], with the person themselves in place of no peer
    shares: Array  # of people who get each decision
    quantiles: Array | None  # [BINS + 1], of a given score; None with several classes
    widening: WideningTerm | None = None

    def results(self, totals: Array) -> tuple[Array, Array]:
        """What the scorecard would give: the scores, and how far ranks clear each threshold."""
        if self.quantiles is None:
            best = jax.nn.one_hot(totals.argmax(axis=1), totals.shape[1], dtype=bool)
            second = jnp.where(best, -jnp.inf, totals).max(axis=1, keepdims=True)
            ranks = soft_ranks(totals - jnp.where(best, second, totals.max(1, keepdims=True)))
            scores = jax.nn.softmax(totals)
        else:
            ranks = soft_ranks(totals)
            scores = _read(self.quantiles, ranks)
        return scores, ranks - 1 + self.shares[None]

    def __call__(self, totals: Array, key: Array) -> Array:
        scores, leads = self.results(totals)
        # The people are in random order, so somebody a few places on is anybody. A fixed distance
        # would let the points learn to set those particular pairs apart.
        shift = jax.random.randint(key, (), 1, len(totals))
        decisions = jax.nn.sigmoid(leads / softness(len(totals)))
        ratios = self._ratio(scores, shift) + DECISION_WEIGHT * self._ratio(decisions, shift)
        if self.widening is None:
            return ratios
        # Gaps are checked on hard decisions, so the term must see nearly those.
        return ratios + self.widening(jax.nn.sigmoid(leads / SOFTNESS))

    def _ratio(self, values: Array, shift: Array) -> Array:
        to_peers = jnp.abs(values[self.rows, None] - values[self.lists]).mean()
        return to_peers / (jnp.abs(values - jnp.roll(values, shift, axis=0)).mean() + 1e-6)


def _optimiser(rate: Array) -> optax.GradientTransformation:
    return optax.chain(optax.adam(rate, b2=0.95), optax.keep_params_nonnegative())


def scorecard_objective(
    sample: Sample, first_totals: np.ndarray, max_group_widening: float
) -> Objective:
    """`first_totals` are those of the given score alone, whose gaps between groups are held."""
    peers, decided = sample.peers, sample.gaps.before
    rows, lists = peers.rows[peers.has_peer], peers.drawn.people[peers.has_peer, : peers.k]
    lists = np.where(lists < 0, rows[:, None], lists)
    loss: RankLoss | ClassLoss
    if sample.is_score:
        quantiles = np.quantile(sample.scores, (np.arange(BINS + 1) + 0.5) / (BINS + 1))
        targets = sample.scores if sample.given.is_regression else _calibrated(sample)[:, None]
        loss, table = _rank_loss(sample, targets[:, 0], quantiles), _standardised(quantiles)
        expected = (
            1.0 * decided if sample.given.is_regression else np.tile(targets, decided.shape[1])
        )
    else:
        loss, table, expected = ClassLoss(_on_device(sample.scores)), None, sample.scores
    term = Unfairness(*map(_on_device, (rows, lists, decided.mean(axis=0), table)))
    if sample.groups:
        soft = expit(np.asarray(jax.jit(Unfairness.results)(term, first_totals)[1]) / SOFTNESS)
        term = replace(term, widening=sample.gaps.term(soft, expected, max_group_widening))
    return Objective(loss, term, Partial(_optimiser))


def _rank_loss(sample: Sample, targets: np.ndarray, quantiles: np.ndarray) -> RankLoss:
    grid = np.linspace(0, 1, BINS + 1)
    match sample.measure:
        case "auc":
            worth = grid
        case "accuracy" | "balanced-accuracy":
            worth = np.tanh((grid - 1 + sample.gaps.before.mean()) / (4 * softness(len(targets))))
        case "log-loss":
            worth = logit(quantiles.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))
        case _:
            worth = quantiles
    targets, worth = _standardised(targets), _standardised(worth)
    covariance = np.mean(targets * np.interp(rankdata(sample.scores) / len(targets), grid, worth))
    return RankLoss(_on_device(targets), _on_device(worth / max(covariance, 1e-3)))


def _on_device(array: Any) -> Any:
    if array is None:
        return None
    return jax.device_put(array.astype(np.float32 if array.dtype.kind == "f" else np.int32))


def _calibrated(sample: Sample) -> np.ndarray:
    """The share of positive labels among people with a like score, which rises with the score."""
    ranks, rows = rankdata(sample.scores) / len(sample.scores), sample.validation
    bands = np.array_split(rows[np.argsort(ranks[rows])], np.clip(len(rows) // 100, 3, 30))
    centres, rates = np.transpose([(ranks[b].mean(), sample.truth[b].mean()) for b in bands])
    # A little of the rank keeps people in order where the labels cannot tell them apart.
    return 0.98 * np.interp(ranks, centres, isotonic_regression(rates).x) + 0.02 * ranks


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)
