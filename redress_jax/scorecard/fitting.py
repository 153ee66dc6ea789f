"""Fitting a layer on a model's outputs, and making a scorecard fair as a model of its own.

Both set up one `Problem` and search it. They differ in how weights become a model: a layer also
has points for the given score, and a cap. A scorecard alone also seeks certified decisions.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from redress_jax.metrics.trace import Trace
from redress_jax.scorecard.cap import MIN_PROBABILITY, Cap, floored_logs
from redress_jax.scorecard.card import POINTS, Curve, Scorecard
from redress_jax.scorecard.certificates import certify, spans_within
from redress_jax.scorecard.layer import Layer, Usual
from redress_jax.scorecard.options import CardOptions
from redress_jax.scorecard.pieces import Effect, Pieces
from redress_jax.scorecard.plain import PlainCard
from redress_jax.scorecard.problem import Candidate, Problem, doubt_of
from redress_jax.scorecard.promises import Promises
from redress_jax.scorecard.sample import MIN_VALIDATION_PEOPLE, Sample
from redress_jax.scorecard.search import Search, reference_check
from redress_jax.scorecard.segments import Segments
from redress_jax.scorecard.shares import class_offsets, result_curve

# Of the budget. On real tables, newcomers lose about a fifth more than those it was fitted on.
SPENT_BY_LAYER = 0.85
# A card alone follows a path for each of these pairs of weights: on peers, and on the range.
MIXTURES = ((1.0, 0.1), (0.05, 1.0))
FEW_UNCERTIFIED = 0.01  # Added to their share, it keeps the last few from taking all the budget.
UNFAIRER = 1e6  # It ranks a card that is less fair than its rival behind all that are not.


class Outcome(NamedTuple):
    """What a fit found on its sample."""

    sample: Sample
    trace: Trace
    results: np.ndarray  # the people's scores under the model that was kept

    @staticmethod
    def unchanged(sample: Sample) -> "Outcome":
        check = reference_check(sample)
        return Outcome(sample, Trace((check,), check), sample.scores)


def fit_layer(
    sample: Sample,
    effects: Sequence[Effect],
    values: np.ndarray,
    is_kept: np.ndarray,
    segments: Segments,
    options: CardOptions,
) -> tuple[Layer | None, Outcome]:
    """The fairest layer within the budget, if any is fairer than the given outputs.

    Args:
      effects: of the columns that may get points. Each has a direction.
      values: [people, effects], those of the effects' columns.
      is_kept: marks the people who keep the model's score.
      segments: of the validation people, whose calibration is held.
    """
    free = sample.validation[~is_kept[sample.validation]]
    if not effects or not sample.can_be_fitted or len(free) < MIN_VALIDATION_PEOPLE:
        return None, Outcome.unchanged(sample)
    given = sample.scores
    cap = sample.cap(options.odds_ratio)
    score = _score_curve(sample)
    targets = score.at(given if sample.is_score else floored_logs(given))
    if not sample.is_score:
        targets -= targets.mean(axis=1, keepdims=True)
    pieces = Pieces(effects, values, targets)
    unit = POINTS if sample.is_score else 1

    def build(weights: np.ndarray) -> Candidate:
        totals = pieces.totals(weights)
        card = _card(sample, pieces, weights, totals, free, cap)
        layer = Layer(card, Curve(score.x, unit * weights[0] * score.y), cap)

        def results_at(totals: np.ndarray) -> np.ndarray:
            return layer.results(given, unit * totals + card.base, is_kept)

        return Candidate(layer, weights, totals, results_at(totals), results_at)

    promises = Promises(sample, options.max_utility_drop, options.widening, segments)
    problem = Problem(sample, pieces, promises, targets, _doubt(sample, given))
    search = Search(problem, build, lambda _, ratio: ratio, SPENT_BY_LAYER)
    score_alone = np.eye(len(pieces))[0]
    terms = [lambda last: problem.peer_term(last.totals)]
    best, trace = search.run(score_alone, terms, to_beat=sample.gap_ratio(given))
    if best is None:
        return None, Outcome(sample, trace, given)
    layer = replace(best.model, usual=_usual(sample, pieces, best.model.card))
    return layer, Outcome(sample, trace, best.results)


def fit_fair_card(
    sample: Sample,
    plain: PlainCard,
    values: np.ndarray,
    tolerance: np.ndarray,
    options: CardOptions,
    rival_ratio: float | None = None,
) -> tuple[Scorecard | None, Outcome]:
    """The fairest card near the `plain` one that is within the budget of the given outputs.

    It minimises the peer-gap ratio times the share of uncertified decisions, so that halving either
    counts the same. Its ratio is at most the `rival_ratio`. Without a rival, it must be fairer than
    the plain card.
    """
    pieces = Pieces(plain.effects, values, np.zeros_like(sample.scores))
    targets = pieces.totals(plain.weights)
    if not (sample.can_be_fitted and np.ptp(targets, axis=0).any()):
        return None, Outcome.unchanged(sample)
    plain_scores = plain.card.scores(values)
    unit = POINTS if sample.is_score else 1

    def build(weights: np.ndarray) -> Candidate:
        totals = pieces.totals(weights)
        card = _card(sample, pieces, weights, totals, sample.validation, None)

        def results_at(totals: np.ndarray) -> np.ndarray:
            return card.results(unit * totals + card.base)

        return Candidate(card, weights, totals, results_at(totals), results_at)

    def uncertified(card: Scorecard) -> float:
        rows = sample.peers.rows
        return 1 - certify(card, values[rows], tolerance, sample.thresholds).is_certified.mean()

    plain_ratio = sample.gap_ratio(plain_scores)
    plain_uncertified = uncertified(plain.card)

    def unfairness(candidate: Candidate, ratio: float) -> float:
        if ratio > (plain_ratio if rival_ratio is None else rival_ratio):
            return UNFAIRER + ratio
        return ratio * (uncertified(candidate.model) + FEW_UNCERTIFIED)

    promises = Promises(sample, options.max_utility_drop, options.widening)
    problem = Problem(sample, pieces, promises, targets, _doubt(sample, plain_scores))
    spans = spans_within(pieces, tolerance)

    def term(of_peers: float, of_range: float, last: Candidate) -> np.ndarray:
        peers = problem.peer_term(last.totals)
        return of_peers * peers + of_range * problem.range_term(last, spans)

    mixtures = MIXTURES if plain_uncertified else [(1.0, 0.0)]
    terms = [partial(term, *mixture) for mixture in mixtures]
    of_plain = plain_ratio * (plain_uncertified + FEW_UNCERTIFIED)
    to_beat = of_plain if rival_ratio is None else UNFAIRER
    best, trace = Search(problem, build, unfairness).run(plain.weights, terms, to_beat)
    if best is None:
        return None, Outcome(sample, trace, sample.scores)
    return best.model, Outcome(sample, trace, best.results)


def _score_curve(sample: Sample) -> Curve:
    """From the given score to log-odds, or for a score of any other scale to its normal score."""
    if not sample.is_score:
        # A bent curve could turn a class's probability against the model's.
        ends = np.log([MIN_PROBABILITY, 1])
        return Curve(ends, ends)
    knots = sample.levels
    if sample.given.is_probability:
        return Curve(knots, logit(knots.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)))
    return Curve(knots, sample.profile.normal_scores(knots[:, None])[:, 0])


def _doubt(sample: Sample, scores: np.ndarray) -> np.ndarray:
    return doubt_of(scores) if sample.given.is_probability else np.ones(len(scores))


def _card(
    sample: Sample,
    pieces: Pieces,
    weights: np.ndarray,
    totals: np.ndarray,
    rows: np.ndarray,
    cap: Cap | None,
) -> Scorecard:
    """The card of these weights, under which the people `rows` keep their shares."""
    given = sample.scores[rows]
    if sample.is_score:
        curve = result_curve(
            POINTS * totals[rows, 0], given[:, 0], sample.levels, sample.thresholds, cap
        )
        return Scorecard(pieces.columns, pieces.points(POINTS * weights), np.zeros(1), curve)

    offsets = class_offsets(totals[rows], given, cap)
    return Scorecard(pieces.columns, pieces.points(weights), offsets, None)


def _usual(sample: Sample, pieces: Pieces, card: Scorecard) -> Usual:
    """By a ridge regression of the normal scores on the pieces."""
    normal = sample.profile.normal_scores(sample.scores)
    normal -= normal.mean(axis=0)
    ramps = pieces.ramps
    rises = np.linalg.solve(ramps.T @ ramps + np.eye(ramps.shape[1]), ramps.T @ normal)
    variances = np.maximum(normal.var(axis=0), 1e-12)
    explained = 1 - (normal - ramps @ rises).var(axis=0) / variances
    covariances = [
        (column.lookup(points, own) * normal).mean(axis=0)
        for column, points, own in zip(card.columns, card.points, pieces.values.T, strict=True)
    ]
    profile = replace(sample.profile, explained=explained)
    trends = np.array(covariances) / variances
    shares = sample.decisions(sample.scores).mean(axis=0)
    return Usual(profile, pieces.tables(rises), trends, sample.thresholds, shares)
